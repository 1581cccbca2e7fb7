"""With only the last stages training: the output of those before, computed once for each picture.

It is hundreds of times as large as a feature. So it is computed only when a step asks for it, and kept only
while there is room. What a step gets is the same either way.
"""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import takewhile

import numpy as np
import torch
from torch import Tensor

from dassl_ssdg.config import Config
from dassl_ssdg.data.cache import cache_folder
from dassl_ssdg.data.store import Images
from dassl_ssdg.feature_cache.cache import CachedFeatures, Draw, FeatureCache
from dassl_ssdg.feature_cache.store import FeatureStore
from dassl_ssdg.modeling.model_file import checksum
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.modeling.views import StageView
from dassl_ssdg.runtime.prefix import Prefix

BATCH = {"cpu": 4, "cuda": 32}


class StageCache(FeatureCache):
    is_partial = True

    def __init__(self, network: Network, cfg: Config, prefix: Prefix, shape: tuple[int, ...]) -> None:
        super().__init__(network, cfg)
        self.prefix, self.shape, self.known_view = prefix, shape, partial(StageView, prefix)

    @cached_property
    def weights(self) -> str:
        network = self.network
        fixed = {name: each for name, each in network.backbone.named_parameters() if not each.requires_grad}
        buffers = (network.get_submodule(name).named_buffers(name) for name in network.fixed)
        fixed_state = fixed | {name: each for named in buffers for name, each in named}
        return f"{self.prefix.stage} {checksum(fixed_state)}"

    def _open(self, images: Images, draw: Draw | None, name: str) -> "StageOutputs":
        store = FeatureStore(cache_folder() / "stages" / f"{name}.bin", math.prod(self.shape))
        return StageOutputs(images, store, draw, self)


class StageOutputs(CachedFeatures):
    def __init__(self, images: Images, store: FeatureStore, draw: Draw | None, cache: StageCache) -> None:
        super().__init__(images, store, cache.network, draw)
        self.prefix, self.shape, self.room = cache.prefix, cache.shape, cache.cfg.DATALOADER.STORE_GB * 1e9

    def missing(self) -> list[int]:
        return []

    def on_host(self, positions: np.ndarray) -> np.ndarray:
        store, digests = self.store, [self.digests[each] for each in positions]
        known = {each: store.features[store.rows[each]] for each in digests if each in store.rows}
        if unknown := {each: at for each, at in zip(digests, positions.tolist()) if each not in known}:
            computed = np.concatenate(list(self._in_batches(list(unknown.values()))))
            known |= zip(unknown, computed)
            if (
                computed.nbytes + sum(each.stat().st_size for each in store.path.parent.glob("*.bin"))
                <= self.room
            ):
                store.add(list(unknown), computed)
        return np.array([known[each] for each in digests], np.float32).reshape(len(digests), *self.shape)

    def _in_batches(self, positions: list[int]) -> Iterator[np.ndarray]:
        size = BATCH[self.device.type]
        return (
            self._compute(positions[start : start + size], size) for start in range(0, len(positions), size)
        )

    def _embed(self, images: Tensor) -> Tensor:
        network = self.network
        with network.autocast(self.draw is not None):
            return self.prefix.output(network.backbone, (images - network.mean) / network.std).flatten(1)


def stage_cache(network: Network, cfg: Config) -> StageCache | None:
    """None unless the backbone has fixed stages, and their last output is all that the rest of it reads."""
    backbone, (height, width) = network.backbone, cfg.INPUT.SIZE
    leading = set(takewhile(lambda each: not each.requires_grad, backbone.parameters()))
    owned = {name: set(backbone.get_submodule(name).parameters()) for name in backbone.stages}
    fixed = [name for name, parameters in owned.items() if parameters and parameters <= leading]
    if not (fixed and cfg.MODEL.BACKBONE.DRAWS) or network.frozen or network.inserts or network.norm.per_task:
        return None
    prefix, random = Prefix(fixed[-1], (height, width)), torch.Generator().manual_seed(0)
    images = torch.randn(2, 3, height, width, generator=random).to(network.mean.device)
    try:
        with torch.no_grad():
            whole, outputs = network.eval().backbone.feature_map(images), prefix.output(backbone, images)
            is_a_cut = (prefix.feature_map(backbone, outputs) - whole).norm() <= 1e-4 * whole.norm()
    except RuntimeError:  # a connection passes the cut
        return None
    finally:
        network.train()
    return StageCache(network, cfg, prefix, tuple(outputs.shape[1:])) if is_a_cut else None
