"""A CSV file as spreadsheets save it: any usual separator, perhaps under a title, with empty rows."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from dassl_ssdg.data.readers.layout import read_text
from dassl_ssdg.data.readers.spelling import tidy
from dassl_ssdg.errors import InputError
from dassl_ssdg.options import fold

SEPARATORS = ",;\t|"
TITLE_ROWS = 50


class Sheet:
    """The header is the first, widest row that has the column `key`."""

    def __init__(self, path: Path, key: str) -> None:
        self.path = path
        text = read_text(path)
        found = []
        for separator in SEPARATORS:
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):  # the wrong separator, or no table at all
                for row in islice(reader, TITLE_ROWS):
                    if fold(key) in (fold(tidy(cell)) for cell in row):
                        found.append((separator, reader.line_num, list(map(tidy, row))))
        if not found:
            first = text.lstrip()[:200].partition("\n")[0]
            raise InputError(f"{path} has no column '{key}'. Its first row is: {first}")
        # A lone `path` above the table is a title, so the widest reading wins.
        self._separator, self._start, self.header = max(found, key=lambda each: sum(map(bool, each[2])))
        self._text = text
        self._places: dict[str, int] = {}
        for place, name in enumerate(self.header):
            if name and self._places.setdefault(fold(name), place) != place:
                raise InputError(f"{path} has two columns named '{name}'. Rename one.")

    def place(self, name: str) -> int | None:
        return self._places.get(fold(name))

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not empty, with its line number and a cell for each column."""
        lines, width, line = io.StringIO(self._text), len(self.header), self._start + 1
        # Strict, or else a quote that is left open would silently swallow every later row.
        reader = csv.reader(
            islice(lines, self._start, None), delimiter=self._separator, skipinitialspace=True, strict=True
        )
        try:
            for row in reader:
                cells = [cell.strip() if cell.isascii() else tidy(cell) for cell in row]
                if any(cells[width:]):
                    raise csv.Error(f"the row does not fit the {width} columns")
                if any(cells) and cells != self.header:  # files joined end to end repeat their header
                    yield line, cells[:width] + [""] * (width - len(cells))
                line = self._start + reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{self.path}, line {line}: {error}. A cell that holds the separator needs a pair of quotes."
            ) from error
