"""A table as cells of plain text. Each format escapes them in its own way."""

from collections import Counter
from dataclasses import dataclass

from dassl_ssdg.reports.layout import AVERAGE, target_label
from dassl_ssdg.reports.runs import is_percentage, metric_path
from dassl_ssdg.reports.statistics import Difference
from dassl_ssdg.reports.tables import RowScores, Section, Table

TICK = "✓"


@dataclass(frozen=True)
class Text:
    words: str
    bold: bool = False


@dataclass(frozen=True)
class Grid:
    """The first column names the row, and the next `len(parts)` hold ticks."""

    parts: list[str]
    headers: list[str]
    rows: list[list[Text]]


def make_grid(section: Section, table: Table, brief: bool = False) -> Grid:
    """A `brief` one has a decimal less, and no n in its cells if `common_count` has one."""
    compared = any(row.difference for row in table.rows)
    comparison = ["difference", "p", "wins"] if compared else []
    digits = (2 - brief) if is_percentage(table.metric) else 3
    counted = not (brief and common_count(section, table))
    best = {column: table.best(column) for column in section.columns}
    lines = []
    for row in table.rows:
        if row.is_run:
            ticks = [Text(TICK if part in row.heading.parts else "") for part in section.parts]
            scores = [_score(row, column, best[column], digits, counted) for column in section.columns]
            versus = (
                _versus(row, digits)
                if row.heading.name != section.layout.reference
                else ["reference", "", ""]
            )
            lines.append([Text(row.heading.name), *ticks, *scores, *map(Text, versus[: len(comparison)])])
        if row.published:
            numbers = [
                f"{row.published[name]:.2f}" if name in row.published else "" for name in section.columns
            ]
            words = [
                f"{row.heading.name} (published)",
                *[""] * len(section.parts),
                *numbers,
                *[""] * len(comparison),
            ]
            lines.append(list(map(Text, words)))
    is_of_sources = metric_path(table.metric)[0] == "val"
    targets = [
        f"without {name}" if is_of_sources and name not in (AVERAGE, target_label(())) else name
        for name in section.columns
    ]
    return Grid(section.parts, ["", *section.parts, *targets, *comparison], lines)


def common_count(section: Section, table: Table) -> int:
    """The number of seeds in every cell, or 0 if they differ or a run is lacking."""
    rows = [row for row in table.rows if row.is_run]
    counts = {each.count if (each := row.summaries[name]) else 0 for row in rows for name in section.columns}
    return counts.pop() if len(counts) == 1 and not any(row.gaps for row in rows) else 0


def _score(row: RowScores, column: str, best: float | None, digits: int, counted: bool) -> Text:
    summary = row.summaries[column]
    gaps = Counter(row.gaps.get(column, ()))
    if summary is None:
        return Text("incomplete" if column == AVERAGE and row.values else ", ".join(gaps) or "-")
    spread = "" if summary.deviation is None else f" ± {summary.deviation:.{digits}f}"
    counts = ", ".join([str(summary.count), *(f"{count} {kind}" for kind, count in gaps.items())])
    words = f"{summary.mean:.{digits}f}{spread}" + f" ({counts})" * counted
    return Text(words, best is not None and abs(summary.mean - best) < 1e-9)


def _versus(row: RowScores, digits: int) -> list[str]:
    difference: Difference | None = row.difference
    if difference is None:
        return ["", "", ""]
    interval = (
        "" if difference.low is None else f" [{difference.low:+.{digits}f}, {difference.high:+.{digits}f}]"
    )
    p = "" if difference.p is None else "<0.001" if difference.p < 0.001 else f"{difference.p:.3f}"
    wins = "{}/{}".format(*row.wins) if row.wins else ""
    return [f"{difference.mean:+.{digits}f}{interval if difference.pairs else ' (unpaired)'}", p, wins]
