"""A frozen backbone's features, computed once for each picture and shared by every run.

A feature depends on the picture, the weights, the preprocessing and the number of the draw. It depends on no
seed, split or other image, so a target domain can never reach a run through the cache.
"""

import json
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from dassl_ssdg.config import Config
from dassl_ssdg.core.formats import COMPUTATION_VERSION
from dassl_ssdg.core.seeding import derive_seed
from dassl_ssdg.data.cache import cache_folder
from dassl_ssdg.data.store import Images
from dassl_ssdg.evaluation.evaluator import Inputs, pixel_view
from dassl_ssdg.feature_cache.keys import layers_digest, weights_digest
from dassl_ssdg.feature_cache.store import FeatureStore
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.modeling.views import AnyView, Block, FeatureView, View
from dassl_ssdg.runtime import processes

BATCH_PIXELS = {"cpu": 16 * 224 * 224, "cuda": 128 * 224 * 224}
MAX_BATCH = 128


@dataclass(frozen=True)
class Draw:
    """One fixed draw of a random view. `augment` takes one image, `[1, 3, H, W]`, and a seed."""

    view: str
    number: int
    description: str
    augment: Callable[[Tensor, int], Tensor]


class FeatureCache:
    """`shape` is of what is kept for one image, and `known_view` makes a view of such rows."""

    is_partial = False

    def __init__(self, network: Network, cfg: Config) -> None:
        self.network, self.cfg = network, cfg
        self.shape: tuple[int, ...] = (network.backbone.feature_dim,)
        self.known_view: Callable[..., AnyView] = FeatureView
        self._opened: dict[tuple[Images, Draw | None], CachedFeatures] = {}

    @cached_property
    def weights(self) -> str:
        return weights_digest(self.network.backbone)

    @cached_property
    def key(self) -> str:
        """Everything about the network that a feature depends on."""
        unread = ("FROZEN", "DRAWS", "PRETRAINED", "WEIGHTS")  # the weights count, not where they came from
        options = {key: value for key, value in self.cfg.MODEL.BACKBONE.items() if key not in unread}
        normalisation = [self.network.mean.tolist(), self.network.std.tolist()]
        return json.dumps(
            [self.weights, layers_digest(self.network.backbone), options, normalisation], sort_keys=True
        )

    def of(self, images: Images, draw: Draw | None = None) -> "CachedFeatures":
        """With no draw, the un-augmented images' features, in float32 like all evaluation."""
        if (images, draw) not in self._opened:
            recipe = (draw.description, draw.number, self.network.executor.mixed_precision) if draw else ()
            key = derive_seed(COMPUTATION_VERSION, self.key, images.geometry, images.device.type, *recipe)
            self._opened[images, draw] = self._open(images, draw, f"{key:016x}")
        return self._opened[images, draw]

    def _open(self, images: Images, draw: Draw | None, name: str) -> "CachedFeatures":
        (width,) = self.shape
        store = FeatureStore(cache_folder() / "features" / name / f"{width}.bin", width)
        return CachedFeatures(images, store, self.network, draw)

    def view(self, images: Images, positions: Tensor, blocks: tuple[Block, ...]) -> AnyView:
        """In place of the un-augmented images' pixels."""
        return self.known_view(self.of(images).take(positions), blocks)


class CachedFeatures:
    """The features of some images in one draw. `take` gives them, `[B, D]`, by the images' positions."""

    def __init__(self, images: Images, store: FeatureStore, network: Network, draw: Draw | None) -> None:
        self.geometry, self.device, self.digests = images.geometry, images.device, images.digests
        self.images, self.store, self.network, self.draw = images, store, network, draw

    def take(self, positions: Tensor) -> Tensor:
        return torch.from_numpy(self.on_host(positions.numpy())).to(self.device, non_blocking=True)

    def on_host(self, positions: np.ndarray) -> np.ndarray:
        features, rows = self._filled
        return np.asarray(features[rows[positions]])

    def missing(self) -> list[int]:
        """A position for each picture that has no feature yet."""
        self.store.refresh()
        places = {digest: position for position, digest in enumerate(self.digests)}
        return [position for digest, position in places.items() if digest not in self.store.rows]

    def fill(self) -> None:
        waiting = self.missing()
        random.SystemRandom().shuffle(waiting)  # so runs that fill at once share the work
        pixels = self.geometry.height * self.geometry.width
        size = min(MAX_BATCH, max(1, BATCH_PIXELS[self.device.type] // pixels))
        title = f"Features, {self.draw.view} {self.draw.number + 1}" if self.draw else "Features"
        batch: list[int] = []
        for position in tqdm(waiting, title, unit="image", disable=None, delay=1, leave=False):
            if self.digests[position] not in self.store.rows:
                batch.append(position)
            if batch and (len(batch) == size or position == waiting[-1]):
                self.store.add([self.digests[each] for each in batch], self._compute(batch, size))
                batch = []

    @cached_property
    def _filled(self) -> tuple[np.ndarray, np.ndarray]:
        """The store's features with each image's row. Both stay valid if the store is deleted later."""
        while self.missing():  # more than once if it is deleted meanwhile
            self.fill()
        return self.store.features, np.array([self.store.rows[digest] for digest in self.digests])

    @torch.no_grad()
    def _compute(self, positions: Sequence[int], size: int) -> np.ndarray:
        images = self.images.take(torch.tensor(positions))
        if draw := self.draw:
            seeds = (derive_seed(self.digests[position], draw.number) for position in positions)
            images = torch.cat([draw.augment(image, seed) for image, seed in zip(images.split(1), seeds)])
        # Kernels round differently at another batch size, so a short batch is padded.
        padded = torch.cat([images, images.new_zeros(size - len(images), *images.shape[1:])])
        with processes.alone():
            return self._embed(padded)[: len(images)].float().cpu().numpy()

    def _embed(self, images: Tensor) -> Tensor:
        return self.network.embed(
            View(images, (Block(len(images)),)), "pseudo_label" if self.draw else "test"
        )


def frozen_cache(network: Network, cfg: Config) -> FeatureCache | None:
    is_fixed = network.frozen and not network.inserts
    return FeatureCache(network, cfg) if is_fixed and cfg.MODEL.BACKBONE.DRAWS else None


def inputs_for(network: Network, cfg: Config) -> Inputs:
    return cache.view if (cache := frozen_cache(network, cfg)) else pixel_view
