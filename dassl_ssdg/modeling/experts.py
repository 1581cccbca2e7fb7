"""Heads whose global prediction is a mean of one classifier for each local task."""

import math
from typing import cast

import torch
from torch import Tensor, nn

from dassl_ssdg.core.options import Count
from dassl_ssdg.core.registry import HEAD_REGISTRY
from dassl_ssdg.modeling.heads import Head
from dassl_ssdg.modeling.outputs import Features, Prediction, Purpose, local_rows
from dassl_ssdg.modeling.views import Tasks


@HEAD_REGISTRY.register("experts")
class ExpertsHead(Head):
    """A classifier for each local task, which learns from that task alone; their mean is tested (DAEL)."""

    per_task = True
    reads_every_task = True
    default_fusion = "global"

    def __init__(self, feature_dim: int, num_classes: int, tasks: Tasks) -> None:
        super().__init__()
        self.tasks = nn.ModuleList(nn.Linear(feature_dim, num_classes) for _ in range(tasks.local_count))

    def classify(self, features: Tensor, task: int, purpose: Purpose) -> Tensor:
        return self.tasks[task](features)

    @property
    def class_weights(self) -> Tensor:
        return torch.stack([cast(Tensor, task.weight) for task in self.tasks]).mean(0)

    def log_shares(self, features: Tensor) -> Tensor:
        """`[K, B]`, the log of each classifier's weight in the mean."""
        return features.new_full((len(self.tasks), features.shape[0]), -math.log(len(self.tasks)))

    def global_logits(self, features: Tensor) -> Tensor:
        return _log_mean(torch.stack([task(features) for task in self.tasks]), self.log_shares(features))

    def forward(self, features: Features, purpose: Purpose) -> Prediction:
        assert features.per_task is not None
        logits, log_shares = (
            self.classify_per_task(features.per_task, purpose),
            self.log_shares(features.overall),
        )
        local = local_rows(logits, features.task_slices)
        return Prediction(features, self.fused(logits, log_shares), local, logits, log_shares.exp().detach())

    def fused(self, logits: Tensor, log_shares: Tensor) -> Tensor:
        return _log_mean(logits, log_shares)

    def _terms(self, prediction: Prediction, targets: Tensor, weights: Tensor | float) -> Tensor:
        losses = self.criterion(prediction.local, targets) * weights
        return torch.stack([losses[rows].mean() for _, rows in prediction.features.task_slices])


@HEAD_REGISTRY.register("attention_fusion")
class AttentionFusionHead(ExpertsHead):
    """A classifier for each local task; the global prediction is their attention-weighted mean.

    MultiStyle-SSDG, Eq. 5 and 6. Weighted cross-entropy alone would drive the attention to a single
    classifier. So the attention learns only from the log-loss of the fused prediction on labelled images, and
    the classifiers only from the rest.
    """

    def __init__(self, feature_dim: int, num_classes: int, tasks: Tasks, hidden: Count = 128) -> None:
        super().__init__(feature_dim, num_classes, tasks)
        self.attend = nn.Sequential(
            nn.Linear(feature_dim, hidden), nn.ReLU(), nn.Linear(hidden, len(self.tasks))
        )

    def log_shares(self, features: Tensor) -> Tensor:
        return self.attend(features).log_softmax(1).T

    def fused(self, logits: Tensor, log_shares: Tensor) -> Tensor:
        if torch.is_grad_enabled() and self.training:
            self.log("attention_entropy", torch.special.entr(log_shares.exp()).sum(0).mean())
        return _log_mean(logits.detach(), log_shares)

    def labeled_terms(self, prediction: Prediction, labels: Tensor) -> Tensor:
        return Head._terms(self, prediction, labels, 1.0)

    def unlabeled_terms(self, prediction: Prediction, targets: Tensor, weights: Tensor) -> Tensor:
        assert prediction.attention is not None and prediction.per_task is not None
        losses = torch.stack([self.criterion(logits, targets) for logits in prediction.per_task])
        weighted = (prediction.attention * losses).sum(0) * weights
        return torch.stack([weighted[rows].mean() for _, rows in prediction.features.task_slices])


def _log_mean(logits: Tensor, log_shares: Tensor) -> Tensor:
    """From `[K, B, C]`, the log of the weighted mean of the probabilities."""
    return (log_shares[..., None] + logits.log_softmax(2)).logsumexp(0)
