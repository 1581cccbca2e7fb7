"""The ways to ask for a study: a file, or one of three common questions."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dassl_ssdg.config import ConfigSources, flat_values, load_config
from dassl_ssdg.config.layers import flatten
from dassl_ssdg.config.schema import BOOKKEEPING_KEYS, KEYS
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.options import read_value
from dassl_ssdg.studies.dropping import rows_without_each_part
from dassl_ssdg.studies.study import Row, Study
from dassl_ssdg.studies.study_file import read_stages

# Changing these leaves a study comparable with its paper.
HARMLESS_KEYS = (*BOOKKEEPING_KEYS, "DATASET.ROOT", "USE_CUDA", "TRAIN.PRECISION")


def choose(
    sources: ConfigSources,
    file: str | None,
    trainers: Sequence[str] | None,
    swept: tuple[str, Sequence[Any]] | None,
    dropping: bool,
    short: bool,
) -> list[Study]:
    """More than one only for a file with stages."""
    if sum(map(bool, (file, trainers, swept, dropping))) != 1:
        raise InputError("Ask for exactly one of a study file, trainers, a sweep and drop-each-part.")
    if file:
        return from_file(file, sources, short)
    if short:
        raise InputError("--short needs a study file. Otherwise, name the short dataset file itself.")
    if trainers and any("TRAINER.NAME" in layer for layer in sources.overrides):
        raise InputError("--trainers replaces --trainer. Give only one of them.")
    if trainers:
        return [compare_trainers(sources, trainers)]
    return [sweep(sources, *swept) if swept else drop_each_part(sources)]


def drop_each_part(sources: ConfigSources) -> Study:
    values = flat_values(load_config(sources))
    title = _titled(f"{values['TRAINER.NAME']} without each part", sources)
    return Study("drop-each-part", title, sources, rows_without_each_part(sources))


def compare_trainers(sources: ConfigSources, trainers: Sequence[str]) -> Study:
    rows = [Row(name, [{"TRAINER.NAME": name}]) for name in trainers]
    return Study(
        "trainers", _titled(", ".join(trainers) if len(trainers) < 4 else "Trainers", sources), sources, rows
    )


def sweep(sources: ConfigSources, key: str, values: Sequence[Any]) -> Study:
    return Study("sweep", _titled(f"Sweep of {key}", sources, "TRAINER.NAME"), sources, grid={key: values})


def from_file(name: str, given: ConfigSources, short: bool = False) -> list[Study]:
    return [_with_given(stage, given, short) for stage in read_stages(name, short)]


def _with_given(study: Study, given: ConfigSources, short: bool) -> Study:
    """What the user gives is laid over the file's settings, and under each row's."""
    own = study.sources
    sources = ConfigSources(
        given.dataset_file or own.dataset_file,
        given.config_files or own.config_files,
        [*own.overrides, *given.overrides],
        [*given.plugins, *own.plugins],
    )
    shown = replace(given, dataset_file=given.dataset_file or (own.dataset_file if short else ""))
    study = replace(study, sources=sources, title=_titled(study.title, shown, "TRAINER.NAME"))
    if shown.dataset_file or shown.config_files or _changes(given, "TRAINER.NAME"):
        return without_published(study)
    return study


def narrowed(
    study: Study,
    seeds: Sequence[Any] | None = None,
    targets: Sequence[str] | None = None,
    budgets: Sequence[str] | None = None,
    metrics: Sequence[str] | None = None,
    reference: str | None = None,
) -> Study:
    """The study with those of its lists replaced that are given."""
    seeds = [read_value("A seed", seed, KEYS["SEED"].kind) for seed in seeds or study.seeds]
    # Published numbers hold for the paper's own targets, budgets and metrics.
    study = without_published(study) if targets or budgets or metrics else study
    return replace(
        study,
        seeds=seeds,
        targets=targets or study.targets,
        budgets=budgets or study.budgets,
        metrics=metrics or study.metrics,
        reference=reference or study.reference,
    )


def without_published(study: Study) -> Study:
    if not any(row.published for row in study.rows):
        return study
    rows = [replace(row, published={}) for row in study.rows if row.trained]
    note = "Published numbers are left out: they come from another protocol than these runs."
    return replace(study, rows=rows, notes=[*study.notes, note])


def _changes(sources: ConfigSources, *also: str) -> list[str]:
    settings = dict(each for layer in sources.overrides for each in flatten(layer))
    quiet = {*HARMLESS_KEYS, "TRAINER.NAME"} - set(also)
    return [f"{key} {value}" for key, value in settings.items() if key.upper() not in quiet]


def _titled(title: str, sources: ConfigSources, *also: str) -> str:
    files = [Path(name).stem for name in (sources.dataset_file, *sources.config_files) if name]
    details = ", ".join([*files, *_changes(sources, *also)])
    return f"{title} ({details})" if details else title
