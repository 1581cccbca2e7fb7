"""A table as cells of plain text. Each format escapes them in its own way."""

from collections import Counter
from dataclasses import dataclass

from dassl_ssdg.reports.layout import AVERAGE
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


def make_grid(section: Section, table: Table) -> Grid:
    compared = any(row.difference for row in table.rows)
    comparison = ["difference", "p", "wins"] if compared else []
    digits = 3 if table.metric == "seconds_per_step" else 2
    best = {column: table.best(column) for column in section.columns}
    lines = []
    for row in table.rows:
        if row.is_run:
            ticks = [Text(TICK if part in row.heading.parts else "") for part in section.parts]
            scores = [_score(row, column, best[column], digits) for column in section.columns]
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
    return Grid(section.parts, ["", *section.parts, *section.columns, *comparison], lines)


def _score(row: RowScores, column: str, best: float | None, digits: int) -> Text:
    summary = row.summaries[column]
    gaps = Counter(row.gaps.get(column, ()))
    if summary is None:
        return Text("incomplete" if column == AVERAGE and row.values else ", ".join(gaps) or "-")
    spread = "" if summary.deviation is None else f" ± {summary.deviation:.{digits}f}"
    counts = ", ".join([str(summary.count), *(f"{count} {kind}" for kind, count in gaps.items())])
    return Text(
        f"{summary.mean:.{digits}f}{spread} ({counts})", best is not None and abs(summary.mean - best) < 1e-9
    )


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
