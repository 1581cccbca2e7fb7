"""A CSV file as spreadsheets save it: any usual separator, perhaps under a title, with empty rows."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from dassl_ssdg.data.readers.layout import read_text
from dassl_ssdg.data.readers.spelling import tidy
from dassl_ssdg.errors import InputError
from dassl_ssdg.options import fold

SEPARATORS = ",;\t|"
TITLE_ROWS = 50


class Sheet:
    """The header is the first row that has the column `key`. Names ignore case and spaces."""

    def __init__(self, path: Path, key: str) -> None:
        self.path = path
        text = read_text(path)
        found = []
        for separator in SEPARATORS:
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            for cells in islice(self._cells(reader), TITLE_ROWS):
                if fold(key) in map(fold, cells):
                    found.append((reader, cells))
                    break
        if not found:
            first = text.lstrip()[:200].partition("\n")[0]
            raise InputError(f"{path} has no column '{key}'. Its first row is: {first}")
        # A lone `path` above the table is a title, so the widest reading wins.
        self._reader, self.header = max(found, key=lambda each: len(each[1]))
        self._places: dict[str, int] = {}
        for place, name in enumerate(self.header):
            if name and self._places.setdefault(fold(name), place) != place:
                raise InputError(f"{path} has two columns named '{name}'. Rename one.")

    def place(self, name: str) -> int | None:
        return self._places.get(fold(name))

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not empty, with its line number and a cell for each column."""
        width = len(self.header)
        for cells in self._cells(self._reader):
            if not any(cells) or cells == self.header:  # files joined end to end repeat their header
                continue
            if any(cells[width:]) or any("\n" in cell for cell in cells[:1]):
                raise InputError(
                    f"{self.path}, line {self._reader.line_num}: the row does not fit the {width} columns. "
                    "Put quotes around a cell that holds the separator."
                )
            yield self._reader.line_num, cells[:width] + [""] * (width - len(cells))

    def _cells(self, reader: Iterator[list[str]]) -> Iterator[list[str]]:
        try:
            for row in reader:
                yield [cell.strip() if cell.isascii() else tidy(cell) for cell in row]
        except csv.Error as error:
            raise InputError(f"{self.path} is not a CSV file: {error}. Is a quote left open?") from error
