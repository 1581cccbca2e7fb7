"""What a trainer is handed at each step. It holds no hidden label and no target image."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from dassl_ssdg.core.part import to_device_of


@dataclass(frozen=True)
class Sample:
    """Un-augmented images, ordered by domain.

    Attributes:
        load: from `index` to `pixels`, so that images which nothing reads are never fetched.
        index: `[B]`, each image's position in its set, on the CPU.
        domains: `[B]`, each image's source domain, on the CPU.
        origin: the name of that set, which keeps its random draws apart from another's.
    """

    load: Callable[[Tensor], Tensor]
    index: Tensor
    domains: Tensor
    origin: str = ""

    @cached_property
    def pixels(self) -> Tensor:
        """`[B, 3, H, W]` in [0, 1], on the training device."""
        return self.load(self.index)

    def select(self, rows: Tensor) -> "Sample":
        return Sample(self.load, self.index[rows], self.domains[rows], self.origin)


@dataclass(frozen=True)
class Batch:
    labeled: Sample
    labels: Tensor
    unlabeled: Sample

    def of_domains(self, is_chosen: Callable[[Tensor], Tensor]) -> "Batch":
        """The images for whose domains `is_chosen` is true."""
        labeled, unlabeled = (
            is_chosen(each.domains).nonzero()[:, 0] for each in (self.labeled, self.unlabeled)
        )
        labels = self.labels[to_device_of(labeled, self.labels)]
        return Batch(self.labeled.select(labeled), labels, self.unlabeled.select(unlabeled))
