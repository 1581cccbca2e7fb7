"""Flips, shifts and crops, on one batched affine warp."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from dassl_ssdg.augmenters.base import Augmenter
from dassl_ssdg.core.options import Fraction, Natural
from dassl_ssdg.core.part import to_device_of
from dassl_ssdg.core.registry import AUGMENTER_REGISTRY

ENLARGEMENT = 1.125


def warp(images: Tensor, matrices: Tensor, mode: str = "nearest", padding: str = "zeros") -> Tensor:
    """`matrices` is `[B, 2, 3]` on the CPU, from output pixels to input pixels, as in Pillow's AFFINE."""
    half = torch.tensor([images.shape[3], images.shape[2]]) / 2
    linear = matrices[:, :, :2] * half
    # grid_sample measures both images from -1 to 1.
    theta = torch.cat([linear, (linear.sum(2) + matrices[:, :, 2] - half)[..., None]], 2) / half[:, None]
    grid = F.affine_grid(to_device_of(theta, images), list(images.shape), align_corners=False)
    return F.grid_sample(images, grid, mode, padding, align_corners=False)


def windows(scales: Tensor, corners: Tensor) -> Tensor:
    """The matrices that look at upright rectangles; both arguments are `[B, 2]`, x and then y."""
    return torch.cat([torch.diag_embed(scales), corners[..., None]], 2)


@AUGMENTER_REGISTRY.register("random_flip")
class RandomFlip(Augmenter):
    """Mirrors left and right, and with `vertical` also top and bottom."""

    cacheable = True

    def __init__(self, probability: Fraction = 0.5, vertical: bool = False) -> None:
        super().__init__()
        self.probability, self.vertical = probability, vertical

    def forward(self, images: Tensor, domains: Tensor) -> Tensor:
        images = self.sometimes(images, self.probability, lambda chosen: chosen.flip(3))
        return self.sometimes(images, self.probability * self.vertical, lambda chosen: chosen.flip(2))


@AUGMENTER_REGISTRY.register("random_translation")
class RandomTranslation(Augmenter):
    """Enlarges by an eighth and crops the original size at a random place."""

    cacheable = True

    def __init__(self, probability: Fraction = 0.5) -> None:
        super().__init__()
        self.probability = probability

    def forward(self, images: Tensor, domains: Tensor) -> Tensor:
        return self.sometimes(images, self.probability, self._shift)

    def _shift(self, images: Tensor) -> Tensor:
        size = torch.tensor([images.shape[3], images.shape[2]])
        enlarged = (size * ENLARGEMENT).round()
        offsets = (self.uniform(len(images), 2) * (enlarged - size)).round()
        scales = (size / enlarged).expand_as(offsets)
        return warp(images, windows(scales, offsets * scales), "bilinear", "border")


@AUGMENTER_REGISTRY.register("random_crop")
class RandomCrop(Augmenter):
    """Pads with black and crops the original size at a random place."""

    cacheable = True

    def __init__(self, padding: Natural = 4) -> None:
        super().__init__()
        self.padding = padding

    def forward(self, images: Tensor, domains: Tensor) -> Tensor:
        corners = torch.randint(-self.padding, self.padding + 1, (len(images), 2), generator=self.random)
        return warp(images, windows(torch.ones(corners.shape), corners.float()))


@AUGMENTER_REGISTRY.register("random_resized_crop")
class RandomResizedCrop(Augmenter):
    """Enlarges a random window with an aspect between 3:4 and 4:3."""

    cacheable = True

    def __init__(self, least_area: Fraction = 0.08) -> None:
        super().__init__()
        self.least_area = least_area

    def forward(self, images: Tensor, domains: Tensor) -> Tensor:
        area = self.uniform(len(images), low=self.least_area)
        aspect = self.uniform(len(images), low=math.log(3 / 4), high=math.log(4 / 3)).exp()
        scales = torch.stack([area * aspect, area / aspect], 1).sqrt().clamp(max=1)
        corners = (
            self.uniform(len(images), 2) * (1 - scales) * torch.tensor([images.shape[3], images.shape[2]])
        )
        return warp(images, windows(scales, corners), "bilinear", "border")
