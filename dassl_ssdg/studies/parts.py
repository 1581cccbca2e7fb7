"""The parts of a config, and what it means to be without each."""

from collections.abc import Mapping
from typing import Any

from dassl_ssdg.config import schema
from dassl_ssdg.errors import InputError
from dassl_ssdg.studies.study import Row

SLOTS = ("MODEL.NORM", "MODEL.HEAD", "TRAINER.PSEUDO_LABELER", "TRAINER.STYLE_ENGINE")
# Without these a method is not ablated but unsupervised or supervised.
GROUND = ("TRAINER.LOSSES.supervised", "TRAINER.LOSSES.consistency")


def find_parts(values: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """From a config's flat values: each part's name, with the settings that take it out."""
    parts: dict[str, dict[str, Any]] = {}
    for key in SLOTS:
        slot, name = schema.SLOTS[key], values[f"{key}.NAME"]
        if name not in (slot.neutral, schema.NONE):
            parts[f"{name} {slot.registry.kind}"] = {f"{key}.NAME": slot.neutral}
    for section, registry in schema.SWITCHES.items():
        for name in (key.split(".")[2] for key in values if key.startswith(f"{section}.")):
            if f"{section}.{name}" not in GROUND:
                parts[f"{name} {registry.kind}"] = {f"{section}.{name}": False}
    if values["TRAINER.AVERAGING"] != schema.NONE:
        parts[f"{values['TRAINER.AVERAGING']} averaging"] = {"TRAINER.AVERAGING": schema.NONE}
    return parts


def rows_without_each_part(values: Mapping[str, Any]) -> list[Row]:
    parts = find_parts(values)
    if not parts:
        raise InputError(f"{values['TRAINER.NAME']} has no part to drop. Add one, or name another trainer.")
    # Taking a part out may leave another with nothing to do, which is then no mistake of the user's.
    lenient = {"TRAINER.ALLOW_IDLE": True}
    rows = [Row("full"), *(Row(f"without {name}", [without, lenient]) for name, without in parts.items())]
    if len(parts) > 1:
        rows.append(Row("without all", [*parts.values(), {"TRAINER.TASKS": "auto"}, lenient]))
    return rows
