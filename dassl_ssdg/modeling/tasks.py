"""Tasks, and how the images of a view are laid out among them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, TypeVar

import torch
from torch import Tensor

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Block:
    """Consecutive images of one source domain in one stylised domain; style 0 is the original."""

    size: int
    domain: int = 0
    style: int = 0


@dataclass(frozen=True)
class View:
    """Augmented images `[B, 3, H, W]` in [0, 1], and the blocks that they form.

    From a frozen backbone's cache, `pixels` holds the images' features, `[B, D]`, in their place.
    """

    pixels: Tensor
    blocks: tuple[Block, ...]

    @property
    def is_embedded(self) -> bool:
        return self.pixels.ndim == 2

    @classmethod
    def of(cls, pixels: Tensor, domains: Tensor, styles: int = 1) -> "View":
        """`domains` is on the CPU; `pixels` holds all those images once for each of `styles`."""
        names, sizes = (each.tolist() for each in domains.unique_consecutive(return_counts=True))
        return cls(
            pixels, tuple(Block(*pair, style) for style in range(styles) for pair in zip(sizes, names))
        )

    @property
    def domains(self) -> Tensor:
        return torch.tensor([block.domain for block in self.blocks for _ in range(block.size)])


@dataclass(frozen=True)
class Tasks:
    """A local task for each name, numbered from 0, and then the global task."""

    kind: Literal["single", "domains", "styles"] = "single"
    names: Sequence[str] = ()

    @property
    def local_count(self) -> int:
        return len(self.names)

    def home(self, block: Block) -> int:
        """The local task that these images belong to."""
        return block.style if self.kind == "styles" else block.domain


def runs(blocks: Sequence[Block], key: Callable[[Block], Key]) -> list[tuple[Key, slice]]:
    """The stretches of images over which `key` stays the same."""
    found, start = [], 0
    for value, members in groupby(blocks, key):
        stop = start + sum(block.size for block in members)
        found.append((value, slice(start, stop)))
        start = stop
    return found
