"""Reading a sheet or folder that a model was not trained on, in the model's terms."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from dassl_ssdg.config import Config, build_part, restore_config
from dassl_ssdg.config.layers import Layer, parse_yaml
from dassl_ssdg.config.loading import NETWORK_KEYS
from dassl_ssdg.core.errors import InputError, some_of, suggest
from dassl_ssdg.core.options import match
from dassl_ssdg.core.registry import DATASET_REGISTRY
from dassl_ssdg.data.classes import ClassChanges, with_classes
from dassl_ssdg.data.readers import ham10000
from dassl_ssdg.data.readers.sheet import Sheet
from dassl_ssdg.data.readers.spelling import match_class
from dassl_ssdg.data.records import NO_LABEL, Dataset
from dassl_ssdg.modeling.model_file import Model

FREE_KEYS = (
    *("DATASET.TARGET_DOMAINS", "DATASET.MERGE_CLASSES", "DATASET.DROP_CLASSES"),
    *("TEST.GROUP_BY", "TEST.BOOTSTRAP", "TEST.PAGE", "TEST.FUSION"),
    *("USE_CUDA", "DATALOADER.TEST.BATCH_SIZE", "DATALOADER.STORE_GB"),
)


def config_for(model: Model, origin: Path, data: Path, settings: Mapping[str, Any]) -> Config:
    """The model's own, with a reader for `data`. `settings` may say how to read and score that."""
    if not data.exists():
        raise InputError(f"There is no sheet or folder {data}.")
    given, reader = Layer.of("Bad setting", settings), "folder" if data.is_dir() else "manifest"
    free = [*FREE_KEYS, *(f"DATASET.{name.upper()}" for name in DATASET_REGISTRY.get(reader).options)]
    for key, _ in given.settings:
        if not any(f"{key.upper()}.".startswith(f"{each}.") for each in free):
            raise InputError(
                f"{key} cannot be set here, since a model carries its own config. {suggest(key, free)}"
            )
    own = {"NAME": reader, "ROOT": str(data), "SOURCE_DOMAINS": [], "MERGE_CLASSES": [], "DROP_CLASSES": []}
    own |= _as_in_training(model, origin, data) if reader == "manifest" else {}
    usual = {"TRAINER.NAME": "Supervised", "DATASET": own, "TEST": {"GROUP_BY": [], "SHIFTS": []}}
    return restore_config(model.config_text, str(origin), [Layer.of(str(origin), usual), given], NETWORK_KEYS)


def read_test_set(model: Model, cfg: Config) -> Dataset:
    """The labelled images of the named domains; or else those that are marked test; or else all."""
    keys = cfg.DATASET
    dataset = build_part(DATASET_REGISTRY, keys, {"root": keys.ROOT})
    records, notes = dataset.records, list(dataset.notes)
    for name in keys.TARGET_DOMAINS:
        if match(name, dataset.domains) is None:
            raise InputError(f"Unknown domain '{name}'. {suggest(name, dataset.domains)}")
    if named := {match(name, dataset.domains) for name in keys.TARGET_DOMAINS}:
        records = [each for each in records if each.domain in named]
    elif 0 < len(marked := [each for each in records if each.portion == "test"]) < len(records):
        notes.append(f"Only the {len(marked):,} images that are marked test are scored.")
        records = marked
    if unlabeled := sum(each.label == NO_LABEL for each in records):
        notes.append(f"Passed over {unlabeled:,} images with no label.")
    records = sorted(
        (each for each in records if each.label != NO_LABEL), key=lambda each: (each.domain, each.path)
    )
    changes = ClassChanges.spelled(keys.MERGE_CLASSES, keys.DROP_CLASSES, dataset.classes)
    used = {each.label for each in records}
    names = _in_the_models_terms(
        model, [changes.name_of(each) if at in used else None for at, each in enumerate(dataset.classes)]
    )
    dataset = with_classes(replace(dataset, records=records), names, model.classes)
    if left := len(records) - len(dataset.records):
        notes.append(f"Left out {left:,} images of classes that are dropped.")
    if not dataset.records:
        raise InputError(f"{keys.ROOT} has no labelled image to score. `predict` needs no labels.")
    return replace(dataset, notes=notes)


def _in_the_models_terms(model: Model, names: Sequence[str | None]) -> list[str | None]:
    keys = model.cfg.DATASET
    changes = ClassChanges({old: new for new, old in keys.MERGE_CLASSES}, keys.DROP_CLASSES)
    known = dict.fromkeys([*model.classes, *changes.merged, *changes.dropped])
    if unknown := [f"'{name}'" for name in names if name and match_class(name, known) is None]:
        raise InputError(
            f"The model knows no class {some_of(unknown)}; it has {some_of(model.classes)}. Rename with "
            "DATASET.MERGE_CLASSES '{its name: [yours]}', or leave out with DATASET.DROP_CLASSES."
        )
    return [name and changes.name_of(match_class(name, known) or name) for name in names]


def _as_in_training(model: Model, origin: Path, sheet: Path) -> dict[str, Any]:
    """The options with which the training sheet was read, as far as this one has their columns."""
    stored = parse_yaml(model.config_text, str(origin))["DATASET"]
    stored = {"manifest": stored, "HAM10000": ham10000.COLUMNS}.get(stored["NAME"], {})
    kept = {"MISSING", "EXACT_NAMES", "FIND_GROUPS"}
    kept |= {"IMAGE_DIR"} if str(sheet.resolve()) == stored.get("ROOT") else set()
    for path_column in (stored.get("PATH_COLUMN", "path"), "path"):
        with suppress(InputError):  # the reader will say what is wrong
            place = Sheet(sheet, path_column).place
            kept |= {
                key for key, name in stored.items() if key.endswith("_COLUMN") and place(name) is not None
            }
            kept |= (
                {"ONE_HOT_COLUMNS"} if None not in map(place, stored.get("ONE_HOT_COLUMNS", ())) else set()
            )
            break
    return {key: value for key, value in stored.items() if key in kept}
