"""BatchNorm of all the groups of a batch at once, with no split and no join, for a compiler to fuse.

The groups are given as tensors, so one compiled pass serves any sizes of theirs.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Membership(NamedTuple):
    """Matrices of ones and zeros, for `B` images in `G` groups and `T` tasks."""

    images: Tensor  # [G, B], the images of each group
    tasks: Tensor  # [G, T], the task whose layer normalises each group
    tracked: Tensor  # [T, G], the groups that move each task's running statistics

    @classmethod
    def of(cls, groups: Sequence[Any], task_count: int, device: torch.device) -> "Membership":
        images = torch.eye(len(groups)).repeat_interleave(torch.tensor([each.size for each in groups]), 1)
        tasks = F.one_hot(torch.tensor([each.task % task_count for each in groups]), task_count).float()
        tracked = tasks.T.contiguous() * torch.tensor([each.tracked for each in groups])
        return cls(*(each.to(device, non_blocking=True) for each in (images, tasks, tracked)))


def is_plain(layer: nn.Module) -> bool:
    """Whether `joint_batch_norm` computes all that this layer does."""
    return (
        type(layer) is nn.BatchNorm2d and layer.affine and layer.track_running_stats and bool(layer.momentum)
    )


def joint_batch_norm(batch: Tensor, layers: Sequence[Any], membership: Membership) -> Tensor:
    """What training each task's layer on its groups in turn would give, running statistics included."""
    values, images, first = batch.float(), membership.images, layers[0]
    counts = images.sum(1, keepdim=True) * (batch.shape[2] * batch.shape[3])
    # Squares taken around the running mean do not cancel, and need no pass of their own for the mean.
    centre = torch.stack([each.running_mean for each in layers]).mean(0)
    values = values - centre[:, None, None]
    mean = _product(images, values.sum((2, 3))) / counts
    variance = (_product(images, values.square().sum((2, 3))) / counts - mean.square()).clamp(min=0)
    _track(layers, membership.tracked, mean + centre, variance * counts / (counts - 1))
    weight = _product(membership.tasks, torch.stack([each.weight for each in layers]))
    bias = _product(membership.tasks, torch.stack([each.bias for each in layers]))
    scale = weight * torch.rsqrt(variance + first.eps)
    scale, shift = (_product(images.T, each)[..., None, None] for each in (scale, bias - mean * scale))
    return (values * scale + shift).to(batch.dtype)


@torch.no_grad()
def _track(layers: Sequence[Any], tracked: Tensor, mean: Tensor, variance: Tensor) -> None:
    momentum, updates = layers[0].momentum, tracked.sum(1, keepdim=True)
    # Each later group of a task discounts the earlier ones.
    shares = tracked * momentum * (1 - momentum) ** (updates - tracked.cumsum(1))
    kept, means, variances = (1 - momentum) ** updates, _product(shares, mean), _product(shares, variance)
    for task, layer in enumerate(layers):
        layer.running_mean.copy_(kept[task] * layer.running_mean + means[task])
        layer.running_var.copy_(kept[task] * layer.running_var + variances[task])
        layer.num_batches_tracked.add_(updates[task, 0].long())


def _product(left: Tensor, right: Tensor) -> Tensor:
    """Of small matrices. Unlike `@`, this stays in float32 under autocast, and fuses with its neighbours."""
    return (left[:, :, None] * right).sum(1)
