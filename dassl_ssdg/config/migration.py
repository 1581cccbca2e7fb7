"""A stored config of an earlier format, restated so that it still computes what it did."""

from dassl_ssdg.config.layers import Layer
from dassl_ssdg.config.node import FORMAT
from dassl_ssdg.errors import InputError

# By format, what it could not say and took for granted.
IMPLIED = {"1": [("OPTIM.LOSS_SCALE", "1")], str(FORMAT): []}


def migrated(layer: Layer) -> Layer:
    stated = str(dict(layer.settings).get("_FORMAT_", FORMAT))
    if stated not in IMPLIED:
        raise InputError(f"{layer.origin} was written by a later version of dassl_ssdg. Upgrade.")
    return Layer(layer.origin, IMPLIED[stated] + [each for each in layer.settings if each[0] != "_FORMAT_"])
