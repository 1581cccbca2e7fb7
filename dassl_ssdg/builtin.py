"""Importing this module registers every built-in component."""

from dassl_ssdg import augmenters, losses, modeling, pseudo_labeling, trainers
from dassl_ssdg.data import readers

__all__ = ["augmenters", "losses", "modeling", "pseudo_labeling", "readers", "trainers"]
