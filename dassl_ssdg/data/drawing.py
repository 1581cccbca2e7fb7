"""Stratified draws of records: a label budget, or a held-out share.

Records are ranked by a hash of the seed and their name. No generator is involved, so a draw does not
depend on the order of the records, on other draws or on a library's version.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TypeVar

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.seeding import derive_seed
from dassl_ssdg.data.records import Record

Cell = tuple[str, int]  # a domain and a class
Key = TypeVar("Key", bound=Hashable)
_rank = lru_cache(2**16)(derive_seed)  # a study ranks the same names for each of its targets


@dataclass(frozen=True)
class Budget:
    """How many training images keep their label; all of them if nothing is set."""

    total: int | None = None
    per_class: int | None = None
    fraction: float | None = None
    cap: bool = False


def draw_labeled(
    records: Sequence[Record], budget: Budget, seed: int, domains: Sequence[str], classes: Sequence[str]
) -> list[Record]:
    """Meets the budget exactly or refuses it. A group is cut only if whole ones cannot meet it."""
    cells = _collect(records, _cell)
    sizes = {cell: len(cells[cell]) for cell in sorted(cells)}
    if budget.per_class:
        quotas = {(domain, label): budget.per_class for domain in domains for label in range(len(classes))}
    elif budget.total is not None:
        quotas = _spread_evenly(budget.total, sizes, seed) if budget.total else {}
    elif budget.fraction:
        quotas = _spread_by_size(round(budget.fraction * len(records)), sizes)
    else:
        return list(records)

    labeled = []
    for (domain, label), quota in quotas.items():
        available = cells.get((domain, label), [])
        if quota > len(available) and not budget.cap:
            raise InputError(
                f"The label budget needs {quota} images of class '{classes[label]}' in domain '{domain}', "
                f"which has {len(available)} to train on. Lower it, or set DATASET.CAP_LABELS on."
            )
        whole: list[Record] = []
        passed: list[Record] = []
        for group in _ranked_groups(available, seed, "labels"):
            (whole if len(whole) + len(group) <= quota else passed).extend(group)
        labeled += (whole + passed)[:quota]
    return labeled


def hold_out(records: Sequence[Record], share: float, seed: int, purpose: str) -> list[Record]:
    """About `share` of each class of each domain, in whole groups, and never all of one."""
    sizes = Counter(map(_cell, records))
    taken = Counter(dict.fromkeys(sizes, 0))
    held = []
    for group in _ranked_groups(records, seed, purpose):
        counts = Counter(map(_cell, group)) if len(group) > 1 else {_cell(group[0]): 1}  # a Counter is slow
        nearer = sum(
            abs(taken[cell] - share * sizes[cell]) - abs(taken[cell] + count - share * sizes[cell])
            for cell, count in counts.items()
        )
        if nearer > 0 and all(taken[cell] + count < sizes[cell] for cell, count in counts.items()):
            taken.update(counts)
            held += group
    return held


def _cell(record: Record) -> Cell:
    return record.domain, record.label


def _collect(records: Iterable[Record], key: Callable[[Record], Key]) -> dict[Key, list[Record]]:
    collected = defaultdict(list)
    for record in records:
        collected[key(record)].append(record)
    return collected


def _ranked_groups(records: Iterable[Record], seed: int, purpose: str) -> list[list[Record]]:
    groups = _collect(sorted(records, key=lambda each: each.path), lambda each: each.group or each.path)
    return [groups[name] for name in sorted(groups, key=partial(_rank, seed, purpose))]


def _cells_by_class(total: int, sizes: dict[Cell, int]) -> dict[int, list[Cell]]:
    by_class = defaultdict(list)
    for cell in sizes:
        by_class[cell[1]].append(cell)
    if total < len(by_class):
        raise InputError(
            f"A label budget of {total} cannot give each of {len(by_class)} classes one. Raise it."
        )
    return by_class


def _spread_evenly(total: int, sizes: dict[Cell, int], seed: int) -> dict[Cell, int]:
    """Equal parts for the classes, then for the domains that have each; remainders go to the emptiest."""
    by_class = _cells_by_class(total, sizes)
    quotas: dict[Cell, int] = {}
    domain_totals: Counter[str] = Counter()
    for rank, label in enumerate(sorted(by_class, key=lambda label: derive_seed(seed, "class", label))):
        class_total = total // len(by_class) + (rank < total % len(by_class))
        cells = sorted(by_class[label], key=lambda cell: domain_totals[cell[0]])
        for place, cell in enumerate(cells):
            quotas[cell] = class_total // len(cells) + (place < class_total % len(cells))
            domain_totals[cell[0]] += quotas[cell]
    return quotas


def _spread_by_size(total: int, sizes: dict[Cell, int]) -> dict[Cell, int]:
    """Parts in proportion to size, at least one for each class."""
    by_class = _cells_by_class(total, sizes)
    class_sizes = {label: sum(sizes[cell] for cell in cells) for label, cells in by_class.items()}
    quotas: dict[Cell, int] = {}
    for label, class_total in _apportion(total, class_sizes, least=1).items():
        quotas |= _apportion(class_total, {cell: sizes[cell] for cell in by_class[label]}, least=0)
    return quotas


def _apportion(total: int, sizes: dict[Key, int], least: int) -> dict[Key, int]:
    """The method of largest remainders, with a floor."""
    scale = total / sum(sizes.values())
    shares = {key: max(least, int(size * scale)) for key, size in sizes.items()}
    surplus = sum(shares.values()) - total
    step = -1 if surplus > 0 else 1

    def bid(place: int, key: Key) -> tuple[float, int, Key]:
        return step * (shares[key] - sizes[key] * scale), place, key

    bids = sorted(bid(*each) for each in enumerate(shares))
    while surplus:
        _, place, key = heapq.heappop(bids)
        if least <= shares[key] + step <= sizes[key]:
            shares[key], surplus = shares[key] + step, surplus + step
            heapq.heappush(bids, bid(place, key))
    return shares
