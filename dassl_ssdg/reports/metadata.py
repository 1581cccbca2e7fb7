"""Which images share a value of one of their sheet's columns, with numbers put into ranges."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence

from dassl_ssdg.data.readers.grouping import names_groups
from dassl_ssdg.data.records import Record

MAX_VALUES = 30  # a column with more is an id or free text
RANGES = 6
NUMBER = re.compile(r"[+-]?\d{1,15}([.,]\d+)?")
UNKNOWN = "(unknown)"


def subsets(records: Sequence[Record]) -> dict[str, dict[str, list[int]]]:
    """By column and then by value, the images' rows. Columns that tell nothing new are left out."""
    names = dict.fromkeys(["domain", *(name for record in records for name in record.metadata)])
    found, known = {}, [_partition([record.label for record in records]), _partition([0] * len(records))]
    for name in (name for name in names if not names_groups(name)):
        cells = [record.metadata.get(name, record.domain if name == "domain" else "") for record in records]
        labels, order = _in_ranges(cells) or ([cell or UNKNOWN for cell in cells], sorted({*cells, UNKNOWN}))
        if len(set(labels)) <= MAX_VALUES and (partition := _partition(labels)) not in known:
            known.append(partition)
            rows = defaultdict(list)
            for row, label in enumerate(labels):
                rows[label].append(row)
            found[name] = {label: rows[label] for label in order if label in rows}
    return found


def _partition(values: Sequence[object]) -> list[int]:
    numbers: dict[object, int] = {}
    return [numbers.setdefault(value, len(numbers)) for value in values]


def _in_ranges(cells: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """Each cell's range, and the ranges in order; None unless most values are numbers, and many."""
    distinct = set(cells)
    numbers = {cell: float(cell.replace(",", ".")) for cell in distinct if NUMBER.fullmatch(cell)}
    if len(set(numbers.values())) <= RANGES or 2 * len(numbers) < len(distinct):
        return None
    least = (max(numbers.values()) - min(numbers.values())) / RANGES
    unit = 10 ** math.floor(math.log10(least))
    width = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
    places = {cell: math.floor(round(number / width, 9)) for cell, number in numbers.items()}
    labels = {
        place: f"{place * width:g} to under {(place + 1) * width:g}" for place in sorted(places.values())
    }
    return [labels[places[cell]] if cell in places else UNKNOWN for cell in cells], [
        *labels.values(),
        UNKNOWN,
    ]
