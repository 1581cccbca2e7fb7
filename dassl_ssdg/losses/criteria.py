"""Criteria: the loss of one image's logits against its class, wherever a head's terms are taken."""

import torch.nn.functional as F
from torch import Tensor

from dassl_ssdg.core.part import Part
from dassl_ssdg.core.registry import CRITERION_REGISTRY


@CRITERION_REGISTRY.require
class Criterion(Part):
    """The contract: from logits `[B, C]` and classes `[B]`, true or guessed, to a loss for each row."""

    def forward(self, logits: Tensor, classes: Tensor) -> Tensor:
        raise NotImplementedError


@CRITERION_REGISTRY.register("cross_entropy")
class CrossEntropy(Criterion):
    """Minus the log of the class's probability."""

    def forward(self, logits: Tensor, classes: Tensor) -> Tensor:
        return F.cross_entropy(logits, classes, reduction="none")
