"""Reports as unrounded numbers: the table, and every single run."""

from collections.abc import Sequence
from typing import Any

from dassl_ssdg.reports.layout import Cell
from dassl_ssdg.reports.runs import Run
from dassl_ssdg.reports.tables import RowScores, Section


def table_rows(sections: Sequence[Section]) -> list[list[Any]]:
    """A line for each row of each table, and another, marked as such, for its published numbers."""
    lines = []
    for section in sections:
        for table in section.tables:
            for row in table.rows:
                start = {"row": row.heading.name, "study": section.layout.title, "budget": table.budget}
                start["metric"] = table.metric
                if row.is_run:
                    lines.append(start | {"source": "measured"} | _measured(section, row))
                if row.published:
                    numbers = {f"{name} mean": number for name, number in row.published.items()}
                    lines.append(start | {"source": "published"} | numbers)
    return _with_header(lines)


def run_records(section: Section) -> list[dict[str, Any]]:
    return [
        {
            "row": cell.row,
            "study": section.layout.title,
            "budget": cell.budget,
            "target": cell.target,
            "seed": cell.seed,
        }
        | {metric: run.value(metric, cell.fusion) if run else None for metric in section.layout.metrics}
        | {"finished": run is not None, "folder": _folder(cell, run)}
        for cell in section.layout.cells
        for run in [section.runs.get(cell)]
    ]


def run_rows(sections: Sequence[Section]) -> list[list[Any]]:
    return _with_header([record for section in sections for record in run_records(section)])


def _folder(cell: Cell, run: Run | None) -> str:
    return f"{cell.run}/{cell.scoring}" if run and run.path.parent.name == cell.scoring else cell.run


def _measured(section: Section, row: RowScores) -> dict[str, Any]:
    line: dict[str, Any] = {part: int(part in row.heading.parts) for part in section.parts}
    for column in section.columns:
        summary = row.summaries[column]
        numbers = (summary.mean, summary.deviation, summary.count) if summary else (None, None, 0)
        line |= {f"{column} {name}": number for name, number in zip(("mean", "sd", "n"), numbers)}
    gaps = [gap for each in row.gaps.values() for gap in each]
    line |= {"missing": gaps.count("missing"), "failed": gaps.count("failed")}
    if each := row.difference:
        line |= {
            "difference": each.mean,
            "pairs": each.pairs,
            "low": each.low,
            "high": each.high,
            "p holm": each.p,
        }
    return line


def _with_header(lines: list[dict[str, Any]]) -> list[list[Any]]:
    header = list(dict.fromkeys(name for line in lines for name in line))
    return [header, *([line.get(name) for name in header] for line in lines)]
