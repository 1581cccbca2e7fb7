from pathlib import Path

from dassl_ssdg.extend import DATASET_REGISTRY, NO_LABEL, Dataset, Record


@DATASET_REGISTRY.register("named_files")
def read_named_files(root: str):
    """Files named <domain>_<patient>_<class>.png, with no class if it is unknown."""
    fields = {path.name: path.stem.split("_") for path in sorted(Path(root).glob("*.png"))}
    classes = sorted({label for _, _, label in fields.values() if label})
    records = [
        Record(name, classes.index(label) if label else NO_LABEL, domain, group=patient)
        for name, (domain, patient, label) in fields.items()
    ]
    return Dataset(Path(root), classes, sorted({record.domain for record in records}), records)
