"""The contract of a loss, and the evidence that it is given."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from torch import Tensor

from dassl_ssdg.core.part import Part
from dassl_ssdg.core.registry import LOSS_REGISTRY
from dassl_ssdg.modeling.heads import Head
from dassl_ssdg.modeling.outputs import Prediction
from dassl_ssdg.modeling.views import AnyView


@dataclass(frozen=True)
class Supervision:
    """A view's prediction, with a class, a distribution and a weight for each of its rows.

    `domains` and `is_labeled` are on the CPU.
    """

    prediction: Prediction
    classes: Tensor
    soft: Tensor
    weights: Tensor
    domains: Tensor
    is_labeled: Tensor
    view: AnyView


@dataclass(frozen=True)
class Evidence:
    """One step's views by name. `reduce` joins the terms of the tasks, as TRAINER.REDUCTION says."""

    labeled: Mapping[str, Supervision]
    pseudo_labeled: Mapping[str, Supervision]
    unlabeled: Mapping[str, Prediction]
    head: Head
    reduce: Callable[[Tensor], Tensor]


@LOSS_REGISTRY.require
class Loss(Part):
    """The contract: name the views to read, and return a scalar. The trainer applies `current_weight`.

    Attributes:
        labeled_views: views of the labelled images.
        pseudo_labeled_views: views of the unlabelled images; absent in a run with no pseudo-labeler.
        unlabeled_views: views of the unlabelled images, for a loss that needs no pseudo-label.
        replaces: the name of a loss that is left out while this one is on.
        ignores_rejected: whether an image whose pseudo-label has weight 0 has no effect on it.
        reaches_head: whether its gradient does; if not, it is refused with a frozen backbone.
    """

    labeled_views: Sequence[str] = ()
    pseudo_labeled_views: Sequence[str] = ()
    unlabeled_views: Sequence[str] = ()
    replaces = ""
    reaches_head = True
    ignores_rejected = False

    def __init_subclass__(cls) -> None:
        if "forward" in vars(cls) and "ignores_rejected" not in vars(cls):
            cls.ignores_rejected = False  # its parent's promise was about other code

    def __init__(self, weight: float = 1.0, ramp_up: float = 0.0) -> None:
        super().__init__()
        self.weight, self.ramp_up = weight, ramp_up

    @property
    def current_weight(self) -> float:
        return self.weight * self.ramp(min(1.0, self.progress / self.ramp_up) if self.ramp_up else 1.0)

    def ramp(self, share: float) -> float:
        """The weight's factor when `share` of the first `ramp_up` of the run is done."""
        return share

    def forward(self, evidence: Evidence) -> Tensor:
        raise NotImplementedError


def gaussian_ramp(share: float) -> float:
    return math.exp(-5 * (1 - share) ** 2)
