"""HAM10000 (Tschandl et al., 2018), as its authors publish it."""

from dataclasses import replace

from dassl_ssdg.core.registry import DATASET_REGISTRY
from dassl_ssdg.data.readers.layout import dataset_folder
from dassl_ssdg.data.readers.manifest import read_manifest
from dassl_ssdg.data.records import Dataset

COLUMNS = {
    "PATH_COLUMN": "image_id",
    "LABEL_COLUMN": "dx",
    "DOMAIN_COLUMN": "dataset",
    "GROUP_COLUMN": "lesion_id",
}


@DATASET_REGISTRY.register("HAM10000")
def read_ham10000(root: str) -> Dataset:
    """Dermoscopy in seven diagnoses from four clinics, grouped by lesion."""
    sheet = dataset_folder(root, "ham10000") / "HAM10000_metadata.csv"
    if sheet.with_suffix("").is_file():  # its name on Harvard Dataverse
        sheet = sheet.with_suffix("")
    path, label, domain, group = COLUMNS.values()
    dataset = read_manifest(str(sheet), path, label, domain, group)
    return replace(dataset, is_benchmark=True)
