"""A table as spreadsheets save it: a workbook, or text with any usual separator, perhaps under a title."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.files import read_text
from dassl_ssdg.core.options import fold
from dassl_ssdg.data.readers.spelling import tidy

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
SHEET_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)
SEPARATORS = ",;\t|"
TITLE_ROWS = 50
MAX_BYTES = 10**9
Rows = Iterator[tuple[int, list[str]]]  # each with its line number
Reading = Callable[[int], Rows]  # from the number of lines to pass over


class Sheet:
    """The header is the first, widest row that has the column `key`."""

    def __init__(self, path: Path, key: str) -> None:
        if path.suffix.lower() in (".xls", ".ods", ".numbers"):
            raise InputError(f"{path} is of a format that is not read. Save it as .xlsx or as CSV.")
        self.path, is_workbook = path, path.suffix.lower() in WORKBOOK_SUFFIXES
        readings = _worksheets(path) if is_workbook else _separations(path)
        found = []
        for name, reading in readings.items():
            with suppress(InputError):  # the wrong separator, or no table at all
                for line, row in islice(reading(0), TITLE_ROWS):
                    if fold(key) in (fold(tidy(cell)) for cell in row):
                        found.append((name, line + "".join(row).count("\n"), list(map(tidy, row))))
        if not found:
            first = next((row for _, row in next(iter(readings.values()))(0) if any(row)), [])
            raise InputError(f"{path} has no column '{key}'. Its first row is: {','.join(first)[:200]}")
        if is_workbook and len(names := list(dict.fromkeys(name for name, _, _ in found))) > 1:
            raise InputError(f"{path} has a column '{key}' on the worksheets {names}. Keep one of them.")
        # A lone `path` above the table is a title, so the widest reading wins.
        name, start, self.header = max(found, key=lambda each: sum(map(bool, each[2])))
        self._rows = partial(readings[name], start)
        self._places: dict[str, int] = {}
        for place, name in enumerate(self.header):
            if name and self._places.setdefault(fold(name), place) != place:
                raise InputError(f"{path} has two columns named '{name}'. Rename one.")

    def place(self, name: str) -> int | None:
        return self._places.get(fold(name))

    def __iter__(self) -> Rows:
        """Each row that is not empty, with its line number and a cell for each column."""
        width = len(self.header)
        for line, row in self._rows():
            cells = [cell.strip() if cell.isascii() else tidy(cell) for cell in row]
            if any(cells[width:]):
                raise _misquoted(self.path, line, f"the row does not fit the {width} columns")
            if any(cells) and cells != self.header:  # files joined end to end repeat their header
                yield line, cells[:width] + [""] * (width - len(cells))


def _separations(path: Path) -> dict[str, Reading]:
    text = read_text(path, MAX_BYTES)

    def rows(separator: str, start: int) -> Rows:
        lines, line = islice(io.StringIO(text), start, None), start + 1
        # Below the header it is strict, or a quote that is left open would silently swallow every later row.
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=start > 0)
        try:
            for row in reader:
                yield line, row
                line = start + reader.line_num + 1
        except csv.Error as error:
            raise _misquoted(path, line, error) from error

    return {separator: partial(rows, separator) for separator in SEPARATORS}


def _worksheets(path: Path) -> dict[str, Reading]:
    import pandas

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to over {MAX_BYTES:,} bytes")
        tables = pandas.read_excel(path, None, header=None, dtype=str, na_filter=False, engine="openpyxl")
    except Exception as error:  # zipfile, the XML parser and openpyxl each raise their own kinds
        raise InputError(f"Cannot read the workbook {path}: {error}. Save it again, or as CSV.") from error

    def rows(name: str, start: int) -> Rows:
        cells = tables[name].fillna("#N/A").to_numpy().tolist()  # only a formula's error has no text
        # A header's own line breaks are no rows here.
        flat = ([cell.replace("\n", " ") for cell in row] for row in cells[start:])
        return enumerate(flat, start + 1)

    return {name: partial(rows, name) for name in tables}


def _misquoted(path: Path, line: int, fault: object) -> InputError:
    return InputError(
        f"{path}, line {line}: {fault}. A cell that holds the separator needs a pair of quotes."
    )
