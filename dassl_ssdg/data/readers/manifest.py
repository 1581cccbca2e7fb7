"""The user's own images, listed in a sheet."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dassl_ssdg.core.errors import InputError, suggest
from dassl_ssdg.core.registry import DATASET_REGISTRY
from dassl_ssdg.data.readers.finding import ImageFinder
from dassl_ssdg.data.readers.grouping import check_found_column, join_groups, names_groups
from dassl_ssdg.data.readers.sheet import Sheet
from dassl_ssdg.data.readers.spelling import blank_names, is_placeholder, loose, refuse_lookalikes
from dassl_ssdg.data.records import NO_LABEL, ONLY_DOMAIN, PORTIONS, Dataset, Portion, Record

ROLES = ("path", "label", "domain", "group", "split")
ONE_HOT = {"1": True, "true": True, "x": True, "0": False, "false": False, "": False}


@DATASET_REGISTRY.register("manifest")
def read_manifest(
    root: str,
    path_column: str = "path",
    label_column: str = "label",
    domain_column: str = "domain",
    group_column: str = "group",
    split_column: str = "split",
    one_hot_columns: tuple[str, ...] = (),
    image_dir: str = "",
    missing: tuple[str, ...] = (),
    find_groups: bool = True,
    exact_names: bool = False,
) -> Dataset:
    """Your own images: --root is a CSV or .xlsx file with a row for each. An empty label means unlabelled."""
    if not Path(root).is_file():
        raise InputError(f"There is no file {root}. Pass --root with the manifest's CSV or .xlsx file.")
    finder = ImageFinder(Path(root).parent / Path(image_dir).expanduser())
    if not finder.folder.is_dir():
        raise InputError(f"There is no folder {finder.folder}. DATASET.IMAGE_DIR is relative to the sheet.")
    table = Table(root, (path_column, label_column, domain_column, group_column, split_column))
    labels, notes = _labels(table, label_column, one_hot_columns)
    labels, blanks = _names(table, "label", labels, missing, exact_names)
    notes += [f"'{name}' is read as no label." for name in blanks]
    domains, _ = _names(table, "domain", table.column("domain", ONLY_DOMAIN), missing, exact_names)
    groups, group_notes = _groups(table, missing, find_groups and group_column not in ("", "none"))

    classes = sorted(set(labels) - {""})
    numbers = {name: number for number, name in enumerate(classes)}
    details = [
        (name, place) for place, name in enumerate(table.header) if name and place != table.roles["path"]
    ]
    records: dict[str, tuple[int, Record]] = {}
    columns = table.lines, table.rows, table.column("path"), labels, domains, groups, table.column("split")
    for line, cells, path, label, domain, group, split in zip(*columns):
        if "\n" in path + label + domain:
            raise table.error(line, "a cell runs over several lines. Is a quote left open?")
        if not path or "\0" in path or (path.isascii() and len(path) < 12 and is_placeholder(path)):
            raise table.error(line, "the path is empty or not valid.")
        if not domain:
            raise table.error(line, "the domain is empty. Fill it in, or set DATASET.DOMAIN_COLUMN none.")
        metadata = {name: cells[place] for name, place in details}
        record = Record(
            finder.find(path),
            numbers.get(label, NO_LABEL),
            domain,
            _portion(table, line, split),
            group,
            metadata,
        )
        earlier, first = records.setdefault(record.path, (line, record))
        if (first.label, first.domain, first.portion, first.group) != (
            record.label,
            domain,
            record.portion,
            group,
        ):
            raise InputError(f"{root}: lines {earlier} and {line} list {path} in different ways. Keep one.")
    notes += group_notes + finder.notes
    listed = [record for _, record in records.values()]
    return Dataset(finder.folder, classes, sorted(set(domains)) or [ONLY_DOMAIN], listed, notes=notes)


def listed_images(manifest: Path, path_column: str, image_dir: str = "") -> Iterator[tuple[str, Path]]:
    """Each path as the manifest gives it, and the file that it means."""
    sheet, finder = Sheet(manifest, path_column), ImageFinder(manifest.parent / Path(image_dir).expanduser())
    place = sheet.place(path_column) or 0
    for _, cells in sheet:
        yield cells[place], finder.folder / finder.find(cells[place])


class Table:
    """A sheet's rows, with the column of each role. One under its usual name may be absent."""

    def __init__(self, root: str, names: Sequence[str]) -> None:
        self.sheet = Sheet(Path(root), names[0])
        self.header, numbered = self.sheet.header, list(self.sheet)
        self.lines, self.rows = [line for line, _ in numbered], [cells for _, cells in numbered]
        self.roles = {role: self.sheet.place(name) for role, name in zip(ROLES, names)}
        for role, name in zip(ROLES, names):
            if self.roles[role] is None and name not in (role, "", "none"):
                raise self.lacks(name, f"Set DATASET.{role.upper()}_COLUMN.")
        self.other_places = [
            at for at, name in enumerate(self.header) if name and at not in self.roles.values()
        ]

    def column(self, role: str, default: str = "") -> list[str]:
        place = self.roles[role]
        return [default] * len(self.rows) if place is None else self.cells(place)

    def cells(self, place: int) -> list[str]:
        return [cells[place] for cells in self.rows]

    def error(self, line: int, fault: str) -> InputError:
        return InputError(f"{self.sheet.path}, line {line}: {fault}")

    def lacks(self, name: str, remedy: str) -> InputError:
        known = suggest(name, filter(None, self.header))
        return InputError(f"{self.sheet.path} has no column '{name}'. {remedy} {known}")


