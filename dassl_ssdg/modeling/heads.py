"""Heads: from features to logits, and the terms of their loss."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dassl_ssdg.core.options import Positive
from dassl_ssdg.core.part import Part, to_device_of
from dassl_ssdg.core.registry import HEAD_REGISTRY
from dassl_ssdg.modeling.outputs import Features, Prediction, Purpose
from dassl_ssdg.modeling.views import Tasks

GLOBAL = -1


@HEAD_REGISTRY.require
class Head(Part):
    """The contract: write `classify`, which is called once for each group of images, and `class_weights`.

    Attributes:
        per_task: whether each task has a classifier of its own.
        reads_every_task: whether it needs every image through every local task while training.
        reads_rows_alone: whether an image's logits depend on no other image and no draw.
        default_fusion: what TEST.FUSION auto means when there are local tasks.
        criterion: from logits and classes to a loss for each row. A run sets it to TRAINER.CRITERION's.
    """

    per_task = False
    reads_every_task = False
    reads_rows_alone = False
    default_fusion = "avg"

    def __init_subclass__(cls) -> None:
        if {"classify", "forward"} & vars(cls).keys() and "reads_rows_alone" not in vars(cls):
            cls.reads_rows_alone = False  # its parent's promise was about other code

    def __init__(self) -> None:
        super().__init__()
        self.criterion: Callable[[Tensor, Tensor], Tensor] = partial(F.cross_entropy, reduction="none")

    def classify(self, features: Tensor, task: int, purpose: Purpose) -> Tensor:
        """`[B, D]` to `[B, C]`. `task` is a local task's number, or GLOBAL."""
        raise NotImplementedError

    @property
    def class_weights(self) -> Tensor:
        """`[C, D]`, a direction in feature space for each class."""
        raise NotImplementedError

    def forward(self, features: Features, purpose: Purpose) -> Prediction:
        groups = (
            [features.overall]
            if self.reads_rows_alone
            else [features.overall[rows] for rows in features.groups]
        )
        logits = _joined([self.classify(each, GLOBAL, purpose) for each in groups])
        local = [self.classify(features.local[rows], task, purpose) for task, rows in features.task_slices]
        per_task = None if features.per_task is None else self.classify_per_task(features.per_task, purpose)
        return Prediction(features, logits, torch.cat(local) if local else logits, per_task)

    def global_logits(self, features: Tensor) -> Tensor:
        """The global task's logits of any features `[B, D]`, with no noise and no regard to their batch."""
        return self.classify(features, GLOBAL, "test")

    def classify_per_task(self, features: Tensor, purpose: Purpose) -> Tensor:
        return torch.stack([self.classify(rows, task, purpose) for task, rows in enumerate(features)])

    def labeled_terms(self, prediction: Prediction, labels: Tensor) -> Tensor:
        return self._terms(prediction, labels, 1.0)

    def unlabeled_terms(self, prediction: Prediction, targets: Tensor, weights: Tensor) -> Tensor:
        return self._terms(prediction, targets, weights)

    def _terms(self, prediction: Prediction, targets: Tensor, weights: Tensor | float) -> Tensor:
        """A mean for each local task, then for each group of the global one, over all images, kept or not."""
        features, overall = prediction.features, self.criterion(prediction.logits, targets) * weights
        terms = slice_means(overall, features.groups)
        if not features.task_slices:
            return terms
        local = self.criterion(prediction.local, targets) * weights
        return torch.cat([slice_means(local, [rows for _, rows in features.task_slices]), terms])


def slice_means(values: Tensor, slices: Sequence[slice]) -> Tensor:
    """The slices follow each other, and cover the values."""
    sizes = [rows.stop - rows.start for rows in slices]
    if len(set(sizes)) == 1:
        return values.view(len(sizes), -1).mean(1)
    return torch.stack([each.mean() for each in values.split(sizes)])


def _joined(pieces: list[Tensor]) -> Tensor:
    return torch.cat(pieces) if pieces[1:] else pieces[0]


@HEAD_REGISTRY.register("linear")
class LinearHead(Head):
    """One linear classifier for all tasks."""

    reads_rows_alone = True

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
    reads_rows_alone = True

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
        return cast(Tensor, self.tasks[GLOBAL].weight)

    def labeled_terms(self, prediction: Prediction, labels: Tensor) -> Tensor:
        return self._weighted(super().labeled_terms(prediction, labels), prediction)

    def unlabeled_terms(self, prediction: Prediction, targets: Tensor, weights: Tensor) -> Tensor:
        return self._weighted(super().unlabeled_terms(prediction, targets, weights), prediction)

    def _weighted(self, terms: Tensor, prediction: Prediction) -> Tensor:
        weights = torch.ones_like(terms)
        weights[len(prediction.features.task_slices) :] = self.global_weight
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
            noise = to_device_of(torch.randn(weights.shape, generator=self.random), weights)
            weights = weights + F.softplus(self.spread - 4) * noise
        return F.normalize(features) @ F.normalize(weights).T / self.temperature

    @property
    def class_weights(self) -> Tensor:
        return self.mean
