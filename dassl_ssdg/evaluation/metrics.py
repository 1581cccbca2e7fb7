"""Scores from labels and class probabilities. Macro means are over the classes that the labels hold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

CALIBRATION_BINS = 15
Scores = dict[str, Any]


def confusion_scores(confusion: np.ndarray) -> Scores:
    """From counts with a row for each true class and a column for each predicted one."""
    if not confusion.any():
        return {"count": 0}
    precision, recall, f1 = (each[confusion.any(1)].mean() for each in _per_class(confusion))
    return {
        "count": int(confusion.sum()),
        "accuracy": 100 * float(confusion.trace() / confusion.sum()),
        "balanced_accuracy": float(recall),
        "macro_precision": float(precision),
        "macro_recall": float(recall),
        "macro_f1": float(f1),
    }


def brief_scores(labels: np.ndarray, probabilities: np.ndarray) -> Scores:
    return confusion_scores(_confusion(labels, probabilities))


def full_scores(labels: np.ndarray, probabilities: np.ndarray, classes: Sequence[str]) -> Scores:
    confusion = _confusion(labels, probabilities)
    per_class = {
        name: {"count": int(count), "precision": float(precision), "recall": float(recall), "f1": float(f1)}
        for name, count, precision, recall, f1 in zip(classes, confusion.sum(1), *_per_class(confusion))
        if count
    }
    more = {
        "auc": macro_auc(labels, probabilities),
        "calibration_error": calibration_error(labels, probabilities),
    }
    return confusion_scores(confusion) | more | {"per_class": per_class, "confusion": confusion.tolist()}


def macro_auc(labels: np.ndarray, probabilities: np.ndarray) -> float | None:
    """Each class against the rest; None if the labels hold a single class."""
    from sklearn import metrics

    present = np.unique(labels)
    if len(present) < 2:
        return None
    return 100 * float(metrics.roc_auc_score(labels[:, None] == present, probabilities[:, present]))


def calibration_error(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """The gap between confidence and accuracy, averaged over equal bins of confidence by their sizes."""
    confidence = probabilities.max(1).astype(np.float64).clip(0, 1)
    excess = confidence - (probabilities.argmax(1) == labels)
    gaps, _ = np.histogram(confidence, CALIBRATION_BINS, (0, 1), weights=excess)
    return 100 * float(np.abs(gaps).sum() / len(labels))


def _confusion(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    from sklearn import metrics

    classes = np.arange(probabilities.shape[1])
    return np.asarray(metrics.confusion_matrix(labels, probabilities.argmax(1), labels=classes))


def _per_class(confusion: np.ndarray) -> list[np.ndarray]:
    from sklearn import metrics

    truths, guesses = confusion.nonzero()
    scores = metrics.precision_recall_fscore_support(
        truths,
        guesses,
        labels=np.arange(len(confusion)),
        sample_weight=confusion[truths, guesses],
        zero_division=0,
    )
    return [100 * each for each in scores[:3]]
