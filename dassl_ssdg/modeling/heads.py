"""Heads: from features to logits, and the terms of their cross-entropy."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dassl_ssdg.modeling.outputs import Features, Prediction, Purpose
from dassl_ssdg.modeling.tasks import Tasks
from dassl_ssdg.options import Positive
from dassl_ssdg.part import Part, beside
from dassl_ssdg.registry import HEAD_REGISTRY

GLOBAL = -1


@HEAD_REGISTRY.require
class Head(Part):
    """The contract: write `classify`, which is called once for each group of images, and `class_weights`.

    Attributes:
        per_task: whether each task has a classifier of its own.
        reads_every_task: whether it needs every image through every local task while training.
        default_fusion: what TEST.FUSION auto means when there are local tasks.
    """

    per_task = False
    reads_every_task = False
    default_fusion = "avg"

    def classify(self, features: Tensor, task: int, purpose: Purpose) -> Tensor:
        """`[B, D]` to `[B, C]`. `task` is a local task's number, or GLOBAL."""
        raise NotImplementedError

    @property
    def class_weights(self) -> Tensor:
        """`[C, D]`, a direction in feature space for each class."""
        raise NotImplementedError

    def forward(self, features: Features, purpose: Purpose) -> Prediction:
        logits = torch.cat(
            [self.classify(features.overall[rows], GLOBAL, purpose) for rows in features.groups]
        )
        own = [self.classify(features.own[rows], task, purpose) for task, rows in features.homes]
        each = None if features.each is None else self.classify_each(features.each, purpose)
        return Prediction(features, logits, torch.cat(own) if own else logits, each)

    def global_logits(self, features: Tensor) -> Tensor:
        """The global task's logits of any features `[B, D]`, with no noise and no regard to their batch."""
        return self.classify(features, GLOBAL, "test")

    def classify_each(self, features: Tensor, purpose: Purpose) -> Tensor:
        return torch.stack([self.classify(rows, task, purpose) for task, rows in enumerate(features)])

    def labeled_terms(self, prediction: Prediction, labels: Tensor) -> Tensor:
        return cross_entropy_terms(prediction, labels, 1.0)

    def unlabeled_terms(self, prediction: Prediction, targets: Tensor, weights: Tensor) -> Tensor:
        return cross_entropy_terms(prediction, targets, weights)


def cross_entropy_terms(prediction: Prediction, targets: Tensor, weights: Tensor | float) -> Tensor:
    """A mean for each local task, then for each group of the global task, over all images, kept or not."""
    own = F.cross_entropy(prediction.own, targets, reduction="none") * weights
    overall = F.cross_entropy(prediction.logits, targets, reduction="none") * weights
    local_terms = [own[rows].mean() for _, rows in prediction.features.homes]
    return torch.stack(local_terms + [overall[rows].mean() for rows in prediction.features.groups])


@HEAD_REGISTRY.register("linear")
class LinearHead(Head):
    """One linear classifier for all tasks."""

    def __init__(self, feature_dim: int, num_classes: int, bias: bool = True) -> None:
        super().__init__()
        self.linear = nn.Linear(feature_dim, num_classes, bias)

    def classify(self, features: Tensor, task: int, purpose: Purpose) -> Tensor:
        return self.linear(features)

    @property
    def class_weights(self) -> Tensor:
        return self.linear.weight


@HEAD_REGISTRY.register("multi_task")
class MultiTaskHead(Head):
    """A linear classifier for each local task and one for the global task (MultiMatch).

    `global_weight` is the weight of the global task's cross-entropy, in units of a local task's.
    """

    per_task = True

    def __init__(
        self, feature_dim: int, num_classes: int, tasks: Tasks, global_weight: Positive = 1.0
    ) -> None:
        super().__init__()
        self.global_weight = global_weight
        self.tasks = nn.ModuleList(nn.Linear(feature_dim, num_classes) for _ in range(tasks.local_count + 1))

    def classify(self, features: Tensor, task: int, purpose: Purpose) -> Tensor:
        return self.tasks[task](features)

    @property
    def class_weights(self) -> Tensor:
        return self.tasks[GLOBAL].get_parameter("weight")

    def labeled_terms(self, prediction: Prediction, labels: Tensor) -> Tensor:
        return self._weighted(super().labeled_terms(prediction, labels), prediction)

    def unlabeled_terms(self, prediction: Prediction, targets: Tensor, weights: Tensor) -> Tensor:
        return self._weighted(super().unlabeled_terms(prediction, targets, weights), prediction)

    def _weighted(self, terms: Tensor, prediction: Prediction) -> Tensor:
        weights = torch.ones_like(terms)
        weights[len(prediction.features.homes) :] = self.global_weight
        return terms * weights / weights.mean()


@HEAD_REGISTRY.register("stochastic")
class StochasticHead(Head):
    """A cosine classifier whose weights are drawn from a learned Gaussian while training (StyleMatch).

    W = M + softplus(S - 4) * noise, with one draw for each group. Pseudo-labels and tests use W = M.
    """

    def __init__(self, feature_dim: int, num_classes: int, temperature: Positive = 0.05) -> None:
        super().__init__()
        self.mean = nn.Parameter(0.01 * torch.randn(num_classes, feature_dim))
        self.spread = nn.Parameter(torch.zeros(num_classes, feature_dim))
        self.temperature = temperature

    def classify(self, features: Tensor, task: int, purpose: Purpose) -> Tensor:
        weights: Tensor = self.mean
        if purpose == "train":
            noise = beside(torch.randn(weights.shape, generator=self.random), weights)
            weights = weights + F.softplus(self.spread - 4) * noise
        return F.normalize(features) @ F.normalize(weights).T / self.temperature

    @property
    def class_weights(self) -> Tensor:
        return self.mean
