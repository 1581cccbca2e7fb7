"""The terms of the composed trainer's loss."""

from dassl_ssdg.losses import classification, features

__all__ = ["classification", "features"]
