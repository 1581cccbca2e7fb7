"""Domain-guided weight modulation (arXiv 2409.03509)."""

import torch
from torch import Tensor, nn

from dassl_ssdg.core.part import to_device_of
from dassl_ssdg.core.registry import HEAD_REGISTRY
from dassl_ssdg.modeling.heads import Head
from dassl_ssdg.modeling.outputs import Purpose


@HEAD_REGISTRY.register("modulated")
class ModulatedHead(Head):
    """A linear classifier under a soft mask made from its group's mean feature; tests use no mask (DGWM)."""

    def __init__(self, feature_dim: int, num_classes: int) -> None:
        super().__init__()
        half, quarter, eighth = (max(1, feature_dim // divisor) for divisor in (2, 4, 8))
        self.linear = nn.Linear(feature_dim, num_classes, bias=False)
        self.encode = nn.Sequential(
            *(nn.Linear(feature_dim, half), nn.ReLU(), nn.Linear(half, quarter), nn.ReLU()),
            *(nn.Linear(quarter, eighth), nn.Sigmoid()),
        )
        self.decode = nn.Sequential(
            nn.Linear(2 * eighth, half), nn.ReLU(), nn.Linear(half, feature_dim), nn.ReLU()
        )
        self.by_class, self.by_feature = (
            nn.Linear(feature_dim, num_classes),
            nn.Linear(feature_dim, feature_dim),
        )

    def classify(self, features: Tensor, task: int, purpose: Purpose) -> Tensor:
        if purpose == "test":
            return self.linear(features)
        code = self.encode(features.mean(0))
        noise = (
            torch.randn(code.shape, generator=self.random) if purpose == "train" else torch.zeros(code.shape)
        )
        domain = self.decode(torch.cat([code, to_device_of(noise, code)]))
        mask = torch.outer(self.by_class(domain), self.by_feature(domain)).sigmoid()
        return features @ (self.linear.weight * mask).T

    @property
    def class_weights(self) -> Tensor:
        return self.linear.weight
