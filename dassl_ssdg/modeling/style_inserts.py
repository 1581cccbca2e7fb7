"""Inserts that take style out of feature maps, or put a new one in."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dassl_ssdg.core.capabilities import Capability
from dassl_ssdg.core.options import Count, NonNegative
from dassl_ssdg.core.part import to_device_of
from dassl_ssdg.core.registry import INSERT_REGISTRY
from dassl_ssdg.modeling.inserts import Insert

RESTITUTION = Capability("no insert restitutes features", "Set MODEL.INSERTS.snr on.")
STYLIZATION = Capability("no insert stylises features", "Set MODEL.INSERTS.feature_stylization on.")
STYLIZED_VIEW = "weak+stylized"


class Restitution(nn.Module):
    def __init__(self, channels: int, reduction: int) -> None:
        super().__init__()
        hidden = max(1, channels // reduction)
        self.weight, self.bias = nn.Parameter(torch.ones(channels)), nn.Parameter(torch.zeros(channels))
        self.gate = nn.Sequential(
            nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, channels), nn.Sigmoid()
        )

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """F+, and the pooled F~, F+ and F-. Each is affine in one channel of F, so one pass does."""
        axes, spread = tuple(range(2, features.ndim)), (..., *[None] * (features.ndim - 2))
        mean = features.mean(axes)
        centred = features - mean[spread]
        gain = self.weight * (centred.square().mean(axes) + 1e-5).rsqrt()
        normalised, residue = self.bias.expand_as(mean), mean - self.bias
        share = self.gate(residue).float()
        useful, harmful = normalised + share * residue, normalised + (1 - share) * residue
        output = torch.addcmul(useful[spread], centred, (gain + share * (1 - gain))[spread])
        return output, torch.stack([normalised, useful, harmful])


@INSERT_REGISTRY.register("snr")
class StyleNormalizationAndRestitution(Insert):
    """Instance normalisation that gives back the channels of the residue that a gate picks (SNR; Jin et al.).

    F~ = IN(F), R = F - F~, a = gate(mean R). F+ = F~ + a R goes on, and F- = F~ + (1 - a) R is for the loss.
    The side output `snr.<stage>` is `[3, B, C]`: the means of F~, F+ and F-.
    """

    gives = (RESTITUTION,)

    def __init__(
        self, stage_channels: Sequence[int], stages: tuple[Count, ...] = (1, 2, 3), reduction: Count = 16
    ) -> None:
        super().__init__(stages, stage_channels)
        self.channels = {stage: stage_channels[stage - 1] for stage in stages}
        self.layers = nn.ModuleDict(
            {str(stage): Restitution(size, reduction) for stage, size in self.channels.items()}
        )

    def forward(self, features: Tensor, stage: int, view: str) -> tuple[Tensor, dict[str, Tensor]]:
        output, pooled = self.layers[str(stage)](features)
        return output, {f"snr.{stage}": pooled}


@INSERT_REGISTRY.register("feature_stylization")
class FeatureStylization(Insert):
    """Gives the low frequencies of the view weak+stylized random channel statistics (FSDCL).

    low is a 2 x 2 average of Z, with the batch's mean m and deviation s for each channel.
    Z* = s* (low - m) / s + m* + Z - low, with m* drawn from N(mean of m, (scale * deviation of m)²), and s*
    likewise.
    """

    gives = (STYLIZATION,)

    def __init__(
        self, stage_channels: Sequence[int], stages: tuple[Count, ...] = (2,), scale: NonNegative = 1.0
    ) -> None:
        super().__init__(stages, stage_channels)
        self.scale = scale

    def forward(self, features: Tensor, stage: int, view: str) -> tuple[Tensor, dict[str, Tensor]]:
        if view != STYLIZED_VIEW:
            return features, {}
        pool = F.avg_pool2d if features.ndim == 4 else F.avg_pool1d  # a transformer's tokens lie in a row
        low = F.interpolate(pool(features, 2, ceil_mode=True), features.shape[2:])
        variance, mean = torch.var_mean(low, (0, *range(2, low.ndim)), keepdim=True)
        deviation = (variance + 1e-6).sqrt()
        new_mean, new_deviation = (self._redrawn(each.detach(), len(low)) for each in (mean, deviation))
        return new_deviation * (low - mean) / deviation + new_mean + features - low, {}

    def _redrawn(self, statistic: Tensor, count: int) -> Tensor:
        noise = torch.randn(count, *statistic.shape[1:], generator=self.random)
        return statistic.mean() + self.scale * statistic.std() * to_device_of(noise, statistic)
