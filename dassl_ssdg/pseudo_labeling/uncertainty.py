"""UPLM's second gate (arXiv 2401.13965)."""

from typing import Annotated

import torch
from torch import Tensor

from dassl_ssdg.core.options import Bounds, Fraction
from dassl_ssdg.core.part import to_device_of
from dassl_ssdg.core.registry import FILTER_REGISTRY
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.pseudo_labeling.candidates import Candidates
from dassl_ssdg.pseudo_labeling.filters import Filter


@FILTER_REGISTRY.register("uncertainty")
class UncertaintyFilter(Filter):
    """Keeps a candidate if 1 - tanh(variance of its class's logit under dropout) reaches `certainty`."""

    def __init__(
        self,
        network: Network,
        certainty: Fraction = 0.2,
        dropout: Annotated[float, Bounds(0, 0.99)] = 0.2,
        passes: Annotated[int, Bounds(2)] = 10,
    ) -> None:
        super().__init__()
        self.classify = network.head.global_logits
        self.certainty, self.dropout, self.passes = certainty, dropout, passes

    def forward(self, candidates: Candidates) -> Tensor:
        features, classes = candidates.features.flatten(0, 1), candidates.probabilities.argmax(2)
        masks = to_device_of(self.uniform(self.passes, *features.shape) >= self.dropout, features)
        logits = torch.stack([self.classify(features * mask / (1 - self.dropout)) for mask in masks])
        variance = logits.var(0, correction=0).gather(1, classes.view(-1, 1)).view_as(classes)
        return (1 - variance.tanh() >= self.certainty).float()
