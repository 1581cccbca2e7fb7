"""Cross-entropy against labels and against pseudo-labels. The head says what its terms are."""

from torch import Tensor

from dassl_ssdg.core.options import Fraction, NonNegative
from dassl_ssdg.core.part import to_device_of
from dassl_ssdg.core.registry import LOSS_REGISTRY
from dassl_ssdg.losses.base import Evidence, Loss


@LOSS_REGISTRY.register("supervised")
class SupervisedLoss(Loss):
    """Cross-entropy on a view of the labelled images."""

    def __init__(self, weight: NonNegative = 1.0, view: str = "weak") -> None:
        super().__init__(weight)
        self.labeled_views = [view.lower()]

    def forward(self, evidence: Evidence) -> Tensor:
        seen = evidence.labeled[self.labeled_views[0]]
        return evidence.reduce(evidence.head.labeled_terms(seen.prediction, seen.classes))


@LOSS_REGISTRY.register("consistency")
class ConsistencyLoss(Loss):
    """Cross-entropy of the strong view against the kept pseudo-labels (FixMatch)."""

    ignores_rejected = True

    def __init__(self, weight: NonNegative = 1.0, ramp_up: Fraction = 0.0, view: str = "strong") -> None:
        super().__init__(weight, ramp_up)
        self.pseudo_labeled_views = [view.lower()]

    def forward(self, evidence: Evidence) -> Tensor:
        seen = evidence.pseudo_labeled[self.pseudo_labeled_views[0]]
        return evidence.reduce(evidence.head.unlabeled_terms(seen.prediction, seen.classes, seen.weights))


@LOSS_REGISTRY.register("style_consistency")
class StyleConsistencyLoss(ConsistencyLoss):
    """Cross-entropy of the style view against the kept pseudo-labels (StyleMatch)."""

    def __init__(self, weight: NonNegative = 1.0, ramp_up: Fraction = 0.0, view: str = "style") -> None:
        super().__init__(weight, ramp_up, view)


@LOSS_REGISTRY.register("distillation")
class DistillationLoss(ConsistencyLoss):
    """Cross-entropy of a view against the whole distribution of each kept pseudo-label.

    The class is drawn from that distribution, which is the same on average and works with every criterion.
    """

    ignores_rejected = True

    def forward(self, evidence: Evidence) -> Tensor:
        seen = evidence.pseudo_labeled[self.pseudo_labeled_views[0]]
        draws = to_device_of(self.uniform(len(seen.soft), 1), seen.soft)
        classes = (seen.soft.cumsum(1)[:, :-1] <= draws).sum(1)
        return evidence.reduce(evidence.head.unlabeled_terms(seen.prediction, classes, seen.weights))
