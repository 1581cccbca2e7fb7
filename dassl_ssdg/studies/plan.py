"""From a study to its runs. A run is named by what it computes, so rows and studies share it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from dassl_ssdg.config import Config, changed, flat_values, load_config
from dassl_ssdg.config.layers import flatten
from dassl_ssdg.config.loading import recipe_config
from dassl_ssdg.data.records import NO_LABEL, Dataset
from dassl_ssdg.data.splits import Split, choose_domains, make_split
from dassl_ssdg.engine.folder import RunFolder, run_name
from dassl_ssdg.engine.run_data import read_dataset, split_inputs, with_domains
from dassl_ssdg.engine.weights import selects_by_validation
from dassl_ssdg.errors import InputError, suggest
from dassl_ssdg.options import match
from dassl_ssdg.studies.parts import find_parts
from dassl_ssdg.studies.report.layout import AVERAGE, Cell, Layout, Line, file_name, target_label
from dassl_ssdg.studies.report.runs import SHIFTS, check_metric, read_run
from dassl_ssdg.studies.study import Row, Study, budget_settings, check_size, refuse_repeats

STUDY_WIDE_KEYS = ("SEED", "OUTPUT_DIR", "DATASET.TARGET_DOMAINS")


@dataclass(frozen=True)
class Trial:
    """A cell of the table. `asked` is the row's own config; `cfg` is that of the run which serves it."""

    cell: Cell
    asked: Config
    cfg: Config
    finished: bool


@dataclass(frozen=True)
class Plan:
    layout: Layout
    trials: list[Trial]

    @property
    def runs(self) -> dict[str, Trial]:
        """One trial for each run, whole seeds first, so that a study that is cut still has paired runs."""
        runs: dict[str, Trial] = {}
        for trial in sorted(self.trials, key=lambda trial: self.layout.seeds.index(trial.cell.seed)):
            runs.setdefault(trial.cell.run, trial)
        return runs


@contextmanager
def blaming(row: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Row '{row}': {error}") from error


class Splits:
    """Reads each dataset once and draws each split once, however many rows share them."""

    def __init__(self) -> None:
        self._datasets: dict[str, Dataset] = {}
        self._summaries: dict[str, tuple[Sequence[str], Sequence[str], str]] = {}

    def dataset(self, cfg: Config) -> Dataset:
        key = json.dumps(changed(cfg, {"DATASET.TARGET_DOMAINS": []}).DATASET)
        if key not in self._datasets:
            self._datasets[key] = read_dataset(cfg)
        return self._datasets[key]

    def settle(self, cfg: Config) -> tuple[Config, str]:
        """The config with its domains spelled out, and its split's fingerprint."""
        key = json.dumps([cfg.DATASET, cfg.SEED])
        if key not in self._summaries:
            split: Split = make_split(self.dataset(cfg), split_inputs(cfg))
            self._summaries[key] = split.inputs.sources, split.inputs.targets, split.fingerprint
        sources, targets, fingerprint = self._summaries[key]
        return with_domains(cfg, sources, targets), fingerprint


def make_plan(study: Study, folder: Path) -> Plan:
    """Resolves every config and draws every split. It builds no network and writes nothing."""
    rows, budgets, splits = study.expanded_rows(), study.budgets or [""], Splits()
    check_size(len(rows) * len(budgets) * max(1, len(study.seeds)) * max(1, len(study.targets)))
    for metric in study.metrics:
        check_metric(metric)
    configs = {
        (row.name, budget): _config(study, row, budget) for row in rows if row.trained for budget in budgets
    }
    first = next(iter(configs.values()))
    seeds, targets = study.seeds or [first.SEED], _targets(study, first, splits.dataset(first))
    check_size(len(configs) * len(seeds) * len(targets))

    trials = []
    for (row, budget), cfg in configs.items():
        for target, seed in product(targets, seeds):
            with blaming(row):
                asked, fingerprint = splits.settle(
                    changed(cfg, {"SEED": seed, "DATASET.TARGET_DOMAINS": target})
                )
            trained = _shared_config(asked)
            run = f"runs/{run_name(trained)}"
            fusion = asked.TEST.FUSION if trained is not asked else "auto"
            cell = Cell(row, budget, target_label(target), seed, run, fusion)
            trained = changed(trained, {"OUTPUT_DIR": str((folder / run).resolve())})
            trials.append(Trial(cell, asked, trained, _is_finished(RunFolder(folder / run), fingerprint)))

    columns = list(map(target_label, targets))
    lines = [_line(study, row, configs.get((row.name, budgets[0])), columns) for row in rows]
    names = [row.name for row in rows if row.trained]
    if study.reference and study.reference not in names:
        raise InputError(f"The reference '{study.reference}' is no row. {suggest(study.reference, names)}")
    layout = Layout(
        name=file_name(study.name, study.title),
        title=study.title,
        lines=lines,
        cells=[trial.cell for trial in trials],
        budgets=list(budgets),
        targets=columns,
        seeds=list(seeds),
        metrics=list(study.metrics),
        reference=study.reference or names[0],
        swept=next(iter(study.grid)) if len(study.grid) == 1 else "",
        published_in=study.published_in,
        notes=list(study.notes),
    )
    return Plan(layout, trials)


def _config(study: Study, row: Row, budget: str) -> Config:
    overrides = [*study.sources.overrides, budget_settings(budget), *row.layers]
    with blaming(row.name):
        for key in (key for layer in row.layers for key, _ in flatten(layer)):
            if key.upper() in STUDY_WIDE_KEYS:
                raise InputError(f"{key} belongs to the whole study, so that its rows can be compared.")
        cfg = load_config(replace(study.sources, overrides=overrides))
        for metric in study.metrics:
            scope = metric.rpartition(".")[0]
            if scope in SHIFTS and scope not in cfg.TEST.SHIFTS:
                raise InputError(f"The metric {metric} needs {scope} in TEST.SHIFTS.")
            if cfg.TEST.NO_TEST and scope != "val" and metric != "seconds_per_step":
                raise InputError(f"The metric {metric} needs TEST.NO_TEST off. Try val.accuracy.")
    return cfg


def _targets(study: Study, cfg: Config, dataset: Dataset) -> list[list[str]]:
    """The target domains of each column."""
    sources, named = cfg.DATASET.SOURCE_DOMAINS, cfg.DATASET.TARGET_DOMAINS
    if study.targets:
        targets = [choose_domains(dataset, sources, [name])[1] for name in study.targets]
        refuse_repeats("target", [each[0] for each in targets])
        return targets
    if sources or named or len(dataset.domains) == 1:
        return [choose_domains(dataset, sources, named)[1]]
    scored = {record.domain for record in dataset.records if record.label != NO_LABEL}
    return [[domain] for domain in dataset.domains if domain in scored]


def _shared_config(cfg: Config) -> Config:
    """A result holds every fusion's scores, so a row's own matters only where it steers or shifts."""
    usual = recipe_config(cfg.TRAINER.NAME).TEST.FUSION
    steers = selects_by_validation(cfg) or cfg.TEST.SHIFTS
    return cfg if steers or cfg.TEST.FUSION in (usual, "auto") else changed(cfg, {"TEST.FUSION": usual})


def _is_finished(run: RunFolder, fingerprint: str) -> bool:
    if run.result.exists() and read_run(run.result).fingerprint != fingerprint:
        raise InputError(f"The dataset has changed since the run in {run.path}. Choose another --output-dir.")
    return run.result.exists()


def _line(study: Study, row: Row, cfg: Config | None, targets: list[str]) -> Line:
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
    return Line(row.name, parts, published, row.series, row.value)
