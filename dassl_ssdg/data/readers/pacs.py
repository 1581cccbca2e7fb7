"""PACS (Li et al., ICCV 2017), from its official lists."""

from dassl_ssdg.core.registry import DATASET_REGISTRY
from dassl_ssdg.data.readers.layout import dataset_folder, read_list
from dassl_ssdg.data.records import Dataset, Portion, Record

CLASSES = ["dog", "elephant", "giraffe", "guitar", "horse", "house", "person"]
DOMAINS = ["art_painting", "cartoon", "photo", "sketch"]
LISTS: dict[Portion, str] = {"train": "train", "val": "crossval"}
BROKEN = "sketch/dog/n02103406_4068-1.png"


@DATASET_REGISTRY.register("PACS")
def read_pacs(root: str, published_splits: bool = True) -> Dataset:
    """Seven classes as art paintings, cartoons, photos and sketches."""
    folder = dataset_folder(root, "pacs")
    records = [
        Record(path, label - 1, domain, portion)
        for domain in DOMAINS
        for portion, name in LISTS.items()
        for path, label in read_list(folder / "splits" / f"{domain}_{name}_kfold.txt", range(1, 8))
    ]
    kept = [record for record in records if record.path != BROKEN]
    return Dataset(
        folder / "images",
        CLASSES,
        DOMAINS,
        kept,
        is_benchmark=True,
        needs_target=True,
        published_splits=folder / "splits_ssdg" if published_splits else None,
        notes=[f"Passed over {BROKEN}, as the benchmark does."] if len(kept) < len(records) else [],
    )


DATASET_REGISTRY.alias("SSDGPACS", "PACS")
