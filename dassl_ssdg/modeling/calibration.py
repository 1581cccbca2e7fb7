"""What validation adds to a trained network: a temperature, and a threshold for each class."""

from dataclasses import dataclass, field

import torch
from torch import Tensor


@dataclass(frozen=True)
class Calibration:
    """By fusion. `specificity` of the other classes' images stay at or below a class's threshold."""

    temperatures: dict[str, float] = field(default_factory=dict)
    specificity: float | None = None
    thresholds: dict[str, list[float | None]] = field(default_factory=dict)


def log_probabilities(probabilities: Tensor) -> Tensor:
    return probabilities.clamp(min=torch.finfo(torch.float32).tiny).log()


def scaled(probabilities: Tensor, temperature: float) -> Tensor:
    """softmax(log p / T) for `[B, C]` (Guo et al., 2017). It changes no prediction."""
    return probabilities if temperature == 1 else (log_probabilities(probabilities) / temperature).softmax(1)
