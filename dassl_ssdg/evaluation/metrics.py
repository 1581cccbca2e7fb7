"""Scores from labels and class probabilities. Macro means are over the classes that the labels hold.

Nothing here grows with the square of the classes but the confusion matrix, which is left out past a limit.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

CALIBRATION_BINS = 15
MAX_CONFUSION_CLASSES = 500
Scores = dict[str, Any]


def class_counts(labels: np.ndarray, guesses: np.ndarray, num_classes: int) -> np.ndarray:
    """`[3, C]`: how often each class is the label, the guess, and both."""
    return np.stack(
        [np.bincount(each, minlength=num_classes) for each in (labels, guesses, labels[labels == guesses])]
    )


def count_scores(counts: np.ndarray) -> Scores:
    """From `class_counts`."""
    truths, _, hits = counts
    if not truths.any():
        return {"count": 0}
    precision, recall, f1 = (each[truths > 0].mean() for each in _per_class(counts))
    return {
        "count": int(truths.sum()),
        "accuracy": 100 * float(hits.sum() / truths.sum()),
        "balanced_accuracy": float(recall),
        "macro_precision": float(precision),
        "macro_recall": float(recall),
        "macro_f1": float(f1),
    }


def brief_scores(labels: np.ndarray, guesses: np.ndarray) -> Scores:
    return count_scores(class_counts(labels, guesses, max(labels.max(), guesses.max()) + 1))


def full_scores(
    labels: np.ndarray,
    probabilities: np.ndarray,
    classes: Sequence[str],
    thresholds: Sequence[float | None] = (),
) -> Scores:
    """A class is scored against the rest, so it has no specificity and no AUC if the labels hold no other."""
    guesses, size = probabilities.argmax(1), len(classes)
    counts = class_counts(labels, guesses, size)
    (truths, guessed, hits), (precision, recall, f1) = counts, _per_class(counts)
    per_class: dict[str, Scores] = {}
    for label in truths.nonzero()[0]:
        is_positive, column, others = (
            labels == label,
            np.array(probabilities[:, label]),
            len(labels) - truths[label],
        )
        scores = {
            "precision": precision[label],
            "recall": recall[label],
            "f1": f1[label],
            "sensitivity": recall[label],
        }
        if others:
            scores["specificity"] = 100 * (1 - (guessed[label] - hits[label]) / others)
            scores["auc"] = 100 * auc(is_positive, column)
        if thresholds and (limit := thresholds[label]) is not None:
            scores |= {
                "threshold": limit,
                "sensitivity_at_threshold": 100 * (column[is_positive] > limit).mean(),
            }
            if others:
                scores["specificity_at_threshold"] = 100 * (column[~is_positive] <= limit).mean()
        per_class[classes[label]] = {"count": int(truths[label])} | {
            name: float(each) for name, each in scores.items()
        }
    more: Scores = {
        "auc": fmean(each["auc"] for each in per_class.values()) if len(per_class) > 1 else None,
        "calibration_error": calibration_error(labels, probabilities),
        "per_class": per_class,
    }
    if size <= MAX_CONFUSION_CLASSES:
        more["confusion"] = np.bincount(labels * size + guesses, minlength=size**2).reshape(size, -1).tolist()
    return count_scores(counts) | more


def auc(is_positive: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a positive outscores a negative, with a tie as half."""
    positives, negatives = np.sort(scores[is_positive]), scores[~is_positive]
    outscored = sum(positives.searchsorted(negatives, side).mean() for side in ("left", "right")) / 2
    return float(1 - outscored / len(positives))


def calibration_error(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """The gap between confidence and accuracy, averaged over equal bins of confidence by their sizes."""
    confidence = probabilities.max(1).astype(np.float64).clip(0, 1)
    excess = confidence - (probabilities.argmax(1) == labels)
    gaps, _ = np.histogram(confidence, CALIBRATION_BINS, (0, 1), weights=excess)
    return 100 * float(np.abs(gaps).sum() / len(labels))


def _per_class(counts: np.ndarray) -> list[np.ndarray]:
    """Precision, recall and F1; 0 where they are undefined."""
    truths, guesses, hits = counts
    return [
        100 * hits / guesses.clip(1),
        100 * hits / truths.clip(1),
        200 * hits / (truths + guesses).clip(1),
    ]
