"""Pillow's colour operations with an amount for each image; `amounts` is `[B, 1, 1, 1]`."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from dassl_ssdg.augmenters.base import Augmenter, per_image
from dassl_ssdg.core.options import Fraction
from dassl_ssdg.core.registry import AUGMENTER_REGISTRY


def kernels() -> Any:
    """torchvision's, imported late: that takes longer than all else that planning a study needs."""
    from torchvision.transforms.v2 import functional

    return functional


def brightness(images: Tensor, amounts: Tensor) -> Tensor:
    return (images * amounts).clamp_(0, 1)


def saturation(images: Tensor, amounts: Tensor) -> Tensor:
    return torch.lerp(kernels().rgb_to_grayscale(images), images, amounts).clamp_(0, 1)


def contrast(images: Tensor, amounts: Tensor) -> Tensor:
    grey = kernels().rgb_to_grayscale(images).mean((2, 3), keepdim=True)
    return torch.lerp(grey, images, amounts).clamp_(0, 1)


def sharpness(images: Tensor, amounts: Tensor) -> Tensor:
    # Pillow smooths with a 3 x 3 box whose centre counts five times, and leaves the border as it is.
    # torchvision's kernel sends that box to the GPU and waits for it.
    smooth = images.clone()
    smooth[..., 1:-1, 1:-1].lerp_(F.avg_pool2d(images, 3, 1), 9 / 13)
    return torch.lerp(smooth, images, amounts).clamp_(0, 1)


def posterize(images: Tensor, bits: Tensor) -> Tensor:
    step = 2 ** (8 - bits.floor())
    return ((images * 255).round_() / step).floor_() * step / 255


def solarize(images: Tensor, thresholds: Tensor) -> Tensor:
    return torch.where((images * 255).round_() < thresholds, images, 1 - images)


def equalize(images: Tensor, amounts: Tensor) -> Tensor:
    return kernels().equalize((images * 255).round_().to(torch.uint8)) / 255


def autocontrast(images: Tensor, amounts: Tensor) -> Tensor:
    # torchvision's kernel indexes by a mask, which waits for the GPU.
    low, high = images.amin((2, 3), keepdim=True), images.amax((2, 3), keepdim=True)
    return torch.where(high > low, (images - low) / (high - low), images)


@AUGMENTER_REGISTRY.register("color_jitter")
class ColorJitter(Augmenter):
    """Scales brightness, contrast and saturation, in that order, by factors around 1."""

    cacheable = True

    def __init__(
        self, brightness: Fraction = 0.4, contrast: Fraction = 0.4, saturation: Fraction = 0.4
    ) -> None:
        super().__init__()
        self.spreads = (brightness, contrast, saturation)

    def forward(self, images: Tensor, domains: Tensor) -> Tensor:
        for operation, spread in zip((brightness, contrast, saturation), self.spreads):
            if spread:
                factors = self.uniform(len(images), low=1 - spread, high=1 + spread)
                images = operation(images, per_image(factors, images))
        return images


@AUGMENTER_REGISTRY.register("random_grayscale")
class RandomGrayscale(Augmenter):
    """Takes the colour out of some images."""

    cacheable = True

    def __init__(self, probability: Fraction = 0.2) -> None:
        super().__init__()
        self.probability = probability

    def forward(self, images: Tensor, domains: Tensor) -> Tensor:
        return self.sometimes(images, self.probability, lambda chosen: kernels().rgb_to_grayscale(chosen, 3))
