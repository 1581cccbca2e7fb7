"""Consistency under noise on the features, after MACMatch."""

from dataclasses import replace

import torch
from torch import Tensor

from dassl_ssdg.core.options import NonNegative
from dassl_ssdg.core.part import to_device_of
from dassl_ssdg.core.registry import LOSS_REGISTRY
from dassl_ssdg.losses.base import Evidence, Loss


@LOSS_REGISTRY.register("feature_noise")
class FeatureNoiseLoss(Loss):
    """Cross-entropy of a view's features under Gaussian noise against the kept pseudo-labels (MACMatch).

    f' = f (1 + a) + b, where a and b are drawn from N(0, deviation²) for each entry of f, `[B, D]`.
    """

    def __init__(self, weight: NonNegative = 1.0, deviation: NonNegative = 0.05, view: str = "weak") -> None:
        super().__init__(weight)
        self.pseudo_labeled_views, self.deviation = [view.lower()], deviation

    def forward(self, evidence: Evidence) -> Tensor:
        seen = evidence.pseudo_labeled[self.pseudo_labeled_views[0]]
        clean = seen.prediction.features
        noise = self.deviation * torch.randn(2, *clean.overall.shape, generator=self.random)
        gain, shift = to_device_of(noise, clean.overall)

        def noisy(features: Tensor) -> Tensor:
            return features * (1 + gain) + shift

        each = None if clean.per_task is None else noisy(clean.per_task)
        features = replace(clean, overall=noisy(clean.overall), local=noisy(clean.local), per_task=each)
        prediction = evidence.head(features, "train")
        return evidence.reduce(evidence.head.unlabeled_terms(prediction, seen.classes, seen.weights))
