"""Labels that came later, in the sheets that `suggest` writes. They move no image out of its side."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dassl_ssdg.core.errors import InputError, suggest
from dassl_ssdg.data.classes import ClassChanges
from dassl_ssdg.data.readers.sheet import Sheet
from dassl_ssdg.data.readers.spelling import BLANKS, loose, match_class
from dassl_ssdg.data.records import Dataset, Record
from dassl_ssdg.data.splits import Split


def read_extra_labels(files: Sequence[str], dataset: Dataset, changes: ClassChanges) -> dict[str, int]:
    """By path. A later sheet corrects an earlier one, and a row with no label is passed over."""
    paths = {record.path for record in dataset.records} if files else set()
    known = dict.fromkeys([*dataset.classes, *changes.merged, *changes.dropped])
    labels: dict[str, int] = {}
    for file in (Path(name).expanduser() for name in files):
        sheet, own = Sheet(file, "path"), dict[str, int]()
        if (label_at := sheet.place("label")) is None:
            raise InputError(f"{file} has no column 'label'.")
        for line, cells in sheet:
            # `suggest` puts an apostrophe before text that a spreadsheet would run.
            path, label = (cells[place or 0] for place in (sheet.place("path"), label_at))
            path = path if path in paths else path.removeprefix("'").replace("\\", "/")
            name = match_class(label, known) or match_class(label.removeprefix("'"), known)
            if name is None and (not label or loose(label) in BLANKS):
                continue
            if name is None:
                raise InputError(f"{file}, line {line}: there is no class '{label}'. {suggest(label, known)}")
            if (new := changes.name_of(name)) is None:
                continue
            if path not in paths:
                raise InputError(f"{file}, line {line}: the dataset has no image '{path}'.")
            if own.setdefault(path, number := dataset.classes.index(new)) != number:
                raise InputError(f"{file}, line {line}: {path} has another label above. Keep one.")
        if not own:
            raise InputError(f"{file} has no label yet. Fill in its column 'label'.")
        labels |= own
    return labels


def with_extra_labels(split: Split, labels: dict[str, int]) -> Split:
    def corrected(records: Sequence[Record]) -> list[Record]:
        return [replace(each, label=labels[each.path]) if each.path in labels else each for each in records]

    added = [record for record in split.unlabeled if record.path in labels]
    changed = sum(
        labels.get(each.path, each.label) != each.label for each in split.labeled + split.val + split.test
    )
    note = (
        f"DATASET.EXTRA_LABELS adds {len(added):,} training labels to the budget, and corrects {changed:,}."
    )
    return replace(
        split,
        labeled=sorted(corrected(split.labeled + added), key=lambda each: (each.domain, each.path)),
        unlabeled=[record for record in split.unlabeled if record.path not in labels],
        val=corrected(split.val),
        test=corrected(split.test),
        notes=[*split.notes, note],
    )
