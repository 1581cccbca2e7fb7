"""Pseudo-labelers propose candidate labels, and filters weigh them."""

from dassl_ssdg.pseudo_labeling import filters, labelers

__all__ = ["filters", "labelers"]
