"""The numbers of a report, before any format."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean

from dassl_ssdg.reports.layout import AVERAGE, Cell, Layout, RowHeading
from dassl_ssdg.reports.notes import backbone_notes, data_notes, fairness_notes, gap_notes, protocol_note
from dassl_ssdg.reports.runs import LOWER_IS_BETTER, ResultStore, Run, is_percentage, metric_path
from dassl_ssdg.reports.statistics import Difference, Summary, holm, paired_difference, summarise

MAX_PART_COLUMNS = 12
Place = tuple[str, int]  # a target and a seed


@dataclass
class RowScores:
    """One row's numbers for one budget and metric. `gaps` says, by target, which runs have no value."""

    heading: RowHeading
    targets: list[str]
    values: dict[Place, float] = field(default_factory=dict)
    splits: dict[Place, str] = field(default_factory=dict)
    gaps: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    published: dict[str, float] = field(default_factory=dict)
    difference: Difference | None = None
    wins: tuple[int, int] | None = None

    @property
    def is_run(self) -> bool:
        return bool(self.values or self.gaps)

    @cached_property
    def averages(self) -> dict[int, float]:
        """By seed. One that lacks a target is left out: a mean of the easy targets would flatter the row."""
        seeds = sorted({seed for _, seed in self.values})
        whole = [seed for seed in seeds if all((target, seed) in self.values for target in self.targets)]
        return {seed: fmean(self.values[target, seed] for target in self.targets) for seed in whole}

    @cached_property
    def summaries(self) -> dict[str, Summary | None]:
        columns = {
            name: [each for (target, _), each in self.values.items() if target == name]
            for name in self.targets
        }
        return {
            name: summarise(each)
            for name, each in (columns | {AVERAGE: list(self.averages.values())}).items()
        }


@dataclass(frozen=True)
class Table:
    budget: str
    metric: str
    rows: list[RowScores]

    @property
    def sign(self) -> int:
        return -1 if self.metric.endswith(LOWER_IS_BETTER) or self.metric.startswith("train.loss") else 1

    @property
    def caption(self) -> str:
        unit = " (%)" if is_percentage(self.metric) else ""
        return f"{self.metric}{unit}{f', {self.budget}' if self.budget else ''}"

    def best(self, column: str) -> float | None:
        means = [summary.mean for row in self.rows if (summary := row.summaries[column])]
        return max(means, key=lambda mean: self.sign * mean) if len(means) > 1 else None


@dataclass(frozen=True)
class Section:
    """A study's tables. `runs` holds the cells that have finished."""

    layout: Layout
    tables: list[Table]
    runs: dict[Cell, Run]
    notes: list[str]

    @property
    def columns(self) -> list[str]:
        targets = self.layout.targets
        return [*targets, AVERAGE] if targets[1:] else targets

    @property
    def shows_target(self) -> bool:
        """A report from which settings are chosen must not, even in its figures."""
        return any(metric_path(metric)[0] == "test" for metric in self.layout.metrics)

    @cached_property
    def parts(self) -> list[str]:
        """Those that some rows have and others lack, unless their ticks would crowd out the scores."""
        run = {cell.row for cell in self.layout.cells}
        owned = [heading.parts for heading in self.layout.rows if heading.name in run]
        named = dict.fromkeys(part for parts in owned for part in parts)
        telling = [part for part in named if not all(part in parts for parts in owned)]
        return telling if len(telling) <= MAX_PART_COLUMNS else []


def build_section(layout: Layout, results: ResultStore) -> Section:
    runs = {cell: run for cell in layout.cells if (run := results.get(cell.run, cell.scoring))}
    failures = {cell: results.failure(cell.run) for cell in layout.cells if cell not in runs}
    tables = [
        _table(layout, budget, metric, runs, failures)
        for budget in layout.budgets
        for metric in layout.metrics
    ]
    notes = [
        protocol_note(layout),
        *backbone_notes(runs),
        *fairness_notes(layout, runs),
        *data_notes(runs),
        *gap_notes(failures),
        *layout.notes,
    ]
    unpaired = {
        row.heading.name
        for table in tables
        for row in table.rows
        if row.difference and not row.difference.pairs
    }
    if unpaired:
        notes.append(
            f"No seed and split in common with the reference, so unpaired: {'; '.join(sorted(unpaired))}."
        )
    differences = [row.difference for table in tables for row in table.rows if row.difference]
    if any(each.pairs and each.low is None for each in differences):
        notes.append("A difference has no interval if it is from one seed, or the same for every seed.")
    if any(heading.published for heading in layout.rows):
        source = f" from {layout.published_in}" if layout.published_in else ""
        notes.append(f"Rows marked (published) are copied{source}, and were not measured here.")
    return Section(layout, tables, runs, notes)


def _table(
    layout: Layout, budget: str, metric: str, runs: dict[Cell, Run], failures: dict[Cell, str]
) -> Table:
    rows = {heading.name: RowScores(heading, layout.targets) for heading in layout.rows}
    for cell in (cell for cell in layout.cells if cell.budget == budget):
        row, value = rows[cell.row], runs[cell].value(metric, cell.fusion) if cell in runs else None
        if value is None:
            row.gaps[cell.target].append("n/a" if cell in runs else "failed" if failures[cell] else "missing")
        else:
            row.values[cell.target, cell.seed] = value
            row.splits[cell.target, cell.seed] = runs[cell].fingerprint
    only_column = {AVERAGE: layout.targets[0]} if len(layout.targets) == 1 else {}
    for row in rows.values():
        for *place, target, number in row.heading.published:
            if place == [budget, metric]:
                row.published[only_column.get(target, target)] = number
    table = Table(budget, metric, list(rows.values()))
    _compare(table, rows[layout.reference])
    return table


def _compare(table: Table, reference: RowScores) -> None:
    """Seeds are the independent repeats, so a pair is two rows' averages under one seed and its splits."""
    others = [row for row in table.rows if row is not reference]
    for row in others:
        shared = {place for place, split in row.splits.items() if reference.splits.get(place) == split}
        seeds = [seed for seed in row.averages if all((target, seed) in shared for target in row.targets)]
        row.difference = paired_difference([row.averages[seed] - reference.averages[seed] for seed in seeds])
        if not seeds and row.averages and reference.averages:
            row.difference = Difference(fmean(row.averages.values()) - fmean(reference.averages.values()), 0)
        if shared:
            gains = [table.sign * (row.values[place] - reference.values[place]) for place in shared]
            row.wins = sum(gain > 0 for gain in gains), len(gains)
    tested = [(row, each) for row in others if (each := row.difference) and each.p is not None]
    for (row, difference), p in zip(tested, holm([each.p or 0.0 for _, each in tested])):
        row.difference = replace(difference, p=p)
