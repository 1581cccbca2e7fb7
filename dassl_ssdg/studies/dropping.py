"""The rows of a study that drops each part of a method in turn."""

from dataclasses import replace
from typing import Any

from dassl_ssdg.config import ConfigSources, flat_values, load_config
from dassl_ssdg.config.needs import unmet_needs
from dassl_ssdg.reports.parts import find_parts
from dassl_ssdg.studies.study import Row

# Taking a part out may leave another with nothing to do, which is then no mistake of the user's.
LENIENT = {"TRAINER.ALLOW_IDLE": True}


def rows_without_each_part(sources: ConfigSources) -> list[Row]:
    """A part that cannot work without the dropped one goes with it."""
    parts = find_parts(flat_values(load_config(sources)))
    by_key = {next(iter(without)).removesuffix(".NAME"): without for without in parts.values()}

    def with_dependents(layers: list[dict[str, Any]]) -> list[dict[str, Any]]:
        unmet = unmet_needs(load_config(replace(sources, overrides=[*sources.overrides, *layers])))
        more = [by_key[key] for key in unmet if key in by_key]
        return with_dependents(layers + more) if more else [*layers, LENIENT]

    rows = [Row("full"), *(Row(f"without {name}", with_dependents([each])) for name, each in parts.items())]
    if len(parts) > 1:
        rows.append(Row("without all", [*parts.values(), {"TRAINER.TASKS": "auto"}, LENIENT]))
    return rows
