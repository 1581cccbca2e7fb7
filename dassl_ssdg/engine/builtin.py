"""Importing this module registers every built-in component."""

from dassl_ssdg import augmenters, losses, modeling, pseudo_labeling, trainers
from dassl_ssdg.data import readers, sampler
from dassl_ssdg.engine import loggers

__all__ = ["augmenters", "loggers", "losses", "modeling", "pseudo_labeling", "readers", "sampler", "trainers"]
