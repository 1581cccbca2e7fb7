"""Operations that destroy some of an image: occlusion and blur."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from dassl_ssdg.augmenters.base import Augmenter
from dassl_ssdg.core.options import Count, Fraction, Positive
from dassl_ssdg.core.part import to_device_of
from dassl_ssdg.core.registry import AUGMENTER_REGISTRY


@AUGMENTER_REGISTRY.register("cutout")
class Cutout(Augmenter):
    """Blacks out one square of `size` pixels, centred anywhere and clipped at the borders."""

    cacheable = True

    def __init__(self, size: Count = 16) -> None:
        super().__init__()
        self.size = size

    def forward(self, images: Tensor, domains: Tensor) -> Tensor:
        rows, columns = (self._band(images, length) for length in images.shape[2:])
        return images * ~(rows[:, None, :, None] & columns[:, None, None, :])

    def _band(self, images: Tensor, length: int) -> Tensor:
        starts = torch.randint(length, (len(images), 1), generator=self.random) - self.size // 2
        places = torch.arange(length)
        return to_device_of((places >= starts) & (places < starts + self.size), images)


@AUGMENTER_REGISTRY.register("gaussian_blur")
class GaussianBlur(Augmenter):
    """Blurs with a standard deviation between `sigma` / 2 and `sigma` pixels."""

    cacheable = True

    def __init__(self, probability: Fraction = 0.5, sigma: Positive = 2.0) -> None:
        super().__init__()
        self.probability, self.sigma = probability, sigma

    def forward(self, images: Tensor, domains: Tensor) -> Tensor:
        return self.sometimes(images, self.probability, self._blur)

    def _blur(self, images: Tensor) -> Tensor:
        radius = min(math.ceil(3 * self.sigma), max(images.shape[2:]))
        sigmas = self.uniform(len(images), 1, low=self.sigma / 2, high=self.sigma)
        taps = (-0.5 * (torch.arange(-radius, radius + 1) / sigmas) ** 2).softmax(1).repeat_interleave(3, 0)
        # Every channel of every image is a group of one convolution, so each has its own kernel.
        planes = F.pad(images, [radius] * 4, "replicate").flatten(0, 1)[None]
        for kernel in (taps[:, None, :, None], taps[:, None, None, :]):
            planes = F.conv2d(planes, to_device_of(kernel, images), groups=len(taps))
        return planes.reshape(images.shape).clamp_(0, 1)
