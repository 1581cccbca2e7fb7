"""Pseudo-labelers propose candidate labels, and filters weigh them."""

from dassl_ssdg.pseudo_labeling import (
    aligners,
    debiasing,
    filters,
    labelers,
    teacher,
    thresholds,
    uncertainty,
)

__all__ = ["aligners", "debiasing", "filters", "labelers", "teacher", "thresholds", "uncertainty"]
