"""The contracts of augmenters, and the draws that several of them need."""

from collections.abc import Callable

import torch
from torch import Tensor

from dassl_ssdg.core.part import Part, to_device_of
from dassl_ssdg.core.registry import AUGMENTER_REGISTRY, FEATURE_AUGMENTER_REGISTRY


@AUGMENTER_REGISTRY.require
class Augmenter(Part):
    """The contract: return changed images of the same shape, and leave the given ones as they are.

    Attributes:
        cacheable: whether an image's result depends on that image and `self.random` alone: not on its batch,
            its domain or the run's progress. Only then may a frozen backbone's features of it be cached.
    """

    cacheable = False

    def forward(self, images: Tensor, domains: Tensor) -> Tensor:
        """`images` is `[B, 3, H, W]` in [0, 1]; `domains` is `[B]`, on the CPU."""
        raise NotImplementedError

    def choose(self, images: Tensor, probability: float) -> Tensor:
        """The rows that won an independent draw, on the CPU."""
        return (self.uniform(len(images)) < probability).nonzero()[:, 0]

    def sometimes(self, images: Tensor, probability: float, change: Callable[[Tensor], Tensor]) -> Tensor:
        """Applies `change` to each image with that probability, and spends nothing on the others."""
        rows = to_device_of(self.choose(images, probability), images)
        return images.index_put((rows,), change(images[rows])) if len(rows) else images


@FEATURE_AUGMENTER_REGISTRY.require
class FeatureAugmenter(Part):
    """The contract: change a backbone stage's output in the passes that have gradients."""

    needs_backbone = True

    def forward(self, features: Tensor, stage: int, domains: Tensor) -> Tensor:
        """`features` is one view's `[B, C, ...]`; stages count from 1. Return it as it is to do nothing."""
        raise NotImplementedError


def per_image(values: Tensor, images: Tensor) -> Tensor:
    """One host value for each image, shaped to multiply them."""
    return to_device_of(values, images)[:, None, None, None]


def draw_partners(domains: Tensor, random: torch.Generator) -> Tensor:
    """For each image, a random one of another domain; with a single domain, any other image."""
    count = len(domains)
    _, homes, sizes = domains.unique(return_inverse=True, return_counts=True)
    if len(sizes) == 1:
        homes, sizes = torch.arange(count), torch.ones(count, dtype=torch.long)
    if count == 1:
        return homes
    starts = sizes.cumsum(0) - sizes
    ranks = torch.randint(2**62, (count,), generator=random) % (count - sizes[homes])
    return homes.argsort(stable=True)[ranks + (ranks >= starts[homes]) * sizes[homes]]
