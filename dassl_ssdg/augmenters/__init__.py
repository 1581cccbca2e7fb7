"""Batched image operations, each with a fresh draw for every image."""

from dassl_ssdg.augmenters import color, corruptions, geometry, mixstyle, randaugment, restyle, style

__all__ = ["color", "corruptions", "geometry", "mixstyle", "randaugment", "restyle", "style"]
