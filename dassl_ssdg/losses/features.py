"""MultiStyle-SSDG's losses on features, over the labelled views and the kept strong views."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dassl_ssdg.core.options import Count, Fraction, NonNegative, Positive
from dassl_ssdg.core.part import SharedState
from dassl_ssdg.core.registry import LOSS_REGISTRY
from dassl_ssdg.losses.base import Evidence, Loss
from dassl_ssdg.pseudo_labeling.prototypes import Prototypes


class FeatureLoss(Loss):
    """A loss on features `[N, D]` with their classes and weights `[N]`; 0 if it has nothing to work on."""

    labeled_views = ("weak",)
    pseudo_labeled_views = ("strong",)
    reaches_head = False

    def compare(self, features: Tensor, classes: Tensor, weights: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, evidence: Evidence) -> Tensor:
        views = [evidence.labeled[name] for name in self.labeled_views]
        views += [seen for name, seen in evidence.pseudo_labeled.items() if name in self.pseudo_labeled_views]
        return self.compare(
            torch.cat([seen.prediction.features.overall for seen in views]),
            torch.cat([seen.classes for seen in views]),
            torch.cat([seen.weights for seen in views]),
        )


def weighted_mean(values: Tensor, weights: Tensor, dim: int | None = None) -> Tensor:
    """0 where all weights are."""
    total = weights.sum(dim)
    return (values * weights).sum(dim) / total.where(total > 0, 1.0)


def partner_weights(weights: Tensor) -> Tensor:
    """`[N, N]`: in row i, the weight of every sample but i."""
    return weights.repeat(len(weights), 1).fill_diagonal_(0)


@LOSS_REGISTRY.register("prototype_conformity")
class PrototypeConformityLoss(FeatureLoss):
    """The mean squared distance of unit-length features to their class's prototype (L_FBC)."""

    def __init__(
        self,
        shared: SharedState,
        num_classes: int,
        feature_dim: int,
        weight: NonNegative = 0.1,
        ramp_up: Fraction = 0.0,
    ) -> None:
        super().__init__(weight, ramp_up)
        self.prototypes = Prototypes.within(shared, num_classes, feature_dim)

    def compare(self, features: Tensor, classes: Tensor, weights: Tensor) -> Tensor:
        distances = self.prototypes.squared_distances(features, classes)
        return weighted_mean(distances, weights * self.prototypes.present[classes])


@LOSS_REGISTRY.register("semantic_alignment")
class SemanticAlignmentLoss(FeatureLoss):
    """The mean squared distance between unit-length features of one class (Eq. 3)."""

    def __init__(self, weight: NonNegative = 0.5, ramp_up: Fraction = 0.0) -> None:
        super().__init__(weight, ramp_up)

    def compare(self, features: Tensor, classes: Tensor, weights: Tensor) -> Tensor:
        unit = F.normalize(features)
        pairs = weights[:, None] * partner_weights(weights) * (classes[:, None] == classes)
        return weighted_mean(2 - 2 * unit @ unit.T, pairs)


@LOSS_REGISTRY.register("supervised_contrastive")
class SupervisedContrastiveLoss(FeatureLoss):
    """Supervised contrastive loss on a two-layer projection (Eq. 4; Khosla et al., 2020)."""

    def __init__(
        self,
        feature_dim: int,
        weight: NonNegative = 1.0,
        ramp_up: Fraction = 0.0,
        temperature: Positive = 0.1,
        projection: Count = 128,
    ) -> None:
        super().__init__(weight, ramp_up)
        self.temperature = temperature
        self.project = nn.Sequential(
            nn.Linear(feature_dim, feature_dim), nn.ReLU(), nn.Linear(feature_dim, projection)
        )

    def compare(self, features: Tensor, classes: Tensor, weights: Tensor) -> Tensor:
        unit = F.normalize(self.project(features))
        similarities = unit @ unit.T / self.temperature
        partners = partner_weights(weights)
        # A finite floor, since a row of minus infinity would make every gradient NaN.
        log_partners = partners.log().clamp(min=-1e9)
        log_shares = similarities - (similarities + log_partners).logsumexp(1, keepdim=True)
        positives = partners * (classes[:, None] == classes)
        return weighted_mean(-weighted_mean(log_shares, positives, 1), weights * (positives.sum(1) > 0))
