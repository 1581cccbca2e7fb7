"""MixStyle (Zhou et al., ICLR 2021)."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

from dassl_ssdg.augmenters.base import FeatureAugmenter, draw_partners
from dassl_ssdg.core.options import Count, Fraction, Positive
from dassl_ssdg.core.part import to_device_of
from dassl_ssdg.core.registry import FEATURE_AUGMENTER_REGISTRY
from dassl_ssdg.modeling.inserts import check_stages


def mix_statistics(features: Tensor, partners: Tensor, shares: Tensor) -> Tensor:
    """Gives each image `shares` of its own channel means and deviations, and the rest of its partner's."""
    axes = tuple(range(2, features.ndim))
    variance, mean = torch.var_mean(features.detach().float(), axes, keepdim=True)
    deviation = (variance + 1e-6).sqrt()
    shares = shares.view(-1, *[1] * (features.ndim - 1))
    scale = torch.lerp(deviation[partners], deviation, shares) / deviation
    shift = torch.lerp(mean[partners], mean, shares) - mean * scale
    return torch.addcmul(shift, features, scale).to(features.dtype)


@FEATURE_AUGMENTER_REGISTRY.register("mixstyle")
class MixStyle(FeatureAugmenter):
    """Mixes the channel statistics of pairs of images after some stages of the backbone."""

    def __init__(
        self,
        stage_count: int,
        stages: tuple[Count, ...] = (1, 2, 3),
        probability: Fraction = 0.5,
        alpha: Positive = 0.1,
        mix: Literal["random", "crossdomain"] = "random",
    ) -> None:
        super().__init__()
        check_stages("mixstyle", stages, stage_count)
        self.stages, self.probability, self.alpha, self.mix = stages, probability, alpha, mix

    def forward(self, features: Tensor, stage: int, domains: Tensor) -> Tensor:
        # A map of one position has no deviation.
        if stage not in self.stages or features[0, 0].numel() == 1 or self.uniform(1) >= self.probability:
            return features
        if self.mix == "random":
            partners = torch.randperm(len(features), generator=self.random)
        else:
            partners = draw_partners(domains, self.random)
        numbers = np.random.default_rng(int(torch.randint(2**62, (), generator=self.random)))
        shares = torch.from_numpy(numbers.beta(self.alpha, self.alpha, len(features))).float()
        return mix_statistics(features, to_device_of(partners, features), to_device_of(shares, features))
