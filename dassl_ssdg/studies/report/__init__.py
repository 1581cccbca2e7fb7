"""Tables and figures from result files alone. Nothing here imports torch."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dassl_ssdg.errors import InputError, suggest
from dassl_ssdg.files import write_csv, write_text
from dassl_ssdg.studies.report import latex, page, text
from dassl_ssdg.studies.report.discovery import layouts_of_runs
from dassl_ssdg.studies.report.figure_files import figure_files
from dassl_ssdg.studies.report.layout import Layout, editing, load_layouts
from dassl_ssdg.studies.report.runs import Shelf, check_metric
from dassl_ssdg.studies.report.sheets import run_rows, table_rows
from dassl_ssdg.studies.report.tables import Section, build_section


def write_report(
    folder: Path, figures: bool = True, metrics: Sequence[str] | None = None, reference: str | None = None
) -> list[Section]:
    """Writes a section for each study in the folder or, if it has none, for each dataset of its runs."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    shelf = Shelf(folder)
    layouts = load_layouts(folder) or layouts_of_runs(shelf)
    for metric in metrics or ():
        check_metric(metric)
    rows = {cell.row: None for layout in layouts for cell in layout.cells}
    if reference and reference not in rows:
        raise InputError(f"The reference '{reference}' is no row. {suggest(reference, rows)}")
    layouts = [_viewed(layout, metrics, reference) for layout in layouts]
    with editing(folder):
        sections = [build_section(layout, shelf) for layout in layouts]
        write_text(folder / "table.md", text.markdown(sections))
        write_text(folder / "table.tex", latex.document(sections))
        write_csv(folder / "table.csv", table_rows(sections))
        write_csv(folder / "runs.csv", run_rows(sections))
        pictures = [figure_files(section, folder) if figures else {} for section in sections]
        write_text(folder / "report.html", page.document(sections, pictures))
    return sections


def _viewed(layout: Layout, metrics: Sequence[str] | None, reference: str | None) -> Layout:
    if reference and any(cell.row == reference for cell in layout.cells):
        layout = replace(layout, reference=reference)
    return replace(layout, metrics=list(metrics or layout.metrics))
