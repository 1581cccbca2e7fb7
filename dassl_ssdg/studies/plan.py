"""From a study to its runs. A run is named by what it computes, so rows and studies share it."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path

from dassl_ssdg.config import Config, changed, flat_values, load_config
from dassl_ssdg.config.layers import flatten
from dassl_ssdg.config.loading import recipe_config
from dassl_ssdg.config.needs import selects_by_validation
from dassl_ssdg.config.schema import CLASS_KEYS
from dassl_ssdg.core.errors import InputError, suggest
from dassl_ssdg.core.options import match
from dassl_ssdg.core.registry import DATASET_REGISTRY
from dassl_ssdg.data.records import Dataset
from dassl_ssdg.data.source import DataSource
from dassl_ssdg.data.splits import choose_domains
from dassl_ssdg.engine.folder import RunFolder
from dassl_ssdg.engine.identity import Identity, identify
from dassl_ssdg.engine.run_data import RunData, open_source, split_inputs
from dassl_ssdg.reports.layout import AVERAGE, Cell, Layout, RowHeading, file_name, target_label
from dassl_ssdg.reports.parts import find_parts
from dassl_ssdg.reports.runs import SHIFTS, ResultStore, metric_path, scoring_name
from dassl_ssdg.studies.study import Row, Study, budget_settings, check_size, refuse_repeats
from dassl_ssdg.studies.zero_shot import zero_shot_rows

STUDY_WIDE_KEYS = ("SEED", "OUTPUT_DIR", "DATASET.TARGET_DOMAINS")


@dataclass(frozen=True)
class Trial:
    """A cell of the table. `asked` is the row's own config; `cfg` is that of the run which serves it."""

    cell: Cell
    asked: Config
    cfg: Config
    identity: Identity
    source: DataSource
    trained: bool
    finished: bool


@dataclass(frozen=True)
class Plan:
    layout: Layout
    trials: list[Trial]
    results: ResultStore

    @cached_property
    def runs(self) -> dict[str, list[Trial]]:
        """The trials of each run, whole seeds first, so that a study that is cut still has paired runs."""
        runs = defaultdict(list)
        for trial in sorted(self.trials, key=lambda trial: self.layout.seeds.index(trial.cell.seed)):
            runs[trial.cell.run].append(trial)
        return dict(runs)


