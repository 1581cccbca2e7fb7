"""Fitting a `Calibration` to the validation set."""

import math
from collections.abc import Mapping

import numpy as np
import torch

from dassl_ssdg.evaluation.metrics import MAX_CONFUSION_CLASSES
from dassl_ssdg.evaluation.tables import MAX_VALUES_IN_MEMORY, scaled_table
from dassl_ssdg.modeling.calibration import Calibration, log_probabilities

MIN_IMAGES = 20  # fewer say too little about a temperature
TEMPERATURES = (0.05, 50.0)
BISECTIONS = 20


def fit_calibration(
    labels: np.ndarray, by_fusion: Mapping[str, np.ndarray], specificity: float, scales: bool
) -> Calibration:
    temperatures, thresholds = {}, {}
    for fusion, probabilities in by_fusion.items():
        if scales and len(labels) >= MIN_IMAGES:
            temperatures[fusion] = fit_temperature(labels, probabilities)
        if (count := probabilities.shape[1]) <= MAX_CONFUSION_CLASSES:
            shown = scaled_table(probabilities, temperatures.get(fusion, 1))
            thresholds[fusion] = [
                threshold(shown[labels != each, each], specificity) for each in range(count)
            ]
    return Calibration(temperatures, specificity, thresholds)


def fit_temperature(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """The one of least log-loss, which is convex in 1 / T.

    As in Platt scaling, 1 / (N + 2) of each target is spread over the classes. Otherwise a validation set
    with no mistake would ask for certainty.
    """
    rows = slice(None, None, math.ceil(probabilities.size / MAX_VALUES_IN_MEMORY))
    logits, truths = log_probabilities(torch.tensor(probabilities[rows])), torch.tensor(labels[rows])
    smoothing = 1 / (len(truths) + 2)
    wanted = (1 - smoothing) * logits.gather(1, truths[:, None]).mean() + smoothing * logits.mean()
    low, high = TEMPERATURES
    for _ in range(BISECTIONS):
        middle = math.sqrt(low * high)
        is_too_sure = ((logits / middle).softmax(1) * logits).sum(1).mean() > wanted
        low, high = (middle, high) if is_too_sure else (low, middle)
    return math.sqrt(low * high)


def threshold(negatives: np.ndarray, specificity: float) -> float | None:
    """The least score that this share of the negatives does not pass."""
    rank = math.ceil(round(specificity * len(negatives), 6)) - 1
    return float(np.partition(negatives, rank)[rank]) if len(negatives) else None
