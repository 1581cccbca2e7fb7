"""Views of a batch, tasks, and how the images of a view are laid out among the tasks."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Literal, TypeVar

import torch
from torch import Tensor

from dassl_ssdg.core.part import to_device_of
from dassl_ssdg.runtime.prefix import Prefix

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Block:
    """Consecutive images of one source domain in one stylised domain; style 0 is the original."""

    size: int
    domain: int = 0
    style: int = 0


class Rows:
    """What every kind of view has: a row for each image, the blocks that those form, and the view's name."""

    blocks: tuple[Block, ...]
    name: str

    def __len__(self) -> int:
        return sum(block.size for block in self.blocks)

    @property
    def domains(self) -> Tensor:
        return torch.tensor([block.domain for block in self.blocks for _ in range(block.size)])


@dataclass(frozen=True)
class View(Rows):
    """Augmented images `[B, 3, H, W]` in [0, 1]. No loss depends on those that are not `wanted`, `[B]`."""

    pixels: Tensor
    blocks: tuple[Block, ...]
    name: str = ""
    wanted: Tensor | None = None

    @property
    def rows(self) -> Tensor:
        return self.pixels

    def with_rows(self, rows: Tensor, blocks: tuple[Block, ...]) -> "View":
        return View(rows, blocks, self.name)


@dataclass(frozen=True)
class StageView(Rows):
    """A view whose outputs of the backbone's fixed `prefix` are known, so that only the later stages run."""

    prefix: Prefix
    rows: Tensor
    blocks: tuple[Block, ...]
    name: str = ""
    wanted: Tensor | None = None

    def with_rows(self, rows: Tensor, blocks: tuple[Block, ...]) -> "StageView":
        return StageView(self.prefix, rows, blocks, self.name)


@dataclass(frozen=True)
class FeatureView(Rows):
    """A view whose features, `[B, D]`, are already known, so that only the head is left to run."""

    features: Tensor
    blocks: tuple[Block, ...]
    name: str = ""

    @property
    def rows(self) -> Tensor:
        return self.features

    def with_rows(self, rows: Tensor, blocks: tuple[Block, ...]) -> "FeatureView":
        return FeatureView(rows, blocks, self.name)


AnyView = View | StageView | FeatureView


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
    joined = torch.cat([view.rows.unflatten(0, (styles, -1)) for view in (first, second)], 1)
    order = to_device_of(order, joined)
    # Indexing keeps pixels channels last, and `index_select` is faster on features.
    ordered = joined.index_select(1, order) if joined.ndim == 3 else joined[:, order]
    return first.with_rows(ordered.flatten(0, 1), blocks_of(domains, styles))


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
