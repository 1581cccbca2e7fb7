"""What passes from the backbone to the head, and from the head to labelers and losses."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import torch
from torch import Tensor

Purpose = Literal["pseudo_label", "train", "test"]
TaskSlices = list[tuple[int, slice]]


@dataclass(frozen=True)
class Features:
    """The float32 features of one view. Under a shared norm, `overall`, `local` and `per_task` are equal.

    Attributes:
        overall: `[B, D]`, through the global task's norm.
        groups: the rows that shared batch statistics there.
        task_slices: each local task with its rows; empty if local tasks would only repeat the global one.
        local: `[B, D]`, each image through its own local task's norm.
        per_task: `[K, B, D]`, through every local task's norm; only for testing and for heads that ask.
        maps: the last feature map that `overall` was pooled from; None for a `FeatureView`.
        side_outputs: what the inserts gave in the global task's pass, by name.
    """

    overall: Tensor
    groups: list[slice]
    task_slices: TaskSlices
    local: Tensor
    per_task: Tensor | None
    maps: Tensor | None
    side_outputs: Mapping[str, Tensor] = field(default_factory=dict)


@dataclass(frozen=True)
class Prediction:
    """The logits of one view: `[B, C]` of the global task, and `local` and `per_task` as in `Features`."""

    features: Features
    logits: Tensor
    local: Tensor
    per_task: Tensor | None = None
    attention: Tensor | None = None  # `[K, B]`, if the global prediction is a weighted mean of `per_task`


def local_rows(per_task: Tensor, task_slices: TaskSlices) -> Tensor:
    """From `[K, B, ...]`, every image's entry under its own task."""
    return torch.cat([per_task[task, rows] for task, rows in task_slices])
