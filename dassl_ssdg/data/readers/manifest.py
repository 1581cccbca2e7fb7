"""The user's own images, listed in a CSV file."""

import posixpath
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from dassl_ssdg.data.readers.sheet import Sheet
from dassl_ssdg.data.readers.spelling import loose, refuse_lookalikes
from dassl_ssdg.data.records import NO_LABEL, ONLY_DOMAIN, PORTIONS, Dataset, Record
from dassl_ssdg.errors import InputError, suggest
from dassl_ssdg.registry import DATASET_REGISTRY

ROLES = ("path", "label", "domain", "group", "split")
MISSING_MARKS = {"na", "n/a", "nan", "null", "none", "#n/a", "?", "-"}


@DATASET_REGISTRY.register("manifest")
def read_manifest(
    root: str,
    path_column: str = "path",
    label_column: str = "label",
    domain_column: str = "domain",
    group_column: str = "group",
    split_column: str = "split",
    exact_names: bool = False,
) -> Dataset:
    """Your own images: --root is a CSV file with a row for each. An empty label means unlabelled."""
    if not Path(root).is_file():
        raise InputError(f"There is no file {root}. Pass --root with the manifest's CSV file.")
    sheet = Sheet(Path(root), path_column)
    places = _places(sheet, (path_column, label_column, domain_column, group_column, split_column))
    details = [(name, place) for place, name in enumerate(sheet.header) if name and place != places[0]]
    rows: dict[str, tuple[int, list[str], list[str]]] = {}
    lines: tuple[dict[str, str], dict[str, str]] = {}, {}
    for line, cells in sheet:
        path, *fields = ("" if place is None else cells[place] for place in places)
        label, domain, _, split = fields
        if "\n" in path + label + domain + fields[2]:
            raise InputError(f"{root}, line {line}: a cell runs over several lines. Is a quote left open?")
        if fault := _fault(path, domain if places[2] is not None else ONLY_DOMAIN, split):
            raise InputError(f"{root}, line {line}: {fault}")
        earlier, known, _ = rows.setdefault(image_path(path, Path(root).parent), (line, fields, cells))
        if known != fields:
            raise InputError(f"{root}: lines {earlier} and {line} list {path} in different ways. Keep one.")
        for first_lines, name in zip(lines, (label, domain)):
            if name and name not in first_lines:
                first_lines[name] = f"line {line}"
    if not exact_names:
        refuse_lookalikes("labels", lines[0])
        refuse_lookalikes("domains", lines[1])

    classes = sorted(lines[0])
    numbers = {name: number for number, name in enumerate(classes)}
    # Two spellings of one group must not end up on two sides, and joining two groups does no harm.
    records = [
        Record(
            path,
            numbers.get(label, NO_LABEL),
            domain or ONLY_DOMAIN,
            PORTIONS.get(split.lower(), "train"),
            group and loose(group),
            {name: cells[place] for name, place in details},
        )
        for path, (_, (label, domain, group, split), cells) in rows.items()
    ]
    notes = [
        f"'{name}' is read as a class. An unlabelled image has an empty label."
        for name in classes
        if name.lower() in MISSING_MARKS
    ]
    if places[3] is None:
        notes.append("There is no group column. If images share a patient, name it as DATASET.GROUP_COLUMN.")
    return Dataset(Path(root).parent, classes, sorted(lines[1]) or [ONLY_DOMAIN], records, notes=notes)


def listed_images(manifest: Path, path_column: str) -> Iterator[tuple[str, Path]]:
    """Each path as the manifest gives it, and the file that it means."""
    sheet = Sheet(manifest, path_column)
    place = sheet.place(path_column) or 0
    for _, cells in sheet:
        yield cells[place], manifest.parent / image_path(cells[place], manifest.parent)


def image_path(cell: str, folder: Path) -> str:
    path = posixpath.normpath(cell.replace("\\", "/"))
    # Cells have their accents composed, and a disk filled from a Mac may hold them apart.
    return path if path.isascii() or (folder / path).exists() else unicodedata.normalize("NFD", path)


def _places(sheet: Sheet, names: tuple[str, ...]) -> list[int | None]:
    """A column under its usual name may be absent, and `none` ignores one."""
    for role, name in zip(ROLES, names):
        if sheet.place(name) is None and (role == "label" or name not in (role, "", "none")):
            hint = suggest(name, filter(None, sheet.header))
            raise InputError(
                f"{sheet.path} has no column '{name}'. Set DATASET.{role.upper()}_COLUMN. {hint}"
            )
    return [sheet.place(name) for name in names]


def _fault(path: str, domain: str, split: str) -> str:
    if not path or "\0" in path:
        return "the path is empty or not valid."
    if not domain:
        return "the domain is empty. Fill it in, or set DATASET.DOMAIN_COLUMN none."
    if split and split.lower() not in PORTIONS:
        return f"the split '{split}' is none of train, val and test."
    return ""
