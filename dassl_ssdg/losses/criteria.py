"""Criteria: the loss of one image's logits against its class, wherever a head's terms are taken."""

from collections.abc import Mapping

import torch.nn.functional as F
from torch import Tensor

from dassl_ssdg.core.options import Fraction, NonNegative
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


@CRITERION_REGISTRY.register("class_weights")
class ClassWeights(Criterion):
    """Cross-entropy times its class's share to the power of -`strength`, scaled to a mean of 1 in a batch."""

    weights: Tensor

    def __init__(self, class_shares: Tensor, strength: NonNegative = 1.0) -> None:
        super().__init__()
        weights = class_shares.pow(-strength).where(class_shares > 0, 0.0)
        self.register_buffer("weights", weights / (weights @ class_shares))

    def forward(self, logits: Tensor, classes: Tensor) -> Tensor:
        return F.cross_entropy(logits, classes, self.weights, reduction="none")


@CRITERION_REGISTRY.register("logit_adjustment")
class LogitAdjustment(Criterion):
    """Cross-entropy of logits + strength * log(class shares) (Menon et al., 2021, Eq. 10).

    The shares explain how common a class is, so the logits themselves treat all classes alike.
    """

    search_ranges: Mapping[str, str] = {"strength": "0.5..1.5"}
    margins: Tensor

    def __init__(self, class_shares: Tensor, strength: NonNegative = 1.0) -> None:
        super().__init__()
        # With a margin far below the others, a class that has no label would be free to win every test.
        self.register_buffer(
            "margins", strength * class_shares.where(class_shares > 0, class_shares.max()).log()
        )

    def forward(self, logits: Tensor, classes: Tensor) -> Tensor:
        return F.cross_entropy(logits + self.margins, classes, reduction="none")


@CRITERION_REGISTRY.register("focal")
class Focal(Criterion):
    """-(1 - p)^gamma * log p of the class's probability, so easy images count less (Lin et al., 2017)."""

    def __init__(self, gamma: NonNegative = 2.0) -> None:
        super().__init__()
        self.gamma = gamma

    def forward(self, logits: Tensor, classes: Tensor) -> Tensor:
        losses = F.cross_entropy(logits, classes, reduction="none")
        return (-(-losses).expm1()).clamp(min=1e-12) ** self.gamma * losses
