"""Class prototypes, shared by the conformity filter and the conformity loss."""

import torch
import torch.nn.functional as F
from torch import Tensor

from dassl_ssdg.core.part import LabeledSet, Part, SharedState


class Prototypes(Part):
    """The mean feature of each class's un-augmented labelled images, at unit length, refreshed each epoch."""

    vectors: Tensor
    present: Tensor

    def __init__(self, num_classes: int, feature_dim: int) -> None:
        super().__init__()
        self.register_buffer("vectors", torch.zeros(num_classes, feature_dim))
        self.register_buffer("present", torch.zeros(num_classes, dtype=torch.bool))

    @classmethod
    def within(cls, shared: SharedState, num_classes: int, feature_dim: int) -> "Prototypes":
        return shared.obtain("prototypes", lambda: cls(num_classes, feature_dim))

    def before_epoch(self, labeled: LabeledSet) -> None:
        sums = torch.zeros_like(self.vectors).index_put_((labeled.labels,), labeled.features, accumulate=True)
        self.vectors.copy_(F.normalize(sums))
        self.present.zero_().index_fill_(0, labeled.labels, True)

    def squared_distances(self, features: Tensor, classes: Tensor) -> Tensor:
        """From unit-length features `[..., D]` to their classes' prototypes. Check `present` as well."""
        return (F.normalize(features, dim=-1) - self.vectors[classes]).square().sum(-1)
