"""Losses of the semi-supervised baselines, on whole distributions rather than one class."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from dassl_ssdg.core.options import Fraction, NonNegative
from dassl_ssdg.core.part import SharedState, fitted_decay
from dassl_ssdg.core.registry import LOSS_REGISTRY
from dassl_ssdg.losses.base import Evidence, Loss, gaussian_ramp
from dassl_ssdg.pseudo_labeling.debiasing import ClassBias


@LOSS_REGISTRY.register("entropy_minimization")
class EntropyMinimizationLoss(Loss):
    """The mean entropy of the predictions on weak views of unlabelled images (EntMin)."""

    unlabeled_views = ("weak",)

    def __init__(self, weight: NonNegative = 1e-3) -> None:
        super().__init__(weight)

    def forward(self, evidence: Evidence) -> Tensor:
        probabilities = evidence.unlabeled["weak"].logits.softmax(1)
        return -(probabilities * (probabilities + 1e-5).log()).sum(1).mean()


@LOSS_REGISTRY.register("soft_consistency")
class SoftConsistencyLoss(Loss):
    """The squared distance from the pseudo-label's distribution, under a Gaussian ramp (Mean Teacher)."""

    def __init__(self, weight: NonNegative = 1.0, ramp_up: Fraction = 0.125, view: str = "weak") -> None:
        super().__init__(weight, ramp_up)
        self.pseudo_labeled_views = [view.lower()]

    def ramp(self, share: float) -> float:
        return gaussian_ramp(share)

    def forward(self, evidence: Evidence) -> Tensor:
        seen = evidence.pseudo_labeled[self.pseudo_labeled_views[0]]
        return ((seen.prediction.logits.softmax(1) - seen.soft).square().sum(1) * seen.weights).mean()


@LOSS_REGISTRY.register("adaptive_margin")
class AdaptiveMarginLoss(Loss):
    """Consistency with `strength` times the log of the model's class bias added to the logits (DebiasPL)."""

    pseudo_labeled_views = ("strong",)
    replaces = "consistency"
    ignores_rejected = True

    def __init__(
        self,
        shared: SharedState,
        num_classes: int,
        total_steps: int,
        weight: NonNegative = 1.0,
        strength: NonNegative = 0.5,
    ) -> None:
        super().__init__(weight)
        self.bias, self.strength = ClassBias.within(shared, num_classes), strength
        self.decay = fitted_decay(None, total_steps)

    def forward(self, evidence: Evidence) -> Tensor:
        seen = evidence.pseudo_labeled["strong"]
        if not self.bias.is_tracked:  # any other labeler's guesses are the uncorrected ones
            self.bias.mean.lerp_(seen.soft.mean(0), 1 - self.decay)
        margin, plain = self.strength * self.bias.mean.log(), seen.prediction
        each = None if plain.per_task is None else plain.per_task + margin
        shifted = replace(plain, logits=plain.logits + margin, local=plain.local + margin, per_task=each)
        return evidence.reduce(evidence.head.unlabeled_terms(shifted, seen.classes, seen.weights))


@LOSS_REGISTRY.register("fairness")
class FairnessLoss(Loss):
    """Compares the kept strong views' mean prediction with its running mean, class by class (FreeMatch)."""

    pseudo_labeled_views = ("strong",)
    mean: Tensor
    histogram: Tensor

    def __init__(
        self, num_classes: int, total_steps: int, weight: NonNegative = 0.001, decay: Fraction | None = None
    ) -> None:
        super().__init__(weight)
        self.decay = fitted_decay(decay, total_steps)
        self.register_buffer("mean", torch.full((num_classes,), 1 / num_classes))
        self.register_buffer("histogram", torch.full((num_classes,), 1 / num_classes))

    def forward(self, evidence: Evidence) -> Tensor:
        seen, count = evidence.pseudo_labeled["strong"], len(self.mean)
        self.mean.lerp_(seen.soft.mean(0), 1 - self.decay)
        self.histogram.lerp_(F.one_hot(seen.classes, count).float().mean(0), 1 - self.decay)
        strong = seen.prediction.logits.softmax(1)
        found = _per_pick(seen.weights @ strong, seen.weights @ F.one_hot(strong.argmax(1), count).float())
        return (_per_pick(self.mean, self.histogram) * (found + 1e-12).log()).sum() * seen.weights.any()


def _per_pick(mass: Tensor, picks: Tensor) -> Tensor:
    """Each class's probability for every time that it won, scaled to sum to 1; 0 if it never won."""
    return F.normalize(mass * picks.reciprocal().where(picks > 0, 0.0), 1, dim=0)
