"""The attention-fusion head of MultiStyle-SSDG (Eq. 5 and 6)."""

import torch
from torch import Tensor, nn

from dassl_ssdg.core.options import Count
from dassl_ssdg.core.registry import HEAD_REGISTRY
from dassl_ssdg.modeling.heads import Head
from dassl_ssdg.modeling.outputs import Features, Prediction, Purpose, local_rows
from dassl_ssdg.modeling.views import Tasks


@HEAD_REGISTRY.register("attention_fusion")
class AttentionFusionHead(Head):
    """A classifier for each local task; the global prediction is their attention-weighted mean.

    Weighted cross-entropy alone would drive the attention to a single classifier. So the attention learns
    only from the log-loss of the fused prediction on labelled images, and the classifiers only from the rest.
    """

    per_task = True
    reads_every_task = True
    default_fusion = "global"

    def __init__(self, feature_dim: int, num_classes: int, tasks: Tasks, hidden: Count = 128) -> None:
        super().__init__()
        self.tasks = nn.ModuleList(nn.Linear(feature_dim, num_classes) for _ in range(tasks.local_count))
        self.attend = nn.Sequential(
            nn.Linear(feature_dim, hidden), nn.ReLU(), nn.Linear(hidden, len(self.tasks))
        )

    def classify(self, features: Tensor, task: int, purpose: Purpose) -> Tensor:
        return self.tasks[task](features)

    @property
    def class_weights(self) -> Tensor:
        return torch.stack([task.get_parameter("weight") for task in self.tasks]).mean(0)

    def global_logits(self, features: Tensor) -> Tensor:
        each = torch.stack([task(features) for task in self.tasks])
        return (self.attend(features).log_softmax(1).T[..., None] + each.log_softmax(2)).logsumexp(0)

    def forward(self, features: Features, purpose: Purpose) -> Prediction:
        assert features.per_task is not None
        each = self.classify_per_task(features.per_task, purpose)
        log_attention = self.attend(features.overall).log_softmax(1).T
        attention = log_attention.exp().detach()
        fused = (log_attention[..., None] + each.detach().log_softmax(2)).logsumexp(0)
        if purpose == "train":
            self.log("attention_entropy", torch.special.entr(attention).sum(0).mean())
        return Prediction(features, fused, local_rows(each, features.task_slices), each, attention=attention)

    def unlabeled_terms(self, prediction: Prediction, targets: Tensor, weights: Tensor) -> Tensor:
        assert prediction.attention is not None and prediction.per_task is not None
        losses = torch.stack([self.criterion(logits, targets) for logits in prediction.per_task])
        weighted = (prediction.attention * losses).sum(0) * weights
        return torch.stack([weighted[rows].mean() for _, rows in prediction.features.task_slices])
