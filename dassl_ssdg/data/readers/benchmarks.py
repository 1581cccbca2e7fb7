"""Office-Home, VLCS, Digits-DG and miniDomainNet, in Dassl's layouts."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.registry import DATASET_REGISTRY
from dassl_ssdg.data.listing import scan_folder
from dassl_ssdg.data.readers.layout import dataset_folder, read_list
from dassl_ssdg.data.records import Dataset, Portion, Record

TRAIN_AND_VAL: dict[str, Portion] = {"train": "train", "val": "val"}
DATASET_REGISTRY.alias("SSDGOfficeHome", "OfficeHome")


@DATASET_REGISTRY.register("OfficeHome")
def read_office_home(root: str, published_splits: bool = True) -> Dataset:
    """65 everyday objects as art, clip art, product pictures and photos."""
    folder = dataset_folder(root, "office_home_dg")
    dataset = _read_tree(folder, ["art", "clipart", "product", "real_world"], TRAIN_AND_VAL)
    return replace(dataset, published_splits=folder / "splits_ssdg" if published_splits else None)


@DATASET_REGISTRY.register("VLCS")
def read_vlcs(root: str) -> Dataset:
    """Five classes in photos from four collections."""
    portions: dict[str, Portion] = {"train": "train", "crossval": "val", "test": "test"}
    dataset = _read_tree(dataset_folder(root, "VLCS"), ["CALTECH", "LABELME", "PASCAL", "SUN"], portions)
    return replace(dataset, target_portions=("test",))


@DATASET_REGISTRY.register("DigitsDG")
def read_digits(root: str) -> Dataset:
    """Digits from MNIST, MNIST-M, SVHN and SYN."""
    return _read_tree(dataset_folder(root, "digits_dg"), ["mnist", "mnist_m", "svhn", "syn"], TRAIN_AND_VAL)


@DATASET_REGISTRY.register("miniDomainNet")
def read_mini_domainnet(root: str) -> Dataset:
    """126 classes of DomainNet as clip art, paintings, photos and sketches."""
    folder, domains = dataset_folder(root, "domainnet"), ["clipart", "painting", "real", "sketch"]
    portions: tuple[Portion, ...] = ("train", "test")
    records = []
    names: dict[int, str] = {}
    for domain in domains:
        for portion in portions:
            listing = folder / "splits_mini" / f"{domain}_{portion}.txt"
            for path, label in read_list(listing, range(126)):
                if names.setdefault(label, Path(path).parent.name) != Path(path).parent.name:
                    raise InputError(
                        f"{listing} gives {path} the label {label}, which is {names[label]} elsewhere."
                    )
                records.append(Record(path, label, domain, portion))
    classes = [names.get(label, str(label)) for label in range(max(names, default=-1) + 1)]
    return Dataset(folder, classes, domains, records, is_benchmark=True, needs_target=True)


def _read_tree(folder: Path, domains: list[str], portions: Mapping[str, Portion]) -> Dataset:
    """`<domain>/<portion>/<class>/`. Classes are matched by name, so a missing one shifts no other."""
    found, passed_over = [], 0
    for domain in domains:
        for name, portion in portions.items():
            home = folder / domain / name
            if not home.is_dir():
                raise InputError(f"There is no folder {home}. datasets/README.md has the layout.")
            images, others = scan_folder(home)
            in_classes = [image for image in images if image.parent != home]
            passed_over += len(others) + len(images) - len(in_classes)
            found += [
                (image, image.relative_to(home).parts[0], domain.lower(), portion) for image in in_classes
            ]
    numbers = {name: number for number, name in enumerate(sorted({each[1] for each in found}))}
    records = [
        Record(image.relative_to(folder).as_posix(), numbers[name], domain, portion)
        for image, name, domain, portion in found
    ]
    notes = [f"Passed over {passed_over} files that are no images of a class."] if passed_over else []
    names = [domain.lower() for domain in domains]
    return Dataset(folder, list(numbers), names, records, is_benchmark=True, needs_target=True, notes=notes)