@contextmanager
def row_context(row: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Row '{row}': {error}") from error


class Sources:
    """Reads each dataset once, however many rows share it."""

    def __init__(self) -> None:
        self._opened: dict[str, DataSource] = {}

    def of(self, cfg: Config) -> DataSource:
        own = [key.removeprefix("DATASET.") for key in (*CLASS_KEYS, "ROOT", "EXTRA_LABELS")]
        names = ["name", *own, *DATASET_REGISTRY.get(cfg.DATASET.NAME).options]
        key = json.dumps([cfg.DATASET[name.upper()] for name in names])
        if key not in self._opened:
            self._opened[key] = open_source(cfg)
        return self._opened[key]


def make_plan(study: Study, folder: Path, sources: Sources | None = None) -> Plan:
    """Resolves every config and draws every split. It builds no network and writes nothing."""
    rows, budgets, sources = study.expanded_rows(), study.budgets or [""], sources or Sources()
    check_size(len(rows) * len(budgets) * max(1, len(study.seeds)) * max(1, len(study.targets)))
    for metric in study.metrics:
        metric_path(metric)  # refuses an unknown one
    configs = {
        (row.name, budget): _config(study, row, budget) for row in rows if row.trained for budget in budgets
    }
    if study.shows_zero_shot:
        configs |= (added := zero_shot_rows(configs))
        rows += map(Row, dict.fromkeys(name for name, _ in added))
    first = next(iter(configs.values()))
    seeds, targets = study.seeds or [first.SEED], targets_of(study, first, sources.of(first).dataset)
    check_size(len(configs) * len(seeds) * len(targets))

    results, found = ResultStore(folder), {}
    tuned = {
        (row.name, budget, target): _config(study, replace(row, layers=[*row.layers, settings]), budget)
        for row, budget in product(rows, budgets)
        for target, settings in row.by_target.items()
    }
    for target, seed, ((row, budget), cfg) in product(targets, seeds, configs.items()):  # a split at a time
        cfg = tuned.get((row, budget, target_label(target)), cfg)
        with row_context(row):
            data = RunData(changed(cfg, {"SEED": seed, "DATASET.TARGET_DOMAINS": target}), sources.of(cfg))
            found[row, budget, tuple(target), seed] = _trial(
                Cell(row, budget, target_label(target), seed, ""), data, results
            )
    places = product(configs, map(tuple, targets), seeds)
    trials = [found[row, budget, target, seed] for (row, budget), target, seed in places]

    columns = list(map(target_label, targets))
    headings = [_heading(study, row, configs.get((row.name, budgets[0])), columns) for row in rows]
    names = [row.name for row in rows if row.trained]
    if study.reference and study.reference not in names:
        raise InputError(f"The reference '{study.reference}' is no row. {suggest(study.reference, names)}")
    layout = Layout(
        name=file_name(study.name, [study.title, list(found), list(study.metrics), first.DATASET.ROOT]),
        title=study.title,
        rows=headings,
        cells=[trial.cell for trial in trials],
        budgets=list(budgets),
        targets=columns,
        seeds=list(seeds),
        metrics=list(study.metrics),
        reference=study.reference or names[0],
        swept=next(iter(study.grid)) if len(study.grid) == 1 else "",
        published_in=study.published_in,
        notes=list(study.notes),
        root=first.DATASET.ROOT,
    )
    return Plan(layout, trials, results)


def _trial(cell: Cell, data: RunData, results: ResultStore) -> Trial:
    asked, shared = data.cfg, _shared_config(data.cfg)
    identity = identify(data if shared is asked else RunData(shared, data.source))
    fusion = "auto" if shared is asked else asked.TEST.FUSION
    cell = replace(
        cell, run=f"runs/{identity.folder_name()}", fusion=fusion, scoring=scoring_name(identity.scoring)
    )
    trained = RunFolder(results.folder / cell.run).is_trained
    finished = trained and results.get(cell.run, cell.scoring) is not None
    return Trial(cell, asked, shared, identity, data.source, trained, finished)


def _config(study: Study, row: Row, budget: str) -> Config:
    overrides = [*study.sources.overrides, budget_settings(budget), *row.layers]
    with row_context(row.name):
        for key in (key for layer in row.layers for key, _ in flatten(layer)):
            if key.upper() in STUDY_WIDE_KEYS:
                raise InputError(f"{key} belongs to the whole study, so that its rows can be compared.")
        cfg = load_config(replace(study.sources, overrides=overrides))
        for metric in study.metrics:
            scope = metric.rpartition(".")[0]
            if scope in SHIFTS and scope not in cfg.TEST.SHIFTS:
                raise InputError(f"The metric {metric} needs {scope} in TEST.SHIFTS.")
            portion, *path = metric_path(metric)
            if path[:1] == ["groups"] and path[1] not in cfg.TEST.GROUP_BY:
                raise InputError(f"The metric {metric} needs {path[1]} in TEST.GROUP_BY.")
            if cfg.TEST.NO_TEST and portion not in ("val", "epochs", "seconds_per_step"):
                raise InputError(f"The metric {metric} needs TEST.NO_TEST off. Try val.accuracy.")
    return cfg


def targets_of(study: Study, cfg: Config, dataset: Dataset) -> list[list[str]]:
    """The target domains of each column."""
    sources, named = split_inputs(cfg).sources, cfg.DATASET.TARGET_DOMAINS
    if study.targets:
        targets = [choose_domains(dataset, sources, [name])[1] for name in study.targets]
        refuse_repeats("target", [each[0] for each in targets])
        return targets
    if sources or named or len(dataset.domains) == 1:
        return [choose_domains(dataset, sources, named)[1]]
    return [[domain] for domain in dataset.scorable_domains if not match(domain, cfg.DATASET.VAL_DOMAINS)]


def _shared_config(cfg: Config) -> Config:
    """A result holds every fusion's scores, so a row's own matters only for selection, shifts and groups."""
    usual = recipe_config(cfg.TRAINER.NAME).TEST.FUSION
    steers = selects_by_validation(cfg) or cfg.TEST.SHIFTS or cfg.TEST.GROUP_BY
    return cfg if steers or cfg.TEST.FUSION in (usual, "auto") else changed(cfg, {"TEST.FUSION": usual})


def _heading(study: Study, row: Row, cfg: Config | None, targets: list[str]) -> RowHeading:
    places = (study.budgets or [""], study.metrics, [AVERAGE, *targets])
    published = []
    for path, number in row.published.items():
        found = [[match(word, names) for word in path if match(word, names)] for names in places]
        if sum(map(len, found)) != len(path) or any(len(each) > 1 for each in found):
            raise InputError(
                f"Row '{row.name}': PUBLISHED {': '.join(path)} is no budget, metric or target here."
            )
        budget, metric, target = (str(each[0]) if each else names[0] for each, names in zip(found, places))
        published.append((budget, metric, target, number))
    parts = list(find_parts(flat_values(cfg))) if cfg else []
    return RowHeading(row.name, parts, published, row.series, row.value)
