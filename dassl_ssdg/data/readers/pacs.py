"""PACS (Li et al., ICCV 2017), from its official lists."""

from collections.abc import Iterator
from pathlib import Path

from dassl_ssdg.data.readers.layout import dataset_folder, read_text
from dassl_ssdg.data.records import Dataset, Portion, Record
from dassl_ssdg.errors import InputError
from dassl_ssdg.registry import DATASET_REGISTRY

CLASSES = ["dog", "elephant", "giraffe", "guitar", "horse", "house", "person"]
DOMAINS = ["art_painting", "cartoon", "photo", "sketch"]
LISTS: dict[Portion, str] = {"train": "train", "val": "crossval"}
BROKEN = "sketch/dog/n02103406_4068-1.png"


@DATASET_REGISTRY.register("PACS")
def read_pacs(root: str, published_splits: bool = True) -> Dataset:
    """Seven classes as art paintings, cartoons, photos and sketches."""
    folder = dataset_folder(root, "pacs")
    records = [
        Record(path, label, domain, portion)
        for domain in DOMAINS
        for portion, name in LISTS.items()
        for path, label in _read_list(folder / "splits" / f"{domain}_{name}_kfold.txt")
    ]
    kept = [record for record in records if record.path != BROKEN]
    return Dataset(
        folder / "images",
        CLASSES,
        DOMAINS,
        kept,
        needs_target=True,
        published_splits=folder / "splits_ssdg" if published_splits else None,
        notes=[f"Passed over {BROKEN}, as the benchmark does."] if len(kept) < len(records) else [],
    )


def _read_list(path: Path) -> Iterator[tuple[str, int]]:
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not (fields := line.strip().rsplit(maxsplit=1)):
            continue
        if len(fields) < 2 or not fields[1].isdecimal() or not 1 <= int(fields[1]) <= len(CLASSES):
            raise InputError(f"{path}, line {number}: expected a path and a label from 1 to 7, not {line!r}.")
        yield fields[0].replace("\\", "/"), int(fields[1]) - 1