def _labels(table: Table, label_column: str, one_hot_columns: Sequence[str]) -> tuple[list[str], list[str]]:
    """With no column of labels, the columns of no other role are taken as one-hot if all of them can be."""
    if table.roles["label"] is not None and not one_hot_columns:
        return table.column("label"), []
    places = []
    for name in one_hot_columns:
        if (place := table.sheet.place(name)) is None:
            raise table.lacks(name, "Set DATASET.ONE_HOT_COLUMNS.")
        places.append(place)
    if not places:
        places = [place for place in table.other_places if not names_groups(table.header[place])]
        if len(places) < 2 or any(
            loose(cell) not in ONE_HOT for at in places for cell in set(table.cells(at))
        ):
            raise table.lacks(label_column, "Set DATASET.LABEL_COLUMN, or DATASET.ONE_HOT_COLUMNS.")
    labels = []
    for line, cells in zip(table.lines, table.rows):
        marks = [ONE_HOT.get(loose(cells[place])) for place in places]
        if any(cells[place] for place in places) and (None in marks or marks.count(True) != 1):
            raise table.error(
                line, "a row must have 1 for one class, or only empty cells if it has no label."
            )
        labels.append(table.header[places[marks.index(True)]] if any(marks) else "")
    return labels, [f"The labels are the one-hot columns {', '.join(table.header[at] for at in places)}."]


def _names(
    table: Table, kind: str, cells: list[str], missing: Sequence[str], exact: bool
) -> tuple[list[str], list[str]]:
    """The cells with their placeholders emptied, and those placeholders."""
    lines = dict(zip(reversed(cells), reversed(table.lines)))
    places = {name: f"line {lines[name]}" for name in dict.fromkeys(cells) if name}
    blanks = blank_names(kind, places, missing, exact)
    if not exact:
        refuse_lookalikes(f"{kind}s", {name: place for name, place in places.items() if name not in blanks})
    return ["" if cell in blanks else cell for cell in cells], sorted(blanks)


def _groups(table: Table, missing: Sequence[str], finding: bool) -> tuple[list[str], list[str]]:
    found = [place for place in table.other_places if finding and names_groups(table.header[place])]
    columns = {
        table.header[place]: ["" if cell in missing else cell for cell in table.cells(place)]
        for place in [table.roles["group"], *found]
        if place is not None
    }
    for place in found:
        check_found_column(table.header[place], columns[table.header[place]])
    for line, *cells in zip(table.lines, *columns.values()):
        if "\n" in "".join(cells):
            raise table.error(line, "a cell runs over several lines. Is a quote left open?")
    groups = join_groups(columns, len(table.rows))
    if not columns:
        return groups, [
            "There is no group column. If images share a patient, name it as DATASET.GROUP_COLUMN."
        ]
    notes = [f"Images of one {' or '.join(columns)} stay on one side of a split."] if found else []
    if alone := groups.count(""):
        notes.append(f"{alone:,} images have no {' or '.join(columns)}, so each is a group of its own.")
    return groups, notes


def _portion(table: Table, line: int, split: str) -> Portion:
    if split and split.lower() not in PORTIONS and not is_placeholder(split):
        raise table.error(line, f"the split '{split}' is none of train, val and test.")
    return PORTIONS.get(split.lower(), "train")
