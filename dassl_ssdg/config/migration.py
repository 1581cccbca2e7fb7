"""A stored config of an earlier format, restated so that it still computes what it did."""

from dassl_ssdg.config.layers import Layer
from dassl_ssdg.config.schema import KEYS, SLOTS
from dassl_ssdg.core.formats import CONFIG_VERSION, read_version

# What version 1 could not say, or did not check.
IMPLIED_BY_VERSION_1 = {
    "OPTIM.LOSS_SCALE": 1,
    "TRAINER.ALLOW_IDLE": True,
    "INPUT.BIT_DEPTH": 16,
    "MODEL.BACKBONE.WHOLE_PATCHES": False,
    "DATASET.ALLOW_MISSING_CLASSES": True,
    "TEST.CALIBRATE": False,
    "DATASET.FIND_GROUPS": False,
    "DATASET.EXACT_NAMES": True,
}


def migrated(layer: Layer) -> Layer:
    settings = [each for each in layer.settings if each[0] != "_FORMAT_"]
    stated = dict(layer.settings)
    if read_version(stated.get("_FORMAT_", CONFIG_VERSION), CONFIG_VERSION, layer.origin) == 1:
        for key, value in IMPLIED_BY_VERSION_1.items():
            slot, _, option = key.rpartition(".")
            name = stated.get(f"{slot}.NAME")
            if key in KEYS or (name and option.lower() in SLOTS[slot].registry.get(name).options):
                settings.append((key, value))
    return Layer(layer.origin, settings)
