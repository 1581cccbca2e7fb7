"""Pseudo-labelers: from a view of unlabelled images to candidate distributions."""

from typing import Literal

import torch
from torch import Tensor

from dassl_ssdg.core.capabilities import LOCAL_TASKS, PSEUDO_LABELS
from dassl_ssdg.core.part import Part
from dassl_ssdg.core.registry import PSEUDO_LABELER_REGISTRY
from dassl_ssdg.modeling.fusion import most_confident
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.modeling.outputs import Prediction
from dassl_ssdg.modeling.views import AnyView


@PSEUDO_LABELER_REGISTRY.require
class PseudoLabeler(Part):
    """The contract: write `guess`, or `forward` to use another network. Called without gradients.

    Attributes:
        view: the view that it reads.
        styled: whether that view holds each image once for each stylised domain, one candidate each.
    """

    view = "weak"
    styled = False
    gives = (PSEUDO_LABELS,)

    def __init_subclass__(cls) -> None:
        if "forward" in vars(cls) and "needs_backbone" not in vars(cls):
            cls.needs_backbone = True  # it is handed the view, so it may read pixels

    def guess(self, prediction: Prediction) -> Tensor:
        """A distribution over the classes for each row of the view."""
        return prediction.logits.softmax(1)

    def forward(self, network: Network, view: AnyView) -> tuple[Tensor, Tensor]:
        """The distribution and the features of each row of the view."""
        prediction = network.predict([view], "pseudo_label")[0]
        return self.guess(prediction), prediction.features.overall


@PSEUDO_LABELER_REGISTRY.register("weak_view")
class WeakView(PseudoLabeler):
    """The global task's prediction on the weak view (FixMatch)."""


@PSEUDO_LABELER_REGISTRY.register("local_global")
class LocalGlobal(PseudoLabeler):
    """Joins the predictions of an image's own task and of the global task (MultiMatch, Eq. 6)."""

    needs = (LOCAL_TASKS,)

    def __init__(self, fusion: Literal["local", "max", "avg"] = "max") -> None:
        super().__init__()
        self.fusion = fusion

    def guess(self, prediction: Prediction) -> Tensor:
        pair = torch.stack([prediction.local, prediction.logits]).softmax(2)
        if self.fusion == "max":
            return most_confident(pair)
        return pair[0] if self.fusion == "local" else pair.mean(0)


@PSEUDO_LABELER_REGISTRY.register("multi_style")
class MultiStyle(PseudoLabeler):
    """A candidate from the weak view in each stylised domain (MultiStyle-SSDG, Eq. 1)."""

    styled = True
