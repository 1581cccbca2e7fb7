"""What a study is, however it was asked for."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from dassl_ssdg.config import ConfigSources
from dassl_ssdg.core.errors import InputError

MAX_RUNS = 10_000
Settings = Mapping[str, Any]
Published = Mapping[tuple[str, ...], float]  # by any of a budget, a metric and a target, in any order


@dataclass(frozen=True)
class Row:
    """A named change to the study's config. One that is not `trained` only shows published numbers.

    A row that a grid of one key made has its `series` (the row that it came from) and its `value`.
    `by_target` holds further settings for single columns, as tuning finds them.
    """

    name: str
    layers: Sequence[Settings] = ()
    published: Published = field(default_factory=dict)
    trained: bool = True
    series: str = ""
    value: str = ""
    by_target: Mapping[str, Settings] = field(default_factory=dict)


@dataclass(frozen=True)
class Study:
    """With no `seeds`, the config's is used; with no `targets`, the config's or else each domain in turn."""

    name: str
    title: str
    sources: ConfigSources
    rows: Sequence[Row] = (Row(""),)
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    budgets: Sequence[str] = ()
    targets: Sequence[str] = ()
    seeds: Sequence[int] = ()
    metrics: Sequence[str] = ("accuracy",)
    reference: str = ""
    published_in: str = ""
    notes: Sequence[str] = ()
    shows_zero_shot: bool = True

    def expanded_rows(self) -> list[Row]:
        """Each row at each point of the grid."""
        check_size(len(self.rows) * math.prod(map(len, self.grid.values())))
        rows = []
        for row, values in itertools.product(self.rows, itertools.product(*self.grid.values())):
            point = dict(zip(self.grid, values))
            name = ", ".join(filter(None, [row.name, *(f"{key} {value}" for key, value in point.items())]))
            swept = {"series": row.name, "value": str(values[0])} if len(point) == 1 else {}
            rows.append(replace(row, name=" ".join(name.split()), layers=[*row.layers, point], **swept))
        if not any(row.name and row.trained for row in rows):
            raise InputError("The study has no row to run. Give it ROWS or a GRID with values.")
        listed = {"row name": [row.name for row in rows], "seed": self.seeds, "label budget": self.budgets}
        for kind, names in (listed | {"metric": self.metrics}).items():
            refuse_repeats(kind, names)
        return rows


def refuse_repeats(kind: str, names: Sequence[Any]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"The {kind} '{name}' appears {count} times. Keep one.")


def check_size(runs: int) -> None:
    if runs > MAX_RUNS:
        raise InputError(f"The study has {runs:,} runs or more, past the limit of {MAX_RUNS:,}. Split it.")


def budget_settings(budget: str) -> Settings:
    """Reads `10 per class`, `210 labels`, `5%` and `all`."""
    if not budget:
        return {}
    if budget.lower() == "all":
        return {"DATASET.NUM_LABELED": None}
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *(per class|labels|%)", budget.lower())
    if not found:
        raise InputError(f"The label budget '{budget}' must read like 10 per class, 210 labels, 5% or all.")
    if found[2] == "%":
        return {"DATASET.LABEL_FRACTION": float(f"{found[1]}e-2")}
    return {"DATASET.NUM_LABELED" if found[2] == "labels" else "DATASET.LABELS_PER_CLASS": found[1]}
