"""Reads a study file. docs/ablations.md describes its keys."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from dassl_ssdg.config import ConfigSources
from dassl_ssdg.config.layers import find_config, flatten, read_yaml
from dassl_ssdg.core.errors import InputError, suggest
from dassl_ssdg.core.options import Natural, as_list, match, read_value
from dassl_ssdg.core.plugins import beside_file
from dassl_ssdg.studies.study import Row, Study

STUDY_KEYS: dict[str, Any] = {
    **dict.fromkeys(("TITLE", "TRAINER", "DATASET", "SHORT_DATASET", "REFERENCE"), str),
    **dict.fromkeys(("BUDGETS", "TARGETS", "METRICS", "PLUGINS", "CONFIG_FILE"), list[str]),
    **dict.fromkeys(("SET", "FULL_SIZE", "GRID"), dict),
    "SEEDS": list[Natural],
    "PUBLISHED_IN": str,
    "ROWS": None,
}
ROW_KEYS: dict[str, Any] = {"NAME": str, "TRAINER": str, "SET": dict, "PUBLISHED": None, "RUN": bool}


def read_stages(name: str, short: bool = False) -> list[Study]:
    """The file's study, or one for each of its STAGES, whose keys replace the file's own.

    With `short`, a study runs on its SHORT_DATASET and without its FULL_SIZE settings.
    """
    path = find_config(name)
    tree = read_yaml(path)
    try:
        fields = _fields(tree, STUDY_KEYS | {"STAGES": None})
        stages = fields.get("STAGES") or [{}]
        if not isinstance(stages, list):
            raise InputError("STAGES must be a list, each stage starting with `- TITLE:`.")
        return [_study(fields | _fields(stage, STUDY_KEYS), path, short) for stage in stages]
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _study(fields: dict[str, Any], path: Path, short: bool) -> Study:
    def beside(name: str) -> str:
        return name and str(find_config(name, path.parent))

    if short and "SHORT_DATASET" not in fields:
        raise InputError("--short needs a SHORT_DATASET.")
    rows = fields.get("ROWS")
    if not isinstance(rows, list | None):
        raise InputError("ROWS must be a list, each row starting with `- NAME:`.")
    plugins = [beside_file(each, path) for each in fields.get("PLUGINS", [])]
    overrides = [*_layers(fields), {} if short else fields.get("FULL_SIZE", {})]
    dataset = beside(fields.get("SHORT_DATASET" if short else "DATASET", ""))
    sources = ConfigSources(dataset, list(map(beside, fields.get("CONFIG_FILE", []))), overrides, plugins)
    try:
        grid = {key: as_list(values) for key, values in flatten(fields.get("GRID", {}))}
    except ValueError as error:
        raise InputError(f"GRID must give each key a list of values, not {error}.") from error
    return Study(
        name=path.stem,
        title=fields.get("TITLE", path.stem),
        sources=sources,
        rows=[_row(each, number) for number, each in enumerate(rows, 1)] if rows else [Row("")],
        grid=grid,
        budgets=fields.get("BUDGETS", ()),
        targets=fields.get("TARGETS", ()),
        seeds=fields.get("SEEDS", ()),
        metrics=fields.get("METRICS") or ["accuracy"],
        reference=fields.get("REFERENCE", ""),
        published_in=fields.get("PUBLISHED_IN", ""),
    )


def _row(tree: Any, number: int) -> Row:
    tree = {"TRAINER": tree} if isinstance(tree, str) else tree
    name = tree.get(match("NAME", tree), number) if isinstance(tree, dict) else number
    try:
        fields = _fields(tree, ROW_KEYS)
        if not (fields.get("NAME") or fields.get("TRAINER")):
            raise InputError("It needs a NAME or a TRAINER.")
        published = dict(_numbers(fields.get("PUBLISHED", {}), ()))
    except InputError as error:
        raise InputError(f"Row '{name}': {error}") from error
    return Row(fields.get("NAME") or fields["TRAINER"], _layers(fields), published, fields.get("RUN", True))


def _layers(fields: dict[str, Any]) -> list[Mapping[str, Any]]:
    return [{"TRAINER.NAME": fields["TRAINER"]} if "TRAINER" in fields else {}, fields.get("SET", {})]


def _fields(tree: Any, kinds: dict[str, Any]) -> dict[str, Any]:
    """The keys in capitals, with their values checked. A key with nothing after it counts as left out."""
    if not isinstance(tree, dict):
        raise InputError("Expected lines of the form `KEY: value`.")
    fields = {}
    for given, value in tree.items():
        key = match(given, kinds)
        if key is None:
            raise InputError(f"Unknown key {given}; config keys go under SET. {suggest(given, kinds)}")
        if key in fields:
            raise InputError(f"{key} is set twice. Keep one.")
        kind = kinds[key]
        if kind is dict and value and not isinstance(value, dict):
            raise InputError(f"{key} must hold lines of the form `KEY: value`.")
        if value != "":
            fields[key] = value if kind in (dict, None) else read_value(key, value, kind)
    return fields


def _numbers(tree: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], float]]:
    if isinstance(tree, dict):
        for key, value in tree.items():
            yield from _numbers(value, (*path, key))
    else:
        yield path, read_value("PUBLISHED", tree, float)
