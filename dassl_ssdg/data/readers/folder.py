"""The user's own images, sorted into folders."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.options import fold
from dassl_ssdg.core.registry import DATASET_REGISTRY
from dassl_ssdg.data.listing import passed_over_notes, scan_folder
from dassl_ssdg.data.readers.spelling import blank_names, loose, refuse_lookalikes, tidy
from dassl_ssdg.data.records import NO_LABEL, ONLY_DOMAIN, PORTIONS, Dataset, Portion, Record

UNLABELED = ("unlabeled", "unlabelled")
WRAPPERS = ("images", "image", "imgs", "img", "data")
Trail = tuple[str, ...]  # the folders above an image
Layout = Literal["auto", "domains", "classes"]


@DATASET_REGISTRY.register("folder")
def read_folder(
    root: str, layout: Layout = "auto", missing: tuple[str, ...] = (), exact_names: bool = False
) -> Dataset:
    """Your own images: --root holds <domain>/<class>/..., or <class>/... for a single domain."""
    if not root or not Path(root).is_dir():
        raise InputError(f"There is no folder {root}. Pass --root with the folder of your images.")
    images, passed_over = scan_folder(Path(root))
    if not images:
        raise InputError(f"{root} holds no images.")
    paths = [image.relative_to(root).as_posix() for image in images]
    trails = [tuple(map(tidy, path.split("/")[:-1])) for path in paths]
    portions, trails = _without_portions(root, trails, exact_names)
    trails = _without_wrapper(trails)
    if (layout if layout != "auto" else _guess_layout(root, set(trails))) == "classes":
        trails = [(ONLY_DOMAIN, *trail) for trail in trails]
    domains: dict[str, str] = {}
    labels: dict[str, str] = {}
    for path, trail in zip(paths, trails):
        if not trail or fold(trail[0]) in UNLABELED:
            raise InputError(
                f"{Path(root, path)} is in no domain's folder. Move it into one, or out of {root}."
            )
        domains.setdefault(trail[0], path)
        if _label(trail):
            labels.setdefault(trail[1], path)
    for name in blank_names("class folder", labels, missing, exact_names):
        del labels[name]
    if not exact_names:
        if {"images", "masks"} <= set(map(loose, labels)):
            raise InputError(
                f"{root} has folders of images and of masks where classes would be. Move the masks."
            )
        refuse_lookalikes("class folders", labels)
        refuse_lookalikes("domain folders", domains)
    numbers = {name: number for number, name in enumerate(sorted(labels))}
    records = [
        Record(path, numbers.get(_label(trail), NO_LABEL), trail[0], portion)
        for path, trail, portion in zip(paths, trails, portions)
    ]
    notes = passed_over_notes(passed_over)
    if any(trail[2:] for trail in trails if _label(trail)):
        notes.append("Folders inside a class are not groups. To keep a patient on one side, use a manifest.")
    return Dataset(Path(root), list(numbers), sorted(domains), records, notes=notes)


def _label(trail: Sequence[str]) -> str:
    return trail[1] if trail[1:] and fold(trail[1]) not in UNLABELED else ""


def _without_portions(root: str, trails: list[Trail], exact: bool) -> tuple[list[Portion], list[Trail]]:
    """Takes out folders named train, val and test, if one of the first three levels holds no others."""
    for level in range(3):
        names = {trail[level] for trail in trails if trail[level:] and fold(trail[level]) not in UNLABELED}
        strays = sorted(name for name in names if name.lower() not in PORTIONS)
        portions = {PORTIONS[name.lower()] for name in names - set(strays)}
        if "train" in portions and not strays:
            found = [PORTIONS.get(trail[level].lower()) if trail[level:] else None for trail in trails]
            rest = [
                trail[:level] + trail[level + 1 :] if each else trail for trail, each in zip(trails, found)
            ]
            return [each or "train" for each in found], rest
        if portions - {"train"} and strays and not exact:  # a class may well be named train
            raise InputError(
                f"{root} has folders named {', '.join(sorted(names - set(strays)))} beside '{strays[0]}', so "
                "they are no split, and would be trained on. Move the other folders into train or out of "
                "the way. If all are domains or classes, set DATASET.EXACT_NAMES on."
            )
    return ["train"] * len(trails), trails


def _without_wrapper(trails: list[Trail]) -> list[Trail]:
    """Takes out a second level that has one name everywhere, as in <domain>/images/<class>."""
    names = {trail[1] for trail in trails if _label(trail)}
    if len(names) == 1 and (fold(min(names)) in WRAPPERS or len({trail[2:3] for trail in trails} - {()}) > 1):
        return [trail[:1] + trail[2:] if _label(trail) else trail for trail in trails]
    return trails


def _guess_layout(root: str, trails: set[Trail]) -> Layout:
    """Top folders are domains if their subfolders share names, as classes do."""
    trails = {trail for trail in trails if trail and fold(trail[0]) not in UNLABELED}
    tops = {trail[0] for trail in trails}
    pairs = {(trail[0], loose(trail[1])) for trail in trails if _label(trail)}
    if not pairs:
        return "classes"
    if (
        len({top for top, _ in pairs}) == 1 == len(tops)
        or max(Counter(name for _, name in pairs).values()) > 1
    ):
        return "domains"
    raise InputError(
        f"The folders in {root} share no subfolder's name, so they could be domains or classes. "
        "Set DATASET.LAYOUT to domains or to classes."
    )
