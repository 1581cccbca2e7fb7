"""HAM10000 (Tschandl et al., 2018), as its authors publish it."""

from dataclasses import replace

from dassl_ssdg.core.registry import DATASET_REGISTRY
from dassl_ssdg.data.readers.layout import dataset_folder
from dassl_ssdg.data.readers.manifest import read_manifest
from dassl_ssdg.data.records import Dataset


@DATASET_REGISTRY.register("HAM10000")
def read_ham10000(root: str) -> Dataset:
    """Dermoscopy in seven diagnoses from four clinics, grouped by lesion."""
    sheet = dataset_folder(root, "ham10000") / "HAM10000_metadata.csv"
    if sheet.with_suffix("").is_file():  # its name on Harvard Dataverse
        sheet = sheet.with_suffix("")
    dataset = read_manifest(str(sheet), "image_id", "dx", "dataset", "lesion_id")
    return replace(dataset, is_benchmark=True)
