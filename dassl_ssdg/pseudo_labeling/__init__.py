"""Pseudo-labelers propose candidate labels, and filters weigh them."""

from dassl_ssdg.pseudo_labeling import debiasing, filters, labelers, teacher, thresholds, uncertainty

__all__ = ["debiasing", "filters", "labelers", "teacher", "thresholds", "uncertainty"]
