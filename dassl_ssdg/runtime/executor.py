"""How a network's passes are run. `accelerate` applies every speed trick, from outside."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from dassl_ssdg.runtime.cpu_layers import use_cpu_layers
from dassl_ssdg.runtime.cuda_graphs import CudaGraphCache

# On a CPU, a larger pass is no faster, and its short-lived buffers raise the peak of memory.
CPU_PASS_PIXELS = 48 * 224 * 224


@dataclass(frozen=True)
class Executor:
    """By default it runs everything plainly: in float32, and one batch at a time."""

    mixed_precision: bool = False
    max_pass_pixels: float = 0
    graphs: CudaGraphCache | None = None

    def autocast(self, device: torch.device, enabled: bool = True) -> torch.autocast:
        return torch.autocast(device.type, torch.bfloat16, enabled=enabled and self.mixed_precision)

    def passes(self, batches: Sequence[Tensor], training: bool) -> list[slice]:
        """Which batches go through the backbone together. Evaluation has no backward pass to share."""
        starts, room = [], 0.0
        for place, pixels in enumerate(batch[:, 0].numel() for batch in batches):
            if pixels > room:
                starts.append(place)
                room = self.max_pass_pixels if training else 0
            room -= pixels
        return list(map(slice, starts, [*starts[1:], None]))

    def feature_map(
        self, backbone: Any, images: Tensor, groups: Sequence[Hashable], training: bool
    ) -> Tensor:
        images = images.contiguous(memory_format=torch.channels_last)
        return (
            self.graphs.feature_map(images, groups)
            if self.graphs and training
            else backbone.feature_map(images)
        )


class Accelerated(nn.Module):
    """A module that leaves it to its `executor` how it is run."""

    executor = Executor()


def accelerate(
    module: nn.Module, device: torch.device, precision: str = "fp32", cuda_graphs: bool = False
) -> None:
    """Moves a module to the device, and makes each network and style engine in it fast there."""
    limit = CPU_PASS_PIXELS if device.type == "cpu" else math.inf
    for child in module.to(device).modules():
        if isinstance(child, Accelerated):
            backbone = dict(child.named_children()).get("backbone")
            if backbone is not None:
                use_cpu_layers(backbone)
                backbone.to(memory_format=torch.channels_last)
            graphs = (
                CudaGraphCache(backbone)
                if backbone is not None and cuda_graphs and device.type == "cuda"
                else None
            )
            child.executor = Executor(precision == "bf16", limit, graphs)
