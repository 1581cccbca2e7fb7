"""MetaReg (Balaji et al., NeurIPS 2018)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dassl_ssdg.core.capabilities import SEVERAL_DOMAINS
from dassl_ssdg.core.options import NonNegative, Positive
from dassl_ssdg.core.part import to_device_of
from dassl_ssdg.core.registry import LOSS_REGISTRY
from dassl_ssdg.losses.base import Evidence, Loss


@LOSS_REGISTRY.register("meta_regularization")
class MetaRegularizationLoss(Loss):
    """A weighted L1 penalty on the head, Σ φ |W|, with φ `[C, D]` learned across domains (MetaReg).

    Each domain has a probe: a linear classifier on the detached features. φ learns to make one step of a
    random domain's probe, under its penalty, lower that probe's loss on another domain.
    """

    labeled_views = ("weak",)
    needs = (SEVERAL_DOMAINS,)

    def __init__(
        self,
        num_domains: int,
        num_classes: int,
        feature_dim: int,
        weight: NonNegative = 1.0,
        inner_lr: Positive = 0.01,
    ) -> None:
        super().__init__(weight)
        self.probes = nn.Parameter(0.01 * torch.randn(num_domains, num_classes, feature_dim))
        self.penalties = nn.Parameter(torch.zeros(num_classes, feature_dim))
        self.inner_lr = inner_lr

    def forward(self, evidence: Evidence) -> Tensor:
        seen = evidence.labeled["weak"]
        features, domains = seen.prediction.features.overall.detach(), seen.domains.unique().tolist()

        def error(weights: Tensor, domain: int) -> Tensor:
            rows = to_device_of((seen.domains == domain).nonzero()[:, 0], features)
            return F.cross_entropy(features[rows] @ weights.T, seen.classes[rows])

        order = torch.randperm(len(domains), generator=self.random).tolist()
        source, other = domains[order[0]], domains[order[-1]]
        probe = self.probes[source].detach().requires_grad_()
        (gradient,) = torch.autograd.grad(error(probe, source), probe)
        stepped = probe.detach() - self.inner_lr * (gradient + self.penalties * probe.detach().sign())
        learning = torch.stack([error(self.probes[domain], domain) for domain in domains]).mean() + error(
            stepped, other
        )
        return (self.penalties.detach() * evidence.head.class_weights.abs()).sum() + learning
