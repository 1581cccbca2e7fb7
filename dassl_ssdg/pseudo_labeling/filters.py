"""Filters: a weight for each candidate label. The weights of all filters are multiplied."""

from collections.abc import Mapping

import torch
from torch import Tensor

from dassl_ssdg.core.options import Fraction, Positive
from dassl_ssdg.core.part import Part, SharedState
from dassl_ssdg.core.registry import FILTER_REGISTRY
from dassl_ssdg.pseudo_labeling.candidates import Candidates
from dassl_ssdg.pseudo_labeling.prototypes import Prototypes


@FILTER_REGISTRY.require
class Filter(Part):
    """The contract: return float weights `[M, B]` in [0, 1]. Change state only while `self.training`."""

    def forward(self, candidates: Candidates) -> Tensor:
        raise NotImplementedError


@FILTER_REGISTRY.register("confidence")
class ConfidenceFilter(Filter):
    """Keeps a candidate whose largest probability reaches the threshold (FixMatch)."""

    search_ranges: Mapping[str, str] = {"threshold": "0.7..0.99"}

    def __init__(self, threshold: Fraction = 0.95) -> None:
        super().__init__()
        self.threshold = threshold

    def forward(self, candidates: Candidates) -> Tensor:
        return (candidates.probabilities.amax(2) >= self.threshold).float()


@FILTER_REGISTRY.register("entropy")
class EntropyFilter(Filter):
    """Keeps a candidate whose entropy is under a quantile of the batch's (MultiStyle-SSDG, Eq. 1)."""

    search_ranges: Mapping[str, str] = {"quantile": "0.3..0.95"}

    def __init__(self, quantile: Fraction = 0.9) -> None:
        super().__init__()
        self.quantile = quantile

    def forward(self, candidates: Candidates) -> Tensor:
        entropies = torch.special.entr(candidates.probabilities).sum(2)
        return (entropies < entropies.quantile(self.quantile)).float()


@FILTER_REGISTRY.register("prototype_conformity")
class PrototypeConformityFilter(Filter):
    """Keeps a candidate whose feature lies near the prototype of its class (MultiStyle-SSDG, Eq. 2).

    What is near depends on the backbone and the data, so a fixed radius alone can keep all or nothing for a
    whole run. Hence the nearest `least` of a batch always pass, and never more than `most`.
    """

    def __init__(
        self,
        shared: SharedState,
        num_classes: int,
        feature_dim: int,
        radius: Positive = 0.7,
        least: Fraction = 0.1,
        most: Fraction = 0.95,
    ) -> None:
        super().__init__()
        self.prototypes = Prototypes.within(shared, num_classes, feature_dim)
        self.radius, self.least, self.most = radius, least, most

    def forward(self, candidates: Candidates) -> Tensor:
        classes = candidates.probabilities.argmax(2)
        distances = self.prototypes.squared_distances(candidates.features, classes).sqrt()
        self.log("distance", distances.mean())
        ranks = distances.flatten().argsort().argsort().view_as(distances) / distances.numel()
        near = ((distances < self.radius) | (ranks < self.least)) & (ranks < self.most)
        return (near & self.prototypes.present[classes]).float()
