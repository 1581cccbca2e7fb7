"""What a trainer is handed at each step. It holds no hidden label and no target image."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Sample:
    """Un-augmented images, ordered by domain.

    Attributes:
        pixels: `[B, 3, H, W]` in [0, 1], on the training device.
        index: `[B]`, each image's position in its set, on the CPU.
        domains: `[B]`, each image's source domain, on the CPU.
        origin: the name of that set, which keeps its random draws apart from another's.
    """

    pixels: Tensor
    index: Tensor
    domains: Tensor
    origin: str = ""


@dataclass(frozen=True)
class Batch:
    labeled: Sample
    labels: Tensor
    unlabeled: Sample
