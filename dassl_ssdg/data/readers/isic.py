"""ISIC 2019, in the layout of the challenge's downloads."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.registry import DATASET_REGISTRY
from dassl_ssdg.data.readers.layout import dataset_folder
from dassl_ssdg.data.readers.sheet import Sheet
from dassl_ssdg.data.records import NO_LABEL, Dataset, Portion, Record

CLASSES = ["MEL", "NV", "BCC", "AK", "BKL", "DF", "VASC", "SCC"]
UNKNOWN = "unknown"
Table = dict[str, dict[str, str]]


@DATASET_REGISTRY.register("ISIC2019")
def read_isic(root: str, domains: Literal["single", "source", "site"] = "single") -> Dataset:
    """Dermoscopy in eight diagnoses, grouped by lesion: one domain, or one per source or site."""
    folder = dataset_folder(root, "isic2019")
    site_file = folder / "HAM10000_metadata.csv"
    sites = _read_table(site_file, "image_id", ["dataset"]) if domains == "site" or site_file.exists() else {}
    portions: dict[Portion, str] = {"train": "Training"}
    # The test images do not say where they were taken, so they belong to no source or site.
    if domains == "single" and (folder / "ISIC_2019_Test_GroundTruth.csv").exists():
        portions["test"] = "Test"

    records = []
    for portion, name in portions.items():
        for image, label, details in _read_portion(folder, name):
            lesion = details.pop("lesion_id", "")
            details["source"] = lesion.partition("_")[0] or UNKNOWN
            details["site"] = sites.get(image, {}).get("dataset") or details["source"]
            domain = "isic2019" if domains == "single" else details[domains]
            records.append(
                Record(f"ISIC_2019_{name}_Input/{image}.jpg", label, domain, portion, lesion, details)
            )
    known = [record for record in records if record.label != NO_LABEL]
    skipped = len(records) - len(known)
    notes = [f"Passed over {skipped} images of the class UNK."] if skipped else []
    return Dataset(
        folder, CLASSES, sorted({record.domain for record in known}), known, is_benchmark=True, notes=notes
    )


def _read_portion(folder: Path, name: str) -> Iterator[tuple[str, int, dict[str, str]]]:
    truth_file, detail_file = (
        folder / f"ISIC_2019_{name}_{kind}.csv" for kind in ("GroundTruth", "Metadata")
    )
    truth = _read_table(truth_file, "image", CLASSES)
    # Without lesion ids one lesion could be trained on and tested on, so training metadata is required.
    is_training = name == "Training"
    wanted = is_training or detail_file.exists()
    details = _read_table(detail_file, "image", ["lesion_id"] if is_training else []) if wanted else {}
    for image, row in truth.items():
        if is_training and image not in details:
            raise InputError(f"{detail_file} has no row for {image}, so its lesion is unknown. Add the row.")
        try:
            marks = [float(row.get(column.lower(), "0").replace(",", ".")) for column in [*CLASSES, "UNK"]]
        except ValueError:
            marks = []
        if sorted(marks) != [0] * len(CLASSES) + [1]:
            raise InputError(
                f"{truth_file}: the row of {image} must have 1 for one class and 0 for the others."
            )
        yield image, marks.index(1) if marks[-1] == 0 else NO_LABEL, details.get(image, {})


def _read_table(path: Path, key: str, required: list[str]) -> Table:
    """A CSV file's rows by their `key` cell, under lower-case column names."""
    sheet = Sheet(path, key)
    if missing := [name for name in required if sheet.place(name) is None]:
        raise InputError(f"{path} lacks the columns {', '.join(missing)}, which the official file has.")
    table: Table = {}
    for _, row in sheet:
        cells = {name.lower().replace(" ", "_"): cell for name, cell in zip(sheet.header, row) if name}
        image = cells.pop(key)
        if table.setdefault(image, cells) != cells:
            raise InputError(f"{path} has two different rows for {image}. Keep one.")
    return table
