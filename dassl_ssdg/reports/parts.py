"""The parts of a config, and what it means to be without each."""

from collections.abc import Mapping
from typing import Any

from dassl_ssdg.config import schema

# These slots are of the protocol, and not of a method.
PROTOCOL = ("DATASET", "MODEL.BACKBONE", "TRAINER")
# Without these a method is not ablated but unsupervised or supervised.
GROUND = ("TRAINER.LOSSES.supervised", "TRAINER.LOSSES.consistency")


def find_parts(values: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """From a config's flat values: each part's name, with the settings that take it out."""
    parts: dict[str, dict[str, Any]] = {}
    for key, slot in schema.SLOTS.items():
        name = values.get(f"{key}.NAME", slot.neutral)
        if key not in PROTOCOL and name not in (slot.neutral, schema.NONE):
            parts[f"{name} {slot.registry.kind}"] = {f"{key}.NAME": slot.neutral}
    for section, registry in schema.SWITCHES.items():
        for name in (key.split(".")[2] for key in values if key.startswith(f"{section}.")):
            if f"{section}.{name}" not in GROUND:
                parts[f"{name} {registry.kind}"] = {f"{section}.{name}": False}
    if values["TRAINER.AVERAGING"] != schema.NONE:
        parts[f"{values['TRAINER.AVERAGING']} averaging"] = {"TRAINER.AVERAGING": schema.NONE}
    return parts
