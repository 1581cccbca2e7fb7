"""Writing page.html, from a folder's predictions and its model."""

from collections.abc import Sequence
from pathlib import Path

from dassl_ssdg.core.files import write_output
from dassl_ssdg.data.records import Record
from dassl_ssdg.engine.folder import Result, RunFolder
from dassl_ssdg.engine.run import folder_of
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.evaluation.predictions_file import read_probabilities
from dassl_ssdg.inference.mistakes import worst_mistakes
from dassl_ssdg.modeling.model_file import Model, load_model


def write_page(
    folder: RunFolder, model: Model, result: Result, images: Path, records: Sequence[Record]
) -> bool:
    """Returns whether it could, which takes the probabilities in predictions.csv."""
    from dassl_ssdg.reports.run_page import run_page  # matplotlib is slow to import

    probabilities = read_probabilities(folder.predictions, len(model.classes))
    if probabilities is not None:
        mistakes = worst_mistakes(model, images, records, probabilities)
        write_output(folder.page, run_page(result, records, probabilities, mistakes))
    return probabilities is not None


def write_run_page(data: RunData, result: Result) -> Path | None:
    """The page of a finished run, if its config asks for one. One that is up to date is left as it is."""
    folder = folder_of(data)
    if not (data.cfg.TEST.PAGE and result["test"]):
        return None
    if folder.page.exists() and folder.page.stat().st_mtime_ns >= folder.result.stat().st_mtime_ns:
        return folder.page
    is_written = write_page(folder, load_model(folder.model), result, data.dataset.folder, data.test_records)
    return folder.page if is_written else None
