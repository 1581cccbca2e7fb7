"""predictions.csv: a row for each image, with its class probabilities and its sheet's own columns."""

import csv
import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dassl_ssdg.core.files import is_unedited, write_csv
from dassl_ssdg.core.options import fold
from dassl_ssdg.data.records import Record

COLUMNS = ["path", "label", "prediction", "confidence", "domain"]
PREDICTIONS_MARK = ",".join(COLUMNS).encode()
MAX_PROBABILITY_COLUMNS = 1000


def write_predictions(
    path: Path, records: Sequence[Record], classes: Sequence[str], probabilities: np.ndarray
) -> None:
    shown = len(classes) if len(classes) <= MAX_PROBABILITY_COLUMNS else 0
    header = [*COLUMNS, *(f"p_{name}" for name in classes[:shown])]
    taken, details = set(map(fold, header)), {}
    for name in dict.fromkeys(name for record in records for name in record.metadata):
        if not _repeats_a_column(name, records, classes):
            details[name] = name
            while fold(details[name]) in taken:
                details[name] = f"sheet_{details[name]}"
            taken.add(fold(details[name]))
    rows = (
        [
            *(record.path, classes[record.label], classes[row.argmax()], row.max(), record.domain),
            *row[:shown],
            *(record.metadata.get(name, "") for name in details),
        ]
        for record, row in zip(records, probabilities)
    )
    write_csv(path, itertools.chain([[*header, *details.values()]], rows), PREDICTIONS_MARK)


def read_probabilities(path: Path, num_classes: int) -> np.ndarray | None:
    """In the order of the records. None if the file has none, or is no longer as it was written."""
    if num_classes > MAX_PROBABILITY_COLUMNS or not is_unedited(path):
        return None
    with path.open(encoding="utf-8", newline="") as file:
        rows = itertools.islice(csv.reader(file), 1, None)
        return np.stack([np.array(row[len(COLUMNS) :][:num_classes], np.float32) for row in rows])


def _repeats_a_column(name: str, records: Sequence[Record], classes: Sequence[str]) -> bool:
    return fold(name) in ("label", "domain") and all(
        each.metadata.get(name) == (classes[each.label] if fold(name) == "label" else each.domain)
        for each in records
    )
