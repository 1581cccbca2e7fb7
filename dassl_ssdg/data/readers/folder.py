"""The user's own images, sorted into folders."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from dassl_ssdg.data.images import scan_folder
from dassl_ssdg.data.readers.spelling import loose, refuse_lookalikes, tidy
from dassl_ssdg.data.records import NO_LABEL, ONLY_DOMAIN, PORTIONS, Dataset, Portion, Record
from dassl_ssdg.errors import InputError
from dassl_ssdg.options import fold
from dassl_ssdg.registry import DATASET_REGISTRY

UNLABELED = ("unlabeled", "unlabelled")
Layout = Literal["auto", "domains", "classes"]


@DATASET_REGISTRY.register("folder")
def read_folder(root: str, layout: Layout = "auto", exact_names: bool = False) -> Dataset:
    """Your own images: --root holds <domain>/<class>/..., or <class>/... for a single domain."""
    if not root or not Path(root).is_dir():
        raise InputError(f"There is no folder {root}. Pass --root with the folder of your images.")
    images, passed_over = scan_folder(Path(root))
    if not images:
        raise InputError(f"{root} holds no images.")
    paths = [image.relative_to(root).as_posix() for image in images]
    portions, trails = _without_portions([tuple(map(tidy, path.split("/")[:-1])) for path in paths])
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
    if not exact_names:
        refuse_lookalikes("class folders", labels)
        refuse_lookalikes("domain folders", domains)
    numbers = {name: number for number, name in enumerate(sorted(labels))}
    records = [
        Record(path, numbers.get(_label(trail), NO_LABEL), trail[0], portion)
        for path, trail, portion in zip(paths, trails, portions)
    ]
    kinds = Counter(path.suffix.lower() or path.name for path in passed_over)
    listed = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common(6))
    notes = (
        [f"Passed over {len(passed_over)} hidden files or files that are no images: {listed}."]
        if kinds
        else []
    )
    if any(trail[2:] for trail in trails if _label(trail)):
        notes.append("Folders inside a class are not groups. To keep a patient on one side, use a manifest.")
    return Dataset(Path(root), list(numbers), sorted(domains), records, notes=notes)


def _label(trail: Sequence[str]) -> str:
    return trail[1] if trail[1:] and fold(trail[1]) not in UNLABELED else ""


def _without_portions(trails: list[tuple[str, ...]]) -> tuple[list[Portion], list[tuple[str, ...]]]:
    """Takes out folders named train, val and test, if the first or second level holds no others."""
    for level in (0, 1):
        names = {trail[level].lower() for trail in trails if trail[level:]} - set(UNLABELED)
        if names <= PORTIONS.keys() and "train" in map(PORTIONS.get, names):
            found = [PORTIONS.get(trail[level].lower()) if trail[level:] else None for trail in trails]
            rest = [
                trail[:level] + trail[level + 1 :] if each else trail for trail, each in zip(trails, found)
            ]
            return [each or "train" for each in found], rest
    return ["train"] * len(trails), trails


def _guess_layout(root: str, trails: set[tuple[str, ...]]) -> Layout:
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
