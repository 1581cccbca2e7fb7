"""FixMatch's RandAugment: operations and magnitudes drawn anew for every image."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from dassl_ssdg.augmenters import color
from dassl_ssdg.augmenters.base import Augmenter, per_image
from dassl_ssdg.augmenters.geometry import warp
from dassl_ssdg.options import Count
from dassl_ssdg.part import beside
from dassl_ssdg.registry import AUGMENTER_REGISTRY


@dataclass(frozen=True)
class Operation:
    """`apply` takes images and an amount for each, `[B]` on the CPU, drawn between `low` and `high`."""

    apply: Callable[[Tensor, Tensor], Tensor]
    low: float = 0
    high: float = 0


def _recolor(operation: Callable[[Tensor, Tensor], Tensor], images: Tensor, amounts: Tensor) -> Tensor:
    return operation(images, per_image(amounts, images))


def _skew(axis: int, column: int, images: Tensor, amounts: Tensor) -> Tensor:
    """Sets one entry of the identity matrix: a shear, or in column 2 a shift by a fraction of the side."""
    matrices = torch.eye(2, 3).repeat(len(images), 1, 1)
    matrices[:, axis, column] = amounts * (images.shape[3 - axis] if column == 2 else 1)
    return warp(images, matrices)


def _rotate(images: Tensor, degrees: Tensor) -> Tensor:
    cos, sin = degrees.deg2rad().cos(), degrees.deg2rad().sin()
    turns = torch.stack([cos, -sin, sin, cos], 1).view(-1, 2, 2)
    centre = torch.tensor([images.shape[3], images.shape[2]]) / 2
    return warp(images, torch.cat([turns, (centre - turns @ centre)[..., None]], 2))


OPERATIONS = {
    "identity": Operation(lambda images, amounts: images),
    "autocontrast": Operation(color.autocontrast),
    "equalize": Operation(color.equalize),
    "brightness": Operation(partial(_recolor, color.brightness), 0.05, 0.95),
    "color": Operation(partial(_recolor, color.saturation), 0.05, 0.95),
    "contrast": Operation(partial(_recolor, color.contrast), 0.05, 0.95),
    "sharpness": Operation(partial(_recolor, color.sharpness), 0.05, 0.95),
    "posterize": Operation(partial(_recolor, color.posterize), 4, 8),
    "solarize": Operation(partial(_recolor, color.solarize), 0, 256),
    "rotate": Operation(_rotate, -30, 30),
    "shear_x": Operation(partial(_skew, 0, 1), -0.3, 0.3),
    "shear_y": Operation(partial(_skew, 1, 0), -0.3, 0.3),
    "translate_x": Operation(partial(_skew, 0, 2), -0.3, 0.3),
    "translate_y": Operation(partial(_skew, 1, 2), -0.3, 0.3),
}


@AUGMENTER_REGISTRY.register("randaugment_fixmatch")
class RandAugment(Augmenter):
    """Applies `count` of fourteen operations, drawn with replacement, each at a uniform magnitude."""

    def __init__(self, count: Count = 2) -> None:
        super().__init__()
        self.count = count

    def forward(self, images: Tensor, domains: Tensor) -> Tensor:
        images = images.clone()
        for _ in range(self.count):
            choices = torch.randint(len(OPERATIONS), (len(images),), generator=self.random)
            for number, operation in enumerate(OPERATIONS.values()):
                rows = beside((choices == number).nonzero()[:, 0], images)
                if len(rows):
                    amounts = self.uniform(len(rows), low=operation.low, high=operation.high)
                    images[rows] = operation.apply(images[rows], amounts)
        return images
