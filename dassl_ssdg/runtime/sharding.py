"""One pass through a backbone, divided among the processes.

Each process runs the whole trainer on the whole batch, except that it sends only its share of the images
through the backbone, and gets the other outputs from the rest. So no part can tell how many processes there
are.

Two operations, each the other's derivative, keep gradients of any order whole (Shoeybi et al., 2019): `Copy`
takes what all processes have alike into the divided pass, and `Sum` adds up what comes out of it.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _NormBase

from dassl_ssdg.core.seeding import derive_seed
from dassl_ssdg.runtime import processes
from dassl_ssdg.runtime.device import seed_torch
from dassl_ssdg.runtime.parameters import with_parameters

MIN_IMAGES = 2  # of each group in each process, for batch statistics


def summed(tensors: Sequence[Tensor]) -> list[Tensor]:
    """Over the processes, in one message."""
    flat = torch.cat([each.flatten() for each in tensors])
    dist.all_reduce(flat)
    pieces = flat.split([each.numel() for each in tensors])
    return [torch.empty_like(each).copy_(piece.view(each.shape)) for piece, each in zip(pieces, tensors)]


class Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(summed(tensors))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        return Copy.apply(*gradients)


class Copy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.set_materialize_grads(False)  # a parameter that a pass does not use gets no gradient
        return tuple(each.view_as(each) for each in tensors)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> Any:
        known = [each for each in gradients if each is not None]
        sums = iter(Sum.apply(*known) if known else ())
        return tuple(None if each is None else next(sums) for each in gradients)


class Shard:
    """This process's rows of a batch, which are its share of each group. `sizes` are of those shares."""

    def __init__(self, sizes: Sequence[int], device: torch.device) -> None:
        self.total, count, rank = sum(sizes), processes.count(), dist.get_rank()
        shares = [rows[rows % count == rank] for rows in torch.arange(self.total).split(list(sizes))]
        self.sizes, self.rows = list(map(len, shares)), torch.cat(shares).to(device, non_blocking=True)

    @classmethod
    def of(cls, sizes: Sequence[int], device: torch.device) -> "Shard | None":
        """None if this process is to compute the whole batch itself."""
        is_divided = processes.is_sharing() and min(sizes) >= MIN_IMAGES * processes.count()
        return cls(sizes, device) if is_divided else None

    def scatter(self, whole: Tensor) -> Tensor:
        return (Copy.apply(whole)[0] if whole.requires_grad else whole)[self.rows]

    def gather(self, own: Tensor) -> Tensor:
        return Sum.apply(own.new_zeros(self.total, *own.shape[1:]).index_copy(0, self.rows, own))[0]

    def run(self, backbone: Any, compute: Callable[[Tensor], Tensor], batch: Tensor) -> Tensor:
        trained = {name: each for name, each in backbone.named_parameters() if each.requires_grad}
        copies = Copy.apply(*trained.values()) if trained and torch.is_grad_enabled() else ()
        devices = [batch.device] if batch.is_cuda else []
        # Dropout draws a different amount in each process, which must not shift the draws that they share.
        with torch.random.fork_rng(devices), ExitStack() as hooks:
            seed_torch(derive_seed(torch.initial_seed(), dist.get_rank(), self.total), batch.device)
            for stage in map(backbone.get_submodule, backbone.stages):
                if stage._forward_hooks:  # inserts and feature augmenters see the whole batch
                    hooks.enter_context(
                        stage.register_forward_hook(lambda *seen: self.gather(seen[2]), prepend=True)
                    )
                    hooks.enter_context(stage.register_forward_hook(lambda *seen: self.scatter(seen[2])))
            own = self.scatter(batch)
            return self.gather(with_parameters(backbone, dict(zip(trained, copies)), lambda: compute(own)))


@torch.no_grad()
def keep_alike(trainer: nn.Module, backbones: Iterable[nn.Module]) -> None:
    """Averages the running statistics, and the gradients that each process made with its own rounding."""
    if not processes.is_sharing():
        return
    divided = {parameter for backbone in backbones for parameter in backbone.parameters()}
    tensors = [each.grad for each in trainer.parameters() if each not in divided and each.grad is not None]
    for layer in trainer.modules():
        if isinstance(layer, _NormBase) and layer.training:
            tensors += [each for each in (layer.running_mean, layer.running_var) if each is not None]
    for tensor, total in zip(tensors, summed(tensors) if tensors else ()):
        tensor.data.copy_(total / processes.count())
