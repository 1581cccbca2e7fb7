"""Representation self-challenging (Huang et al., ECCV 2020)."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from dassl_ssdg.core.options import Fraction, NonNegative
from dassl_ssdg.core.registry import LOSS_REGISTRY
from dassl_ssdg.losses.base import Evidence, Loss
from dassl_ssdg.modeling.network import Network


@LOSS_REGISTRY.register("self_challenging")
class SelfChallengingLoss(Loss):
    """The supervised loss, with the last feature map's most telling positions or channels zeroed (RSC).

    The images whose true class suffers most are masked: `early` of them, and `late` in the run's second half.
    """

    labeled_views = ("weak",)
    replaces = "supervised"
    needs_backbone = True

    def __init__(
        self, network: Network, weight: NonNegative = 1.0, early: Fraction = 0.3, late: Fraction = 0.5
    ) -> None:
        super().__init__(weight)
        self.pool, self.classify = network.backbone.pool, network.head.global_logits
        self.channel_axis, self.early, self.late = network.backbone.channel_axis, early, late

    def forward(self, evidence: Evidence) -> Tensor:
        seen = evidence.labeled["weak"]
        plain = seen.prediction.features
        assert plain.maps is not None
        maps = plain.maps.float()
        masked = self.pool(maps * self.mask(maps.detach(), seen.classes, bool(self.uniform(1) < 0.5)))
        features = replace(
            plain, overall=masked, local=masked if plain.local is plain.overall else plain.local
        )
        return evidence.reduce(evidence.head.labeled_terms(evidence.head(features, "train"), seen.classes))

    def mask(self, maps: Tensor, classes: Tensor, by_position: bool) -> Tensor:
        axis, probe = self.channel_axis(maps), maps.clone().requires_grad_()
        logits = self.classify(self.pool(probe))
        (gradient,) = torch.autograd.grad(logits.gather(1, classes[:, None]).sum(), probe)
        with torch.no_grad():
            planes = maps.movedim(axis, 1)
            flat = planes.reshape(*planes.shape[:2], -1)
            importance = gradient.movedim(axis, 1).reshape(flat.shape).mean(2, keepdim=True)
            scores, along, divisor = (
                ((importance * flat).sum(1, True), 2, 3) if by_position else (importance, 1, 3.2)
            )
            top = scores.topk(math.ceil(scores.shape[along] / divisor), along).indices
            mask = (
                torch.ones_like(scores)
                .scatter_(along, top, 0)
                .expand_as(flat)
                .reshape(planes.shape)
                .movedim(1, axis)
            )
            change = logits.softmax(1) - self.classify(self.pool(maps * mask)).softmax(1)
            harm = (change.gather(1, classes[:, None])[:, 0] - 1e-4).clamp(min=0)
            rank = round((self.early if self.progress < 0.5 else self.late) * len(maps))
            chosen = harm > harm.sort(descending=True).values[min(rank, len(maps) - 1)]
            return mask.where(chosen.view(-1, *[1] * (maps.ndim - 1)), 1.0)
