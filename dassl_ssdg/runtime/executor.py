"""How a network's passes are run. `accelerate` applies every speed trick, from outside."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from dassl_ssdg.core.user_code import is_library_code
from dassl_ssdg.runtime import processes
from dassl_ssdg.runtime.cpu_layers import use_cpu_layers
from dassl_ssdg.runtime.cuda_graphs import CudaGraphCache
from dassl_ssdg.runtime.prefix import Prefix
from dassl_ssdg.runtime.sharding import Shard

# On a CPU, a larger pass is no faster, and its short-lived buffers raise the peak of memory.
CPU_PASS_PIXELS = 48 * 224 * 224
DROP_RATES = ("p", "prob", "drop_prob", "drop_rate")  # as torch's and timm's layers name them


@dataclass(frozen=True)
class Pass:
    """Normalised images, or the outputs of their `prefix`. No loss depends on those not `wanted`."""

    inputs: Tensor
    groups: Sequence[Any]
    training: bool
    wanted: Tensor | None = None
    prefix: Prefix | None = None


@dataclass(frozen=True)
class Executor:
    """By default it runs everything plainly: in float32, and one batch at a time."""

    mixed_precision: bool = False
    max_pass_pixels: float = 0
    graphs: CudaGraphCache | None = None
    skips_unwanted: bool = False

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
        self, backbone: Any, work: Pass, grouped: Callable[[Any], AbstractContextManager[None]]
    ) -> Tensor:
        """`grouped` tells the backbone's norm layers of other groups than the pass's own."""

        def compute(inputs: Tensor) -> Tensor:
            inputs = inputs.contiguous(memory_format=torch.channels_last) if inputs.ndim == 4 else inputs
            if work.prefix:
                return work.prefix.feature_map(backbone, inputs)
            if self.graphs and work.training and not processes.is_sharing():
                return self.graphs.feature_map(inputs, work.groups)
            return backbone.feature_map(inputs)

        if shard := Shard.of([group.size for group in work.groups], work.inputs.device):
            with grouped([replace(group, size=size) for group, size in zip(work.groups, shard.sizes)]):
                return shard.run(backbone, compute, work.inputs)
        if work.wanted is None or not self.skips_unwanted or work.wanted.all():
            return compute(work.inputs)
        rows = work.wanted.nonzero()[:, 0] if work.wanted.any() else torch.tensor([0])
        maps = compute(work.inputs[rows])
        return maps.new_zeros(len(work.inputs), *maps.shape[1:]).index_copy(0, rows, maps)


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
            skips = device.type == "cpu" and backbone is not None and _treats_images_apart(backbone)
            child.executor = Executor(precision == "bf16", limit, graphs, skips)


def _treats_images_apart(backbone: nn.Module) -> bool:
    """Whether an image's output is the same in any batch: no batch statistics, draw or unknown code."""
    return not any(
        isinstance(layer, _BatchNorm)
        or not is_library_code(type(layer))
        or any(isinstance(rate := getattr(layer, name, 0), float) and rate > 0 for name in DROP_RATES)
        for layer in backbone.modules()
    )
