"""Low-rank adaptation (LoRA; Hu et al., 2022)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dassl_ssdg.core.capabilities import BACKBONE_GRADIENTS, FIXED_LAYERS
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.options import Count, Positive
from dassl_ssdg.core.registry import TUNING_REGISTRY
from dassl_ssdg.modeling.backbones import Backbone
from dassl_ssdg.modeling.tuning import Tuning, last_stages


class LoraLinear(nn.Module):
    """A linear layer whose weight, `[O, I]`, is the fixed base's plus scale * up `[O, r]` @ down `[r, I]`."""

    def __init__(self, base: nn.Linear, rank: int, scale: float) -> None:
        super().__init__()
        self.base, self.scale = base, scale
        self.down = nn.Parameter(torch.randn(rank, base.in_features) / base.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(base.out_features, rank))

    @property
    def weight(self) -> Tensor:
        """Some attention layers read it, and never call this one."""
        return self.base.weight + self.scale * self.up @ self.down

    @property
    def bias(self) -> Tensor | None:
        return self.base.bias

    def forward(self, input: Tensor) -> Tensor:
        return self.base(input) + F.linear(self.scale * F.linear(input, self.down), self.up)


@TUNING_REGISTRY.register("lora")
class Lora(Tuning):
    """Only a change of low rank to some linear layers trains (LoRA). Its scale is `alpha` / `rank`.

    `layers` are the last words of their names, and `count` keeps to the last so many stages.
    """

    needs, gives = (BACKBONE_GRADIENTS,), (FIXED_LAYERS,)

    def __init__(
        self,
        rank: Count = 8,
        alpha: Positive = 8.0,
        layers: tuple[str, ...] = ("qkv", "proj"),
        count: Count | None = None,
    ) -> None:
        self.rank, self.alpha, self.layers, self.count = rank, alpha, layers, count

    def apply(self, backbone: Backbone) -> None:
        linear = {
            name: layer
            for stage in last_stages(backbone, self.count)
            for name, layer in backbone.get_submodule(stage).named_modules(prefix=stage)
            if isinstance(layer, nn.Linear)
        }
        kinds = dict.fromkeys(name.rpartition(".")[2] for name in linear)
        if lacking := [name for name in self.layers or ("",) if name not in kinds]:
            others = (
                f"Set MODEL.TUNING.LAYERS to some of: {', '.join(kinds)}."
                if kinds
                else "Choose a transformer."
            )
            raise InputError(f"This backbone has no linear layer '{lacking[0]}' for LoRA to adapt. {others}")
        backbone.requires_grad_(False)
        for name, layer in linear.items():
            if name.rpartition(".")[2] in self.layers:
                backbone.set_submodule(name, LoraLinear(layer, self.rank, self.alpha / self.rank))


@torch.no_grad()
def merge_lora(backbone: nn.Module) -> None:
    """Leaves the plain layers, with the changes in their weights."""
    for name, layer in list(backbone.named_modules()):
        if isinstance(layer, LoraLinear):
            layer.base.weight = nn.Parameter(layer.weight)
            backbone.set_submodule(name, layer.base)
