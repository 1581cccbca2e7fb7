"""95% percentile intervals, by a bootstrap that draws whole groups, since a patient's images are alike.

A resample is the number of times that each group was drawn. So every count is a product with a sparse matrix.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from dassl_ssdg.evaluation.metrics import Scores

LEVEL = 95
SEED = 0
MAX_CLASSES = 100  # past it, only accuracy and balanced accuracy have intervals
MAX_DRAWS_AT_ONCE = 5 * 10**6


def bootstrap_intervals(
    labels: np.ndarray,
    probabilities: np.ndarray,
    groups: Sequence[str],
    classes: Sequence[str],
    thresholds: Sequence[float | None],
    resamples: int,
) -> Scores:
    """A resample does not count for a score that it leaves undefined, as of a class that it lacks."""
    names, members = np.unique(groups, return_inverse=True)
    random, size = np.random.default_rng(SEED), max(1, MAX_DRAWS_AT_ONCE // max(len(labels), len(classes)))
    values: dict[tuple[str, ...], list[np.ndarray]] = defaultdict(list)
    guesses = probabilities.argmax(1)
    for start in range(0, resamples, size):
        drawn = random.integers(0, len(names), (min(size, resamples - start), len(names)))
        times = np.stack([np.bincount(row, minlength=len(names)) for row in drawn], 1).astype(np.float32)
        with np.errstate(invalid="ignore", divide="ignore"):
            for path, each in Resamples(times, members).scores(
                labels, guesses, probabilities, classes, thresholds
            ):
                values[path].append(each)
    intervals: Scores = {"resamples": resamples, "groups": len(names)}
    for (*branches, name), parts in values.items():
        if len(defined := (each := np.concatenate(parts))[np.isfinite(each)]):
            home = intervals
            for branch in branches:
                home = home.setdefault(branch, {})
            bounds = np.percentile(100 * defined, [(100 - LEVEL) / 2, (100 + LEVEL) / 2])
            home[name] = dict(zip(("low", "high"), bounds.tolist()))
    return intervals


class Resamples:
    """`times` is `[G, R]`, and `members` holds each image's group."""

    def __init__(self, times: np.ndarray, members: np.ndarray) -> None:
        self.times, self.members = times, members

    def count(self, is_counted: np.ndarray, bins: np.ndarray, size: int) -> np.ndarray:
        """`[size, R]`: the counted images in each bin. `bins` has an entry for each counted image."""
        groups = self.members[is_counted]
        matrix = sparse.csr_array((np.ones(len(groups), np.float32), (bins, groups)), (size, len(self.times)))
        return np.asarray(matrix @ self.times, np.float64)

    def share(self, is_counted: np.ndarray, among: np.ndarray) -> np.ndarray:
        no, yes = self.count(among, is_counted[among].astype(int), 2)
        return np.asarray(yes / (no + yes))

    def auc(self, is_positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Each negative loses to the positives above it, and half to those that equal it."""
        levels, ranks = np.unique(scores[is_positive], return_inverse=True)
        size = len(levels) + 1
        at_or_above = self.count(is_positive, ranks, size)[::-1].cumsum(0)[::-1]
        left, right = (
            self.count(~is_positive, levels.searchsorted(scores[~is_positive], side), size)
            for side in ("left", "right")
        )
        return np.asarray(((left + right) * at_or_above).sum(0) / (2 * left.sum(0) * at_or_above[0]))

    def scores(
        self,
        labels: np.ndarray,
        guesses: np.ndarray,
        probabilities: np.ndarray,
        classes: Sequence[str],
        thresholds: Sequence[float | None],
    ) -> Iterator[tuple[tuple[str, ...], np.ndarray]]:
        """Each score's place in a result, with its value in each resample."""
        everyone, is_right = np.ones(len(labels), bool), labels == guesses
        truths, hits = (self.count(each, labels[each], len(classes)) for each in (everyone, is_right))
        yield ("accuracy",), hits.sum(0) / truths.sum(0)
        yield ("balanced_accuracy",), _mean_of_defined(hits / truths)
        if len(classes) > MAX_CLASSES:
            return
        areas = []
        for label in np.unique(labels):
            is_positive, column, home = (
                labels == label,
                probabilities[:, label],
                ("per_class", classes[label]),
            )
            areas.append(self.auc(is_positive, column))
            yield (*home, "sensitivity"), hits[label] / truths[label]
            yield (*home, "specificity"), self.share(guesses != label, ~is_positive)
            yield (*home, "auc"), areas[-1]
            if thresholds and (limit := thresholds[label]) is not None:
                yield (*home, "sensitivity_at_threshold"), self.share(column > limit, is_positive)
                yield (*home, "specificity_at_threshold"), self.share(column <= limit, ~is_positive)
        yield ("auc",), _mean_of_defined(np.stack(areas))


def _mean_of_defined(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.nansum(values, 0) / np.isfinite(values).sum(0))
