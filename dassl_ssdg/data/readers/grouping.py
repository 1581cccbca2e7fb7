"""Which rows of a sheet belong to one patient or lesion, and so to one side of a split."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.options import fold
from dassl_ssdg.data.readers.spelling import is_placeholder, loose

GROUP_NAME = re.compile(r"(patient|lesion|subject|participant|case)(u?id|no\.?|nr\.?|num|number|code|#)?")
MAX_SHARE = 0.25  # of the rows; no patient has more, but a kind of lesion does
MIN_ROWS = 20  # in a shorter sheet one may


def names_groups(column: str) -> bool:
    return bool(GROUP_NAME.fullmatch(fold(column)))


def check_found_column(name: str, cells: Sequence[str]) -> None:
    counts = Counter(cell for cell in cells if cell and not is_placeholder(cell))
    for value, count in counts.most_common(1):
        if len(cells) >= MIN_ROWS and count > MAX_SHARE * len(cells):
            raise InputError(
                f"The column '{name}' is named like a group, but '{value}' fills {count:,} of its "
                f"{len(cells):,} rows. Set DATASET.GROUP_COLUMN '{name}' if it is one, "
                "or else DATASET.FIND_GROUPS off."
            )


def join_groups(columns: Mapping[str, Sequence[str]], count: int) -> list[str]:
    """A name for each row, equal for rows that any column connects; empty if no column has a value."""
    parents: dict[str, str] = {}

    def root(name: str) -> str:
        while parents.setdefault(name, name) != name:
            parents[name] = name = parents[parents[name]]
        return name

    # Two spellings of one group must not end up on two sides, and joining two groups does no harm.
    prefixes = ["", *(f"{name} " for name in list(columns)[1:])]
    rows = [
        [prefix + loose(cell) for prefix, cell in zip(prefixes, cells) if cell and not is_placeholder(cell)]
        for cells in zip(*columns.values())
    ]
    for names in rows:
        for name in names[1:]:
            first, second = sorted((root(names[0]), root(name)))
            parents[second] = first
    return [root(names[0]) if names else "" for names in rows] or [""] * count
