"""Precedence: the defaults, the trainer's recipe, the dataset file, the config files, flags, pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from dassl_ssdg.config.layers import Layer, find_config, flatten, parse_yaml, read_layers
from dassl_ssdg.config.merging import Merger, slot_named_by
from dassl_ssdg.config.migration import migrated
from dassl_ssdg.config.node import Config, make_node
from dassl_ssdg.config.schema import CLASS_KEYS
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.formats import MODEL_FILE
from dassl_ssdg.core.options import fold, read_value
from dassl_ssdg.core.plugins import beside_file, load_plugins
from dassl_ssdg.core.registry import TRAINER_REGISTRY, Entry

NETWORK_KEYS = (
    "_FORMAT_",
    "SEED",
    "PLUGINS",
    "INPUT.",
    "MODEL.",
    "TEST.",
    "DATASET.SOURCE_DOMAINS",
    *CLASS_KEYS,
)


@dataclass(frozen=True)
class ConfigSources:
    """What a user gave. Each of `overrides` is a layer of dotted keys, and the last one wins."""

    dataset_file: str = ""
    config_files: Sequence[str] = ()
    overrides: Sequence[Mapping[str, Any]] = field(default_factory=tuple)
    plugins: Sequence[str] = ()
    default_trainer: str = ""

    def file_layers(self) -> list[Layer]:
        names = filter(None, (self.dataset_file, *self.config_files))
        return [layer for name in names for layer in read_layers(find_config(name))]

    def override_layers(self) -> list[Layer]:
        return [Layer.of("Bad setting", settings) for settings in self.overrides]


def load_config(sources: ConfigSources) -> Config:
    files, overrides = sources.file_layers(), sources.override_layers()
    given = [*sources.plugins, *_named_plugins(overrides, False)]
    # A run's stored config may name a plug-in where it was before the project moved.
    moved = {Path(name).name for name in given}
    named = [
        name for name in _named_plugins(files, True) if Path(name).name not in moved or Path(name).exists()
    ]
    plugins = load_plugins([*sources.plugins, *named, *given])
    overrides.append(Layer.of("The plug-ins", {"PLUGINS": plugins}))
    in_files, trainer = _named_trainer(files), _named_trainer(overrides)
    if in_files and trainer and in_files != trainer:
        raise InputError(
            f"The config file sets up {in_files.name}, but the trainer asked for is {trainer.name}: "
            "one method would run under the other's name. Name only one of them."
        )
    trainer = trainer or in_files or _named_trainer([Layer.of("", {"TRAINER": sources.default_trainer})])
    if trainer is None:
        names = ", ".join(entry.name for entry in TRAINER_REGISTRY)
        raise InputError(f"No trainer is named. Pass --trainer with one of: {names}.")
    cfg = resolve([*recipe_layers(trainer), *files, *overrides], trainer)
    if cfg.DATASET.NAME == "none":
        raise InputError("No dataset is named. Pass --dataset-config-file, for example demo or pacs.")
    return cfg


def network_config(text: str, origin: str) -> Config:
    """Of a run's stored config, what using its network needs. No part of the training must be registered."""
    return restore_config(text, origin, [Layer.of(origin, {"TRAINER.NAME": "Supervised"})], NETWORK_KEYS)


def restore_config(
    text: str, origin: str, changes: Sequence[Layer] = (), keys: tuple[str, ...] = ("",)
) -> Config:
    """A run's stored config, or those of its keys that start so. Today's recipe has no say in it."""
    settings = flatten(parse_yaml(text, origin))
    stored = Layer(origin, [each for each in settings if each[0].startswith(keys)])
    try:
        trainer = _named_trainer([stored, *changes])
        if trainer is None:
            raise InputError(f"{origin} is not the config of a run: it names no trainer.")
        return resolve([stored, *changes], trainer)
    except InputError as error:
        if flags := " ".join(f"--plugin {name}" for name in _named_plugins([stored], False)):
            raise InputError(
                f"{error}\n{origin} was made with plug-ins, and never imports them itself. Pass {flags}"
            ) from error
        raise


@cache
def recipe_config(name: str) -> Config:
    """What a trainer's name alone sets."""
    trainer = TRAINER_REGISTRY.get(name)
    return resolve(recipe_layers(trainer), trainer)


def recipe_layers(trainer: Entry) -> list[Layer]:
    return read_layers(trainer.recipe) if trainer.recipe else []


def resolve(layers: Sequence[Layer], trainer: Entry) -> Config:
    merger = Merger()
    merger.apply(Layer.of("The trainer", {"TRAINER.NAME": trainer.name}))
    for layer in map(migrated, layers):
        # A recipe's bases name other trainers, which must not drop the options that they set.
        kept = [each for each in layer.settings if not _names_trainer(*each)]
        merger.apply(Layer(layer.origin, kept))
    return make_node(_tidy(merger.resolved()))


def changed(cfg: Config, values: Mapping[str, Any]) -> Config:
    """A copy with some keys replaced, unchecked: for values that the program has worked out itself."""
    return make_node(dict(flatten(cfg)) | dict(values))


def _named_plugins(layers: Sequence[Layer], are_files: bool) -> list[str]:
    found = []
    for layer in layers:
        for value in (value for key, value in layer.settings if key.upper() == "PLUGINS"):
            names = read_value(f"{layer.origin}: PLUGINS", value, list[str])
            found += [beside_file(name, Path(layer.origin)) if are_files else name for name in names]
    return found


def _names_trainer(key: str, value: Any) -> bool:
    return slot_named_by(key) == "TRAINER" and bool(value)


def _named_trainer(layers: Sequence[Layer]) -> Entry | None:
    names = [value for layer in layers for key, value in layer.settings if _names_trainer(key, value)]
    return TRAINER_REGISTRY.get(str(names[-1])) if names else None


def _tidy(flat: dict[str, Any]) -> dict[str, Any]:
    if len(flat["INPUT.SIZE"]) == 1:
        flat["INPUT.SIZE"] = flat["INPUT.SIZE"] * 2
    for key, lengths in {"INPUT.SIZE": (2,), "INPUT.PIXEL_MEAN": (0, 3), "INPUT.PIXEL_STD": (0, 3)}.items():
        if len(flat[key]) not in lengths:
            raise InputError(f"{key} must hold {lengths[-1]} values, not {flat[key]}.")
    if flat["MODEL.TUNING.NAME"] == "frozen":  # one spelling, so that both name the same run
        flat |= {"MODEL.TUNING.NAME": "all", "MODEL.BACKBONE.FROZEN": True}
    flat["OPTIM.NAME"] = fold(flat["OPTIM.NAME"])
    if flat["DATASET.ROOT"]:
        flat["DATASET.ROOT"] = str(Path(flat["DATASET.ROOT"]).expanduser().resolve())
    if flat["MODEL.INIT_WEIGHTS"] and Path(flat["MODEL.INIT_WEIGHTS"]).expanduser().is_dir():
        flat["MODEL.INIT_WEIGHTS"] = str(Path(flat["MODEL.INIT_WEIGHTS"], MODEL_FILE))
    return flat
