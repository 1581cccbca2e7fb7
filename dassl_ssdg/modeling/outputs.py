"""What passes from the backbone to the head, and from the head to labelers and losses."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

Purpose = Literal["pseudo_label", "train", "test"]
Homes = list[tuple[int, slice]]


@dataclass(frozen=True)
class Features:
    """The float32 features of one view. Under a shared norm, `overall`, `own` and `each` are the same.

    Attributes:
        overall: `[B, D]`, through the global task's norm.
        groups: the rows that shared batch statistics there.
        homes: each local task with its rows; empty if local tasks would only repeat the global one.
        own: `[B, D]`, each image through its own local task's norm.
        each: `[K, B, D]`, through every local task's norm; only for testing and for heads that ask.
        maps: the last feature map that `overall` was pooled from; None if that came from the feature cache.
    """

    overall: Tensor
    groups: list[slice]
    homes: Homes
    own: Tensor
    each: Tensor | None
    maps: Tensor | None


@dataclass(frozen=True)
class Prediction:
    """The logits of one view: `[B, C]` of the global task, and `own` and `each` as in `Features`."""

    features: Features
    logits: Tensor
    own: Tensor
    each: Tensor | None = None
    attention: Tensor | None = None  # `[K, B]`, if the global prediction is a weighted mean of `each`


def own_rows(each: Tensor, homes: Homes) -> Tensor:
    """From `[K, B, ...]`, every image's entry under its own task."""
    return torch.cat([each[task, rows] for task, rows in homes])
