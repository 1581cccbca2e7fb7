import torch
from torch.nn.functional import normalize

from dassl_ssdg.extend import HEAD_REGISTRY, Head, Positive


@HEAD_REGISTRY.register("cosine")
class CosineHead(Head):
    """Scaled cosines to a weight for each class."""

    def __init__(self, feature_dim: int, num_classes: int, scale: Positive = 16.0):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(num_classes, feature_dim))
        self.scale = scale

    def classify(self, features, task, purpose):
        return self.scale * normalize(features) @ normalize(self.weight).T

    @property
    def class_weights(self):
        return self.weight
