"""Views of a batch, tasks, and how the images of a view are laid out among the tasks."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Literal, TypeVar

import torch
from torch import Tensor

from dassl_ssdg.core.part import to_device_of

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Block:
    """Consecutive images of one source domain in one stylised domain; style 0 is the original."""

    size: int
    domain: int = 0
    style: int = 0


class Rows:
    """What both kinds of view have: a row for each image, the blocks that those form, and the view's name."""

    blocks: tuple[Block, ...]
    name: str

    def __len__(self) -> int:
        return sum(block.size for block in self.blocks)

    @property
    def domains(self) -> Tensor:
        return torch.tensor([block.domain for block in self.blocks for _ in range(block.size)])


@dataclass(frozen=True)
class View(Rows):
    """Augmented images `[B, 3, H, W]` in [0, 1]."""

    pixels: Tensor
    blocks: tuple[Block, ...]
    name: str = ""


@dataclass(frozen=True)
class FeatureView(Rows):
    """A view whose features, `[B, D]`, are already known, so that only the head is left to run."""

    features: Tensor
    blocks: tuple[Block, ...]
    name: str = ""


AnyView = View | FeatureView


def blocks_of(domains: Tensor, styles: int = 1) -> tuple[Block, ...]:
    """For images of these domains, on the CPU, that a view holds once for each of `styles`."""
    return _blocks(tuple(domains.tolist()), styles)


@lru_cache(maxsize=64)  # nearly every step has the same
def _blocks(domains: tuple[int, ...], styles: int) -> tuple[Block, ...]:
    pairs = [(len(list(members)), domain) for domain, members in groupby(domains)]
    return tuple(Block(*pair, style) for style in range(styles) for pair in pairs)


def interleaved(first: AnyView, second: AnyView, order: Tensor, domains: Tensor) -> AnyView:
    """The images of both views in `order`, within each stylised domain. `domains` is in that order too."""
    styles = first.blocks[-1].style + 1
    rows = [view.pixels if isinstance(view, View) else view.features for view in (first, second)]
    joined = torch.cat([each.unflatten(0, (styles, -1)) for each in rows], 1)
    order = to_device_of(order, joined)
    # Indexing keeps pixels channels last, and `index_select` is faster on features.
    ordered = joined.index_select(1, order) if joined.ndim == 3 else joined[:, order]
    return type(first)(ordered.flatten(0, 1), blocks_of(domains, styles), first.name)


@dataclass(frozen=True)
class Tasks:
    """A local task for each name, numbered from 0, and then the global task."""

    kind: Literal["single", "domains", "styles"] = "single"
    names: Sequence[str] = ()

    @property
    def local_count(self) -> int:
        return len(self.names)

    def task_of(self, block: Block) -> int:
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
