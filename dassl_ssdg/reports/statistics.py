"""Spread, paired differences and the correction for comparing many rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Summary:
    """`deviation` is the sample's, and None for a single value."""

    mean: float
    deviation: float | None
    count: int


@dataclass(frozen=True)
class Difference:
    """A mean of paired differences. One pair, or differences that are all equal, allow no test."""

    mean: float
    pairs: int
    low: float | None = None
    high: float | None = None
    p: float | None = None


def summarise(values: Sequence[float]) -> Summary | None:
    return Summary(fmean(values), stdev(values) if values[1:] else None, len(values)) if values else None


def paired_difference(differences: Sequence[float]) -> Difference | None:
    """Student's two-sided t-test and interval."""
    summary = summarise(differences)
    if summary is None:
        return None
    if summary.deviation is None or summary.deviation < 1e-9:
        return Difference(summary.mean, summary.count)
    from scipy.special import stdtr, stdtrit  # scipy.stats takes several times as long to import

    error, freedom = summary.deviation / summary.count**0.5, summary.count - 1
    margin = float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * error
    p = 2 * float(stdtr(freedom, -abs(summary.mean) / error))
    return Difference(summary.mean, summary.count, summary.mean - margin, summary.mean + margin, p)


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, floor = list(p_values), 0.0
    for rank, place in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[place] = floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[place]))
    return adjusted
