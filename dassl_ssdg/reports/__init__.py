"""Tables and figures from result files alone. Nothing here imports torch."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from dassl_ssdg.core.errors import InputError, some_of, suggest
from dassl_ssdg.core.files import check_output, write_csv, write_output
from dassl_ssdg.reports import latex, page, text
from dassl_ssdg.reports.discovery import layouts_of_runs
from dassl_ssdg.reports.figure_files import figure_files
from dassl_ssdg.reports.layout import Layout, editing, load_layouts
from dassl_ssdg.reports.runs import ResultStore, metric_path
from dassl_ssdg.reports.sheets import run_rows, table_rows
from dassl_ssdg.reports.tables import Section, build_section

# The report's files, each with words that show an unrecorded one to be an earlier report.
MARKS = {
    "table.md": "Mean ± sample deviation over seeds".encode(),
    "table.tex": b"sample deviation over seeds",
    "table.csv": b"row,study,budget,metric,source",
    "runs.csv": b"row,study,budget,target,seed",
    "report.html": b"<summary>Every run</summary>",
}


def check_report_files(folder: Path) -> None:
    """Refuses a folder in which a report would replace a user's file."""
    if folder.is_dir():
        with editing(folder):
            _check(folder)


def write_report(
    folder: Path,
    figures: bool = True,
    metrics: Sequence[str] | None = None,
    reference: str | None = None,
    results: ResultStore | None = None,
    columns: Sequence[str] = (),
) -> list[Section]:
    """Writes a section for each study in the folder or, if it has none, for each dataset of its runs."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    results = results or ResultStore(folder)
    for metric in metrics or ():
        metric_path(metric)  # refuses an unknown one
    for name in (name for name in columns if name not in latex.COLUMNS):
        raise InputError(f"Unknown column '{name}'. {suggest(name, latex.COLUMNS)}")
    with editing(folder):
        _check(folder)
        layouts = _with_distinct_titles(load_layouts(folder) or layouts_of_runs(results))
        rows = {cell.row: None for layout in layouts for cell in layout.cells}
        if reference and reference not in rows:
            raise InputError(f"The reference '{reference}' is no row. {suggest(reference, rows)}")
        sections = [build_section(_viewed(layout, metrics, reference), results) for layout in layouts]
        documents = {"table.md": text.markdown(sections), "table.tex": latex.document(sections, columns)}
        for name, document in documents.items():
            write_output(folder / name, document, MARKS[name])
        for name, lines in {"table.csv": table_rows, "runs.csv": run_rows}.items():
            write_csv(folder / name, lines(sections), MARKS[name])
        pictures = [figure_files(section, folder) if figures else {} for section in sections]
        write_output(folder / "report.html", page.document(sections, pictures), MARKS["report.html"])
    return sections


def _check(folder: Path) -> None:
    for name, mark in MARKS.items():
        check_output(folder / name, mark)


def _with_distinct_titles(layouts: list[Layout]) -> list[Layout]:
    """Studies that share a title get what tells them apart."""
    aspects: dict[str, Callable[[Layout], Sequence[object]]] = {
        "rows": lambda layout: [row.name for row in layout.rows],
        "data": lambda layout: [layout.root],
        **{name: attrgetter(name) for name in ("targets", "seeds", "budgets", "metrics")},
    }

    def title(layout: Layout) -> str:
        namesakes = [each for each in layouts if each.title == layout.title]
        telling = {
            name: read
            for name, read in aspects.items()
            if any(read(each) != read(layout) for each in namesakes)
        }
        return "; ".join(
            [
                layout.title,
                *(f"{name} {some_of(list(map(str, read(layout))))}" for name, read in telling.items()),
            ]
        )

    return [replace(layout, title=title(layout)) for layout in layouts]


def _viewed(layout: Layout, metrics: Sequence[str] | None, reference: str | None) -> Layout:
    if reference and any(cell.row == reference for cell in layout.cells):
        layout = replace(layout, reference=reference)
    return replace(layout, metrics=list(metrics or layout.metrics))
