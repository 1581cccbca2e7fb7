"""Criteria: the loss of one image's logits against its class, wherever a head's terms are taken."""

import torch.nn.functional as F
from torch import Tensor

from dassl_ssdg.core.options import Fraction
from dassl_ssdg.core.part import Part
from dassl_ssdg.core.registry import CRITERION_REGISTRY


@CRITERION_REGISTRY.require
class Criterion(Part):
    """The contract: from logits `[B, C]` and classes `[B]`, true or guessed, to a loss for each row."""

    def forward(self, logits: Tensor, classes: Tensor) -> Tensor:
        raise NotImplementedError


@CRITERION_REGISTRY.register("cross_entropy")
class CrossEntropy(Criterion):
    """Minus the log of the class's probability. `label_smoothing` spreads that share of the target evenly."""

    def __init__(self, label_smoothing: Fraction = 0.0) -> None:
        super().__init__()
        self.label_smoothing = label_smoothing

    def forward(self, logits: Tensor, classes: Tensor) -> Tensor:
        return F.cross_entropy(logits, classes, reduction="none", label_smoothing=self.label_smoothing)
