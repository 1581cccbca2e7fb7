"""Lets a trainer's views come from the feature cache, wherever no part needs the backbone itself."""

import json
from collections.abc import Mapping
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from dassl_ssdg.augmenters.base import Augmenter
from dassl_ssdg.augmenters.restyle import Restyle
from dassl_ssdg.core.capabilities import PIXELS, needs_of
from dassl_ssdg.core.part import named_parts
from dassl_ssdg.data.batch import Sample
from dassl_ssdg.data.sampler import ImageSet
from dassl_ssdg.feature_cache.cache import CachedFeatures, Draw, FeatureCache
from dassl_ssdg.feature_cache.keys import layers_digest, weights_digest
from dassl_ssdg.trainers.base import Trainer
from dassl_ssdg.trainers.composed import ComposedTrainer


class CachedViews:
    """`notes` says what still goes through the backbone at every step, and why."""

    def __init__(self, trainer: Trainer, cache: FeatureCache, labeled: ImageSet, pool: ImageSet) -> None:
        self.trainer, self.views, self.cache = trainer, trainer.views, cache
        self.labeled, self.pool = labeled, pool
        self.draws: dict[tuple[str, int], list[Draw | None]] = {}  # by view and stylised domain
        self.notes = [
            f"The frozen backbone runs at every step, since {type(part).__name__} needs more than features."
            for _, part in named_parts(trainer)
            if PIXELS in needs_of(part) and not isinstance(part, Augmenter)  # that costs only its own view
        ]
        if not self.notes:
            for name, styled in trainer.views_read().items():
                self._substitute(name, self.views.copies(styled))
        self.views.known_view = cache.known_view
        if self.notes and cache.is_partial:  # the views of a step share their pass, so they must start alike
            self.views.substitutes.clear()

    def needed(self) -> list[CachedFeatures]:
        """All the features that training will read."""
        trainer = self.trainer
        of_the_pool = trainer.pool_views if isinstance(trainer, ComposedTrainer) else []
        return [
            self.cache.of(each.images, draw)
            for (name, _), draws in self.draws.items()
            for each in ([self.labeled, self.pool] if name in of_the_pool else [self.labeled])
            for draw in draws
        ]

    def _substitute(self, name: str, styles: int) -> None:
        if uncached := [node["NAME"] for node, each in self._steps(name) if PIXELS in needs_of(each)]:
            self.notes.append(
                f"The frozen backbone runs on the {name} view at every step, since {uncached[0]} may depend "
                "on more than its own image."
            )
            return
        self.draws |= {(name, style): self._draws(name, style) for style in range(styles)}
        self.views.substitutes[name] = partial(self._features, name)

    def _steps(self, name: str) -> list[tuple[Mapping[str, object], nn.Module]]:
        chains, nodes = self.views.chains_of(name), self.cache.cfg.TRAINER.VIEWS
        return [step for chain in chains for step in zip(nodes[chain], self.views.chains[chain].values())]

    def _draws(self, name: str, style: int) -> list[Draw | None]:
        trainer_node = self.cache.cfg.TRAINER
        steps = [
            (node, augmenter)
            for node, augmenter in self._steps(name)
            if not (isinstance(augmenter, Restyle) and augmenter.engine is None)
        ]
        if style and self.views.styled and self.views.styled.engine:
            steps.insert(0, (trainer_node.STYLED_DOMAINS, self.views.styled))
        if not steps:
            return [None]
        restyles = any(getattr(part, "engine", None) for _, part in steps)
        described = [
            (_without_places(node), layers_digest(part), weights_digest(part)) for node, part in steps
        ]
        engine = _without_places(trainer_node.STYLE_ENGINE) if restyles else None
        description = json.dumps([name, style, described, engine], sort_keys=True)
        augment = partial(self.views.alone, name, style)
        return [
            Draw(name, number, description, augment) for number in range(self.cache.cfg.MODEL.BACKBONE.DRAWS)
        ]

    def _features(self, name: str, sample: Sample, style: int, seed: int) -> Tensor:
        images = (self.labeled if sample.origin == self.labeled.name else self.pool).images
        draws, positions = self.draws[name, style], sample.index.numpy()
        if len(draws) == 1:
            return self.cache.of(images, draws[0]).take(sample.index)
        chosen = torch.randint(len(draws), (len(positions),), generator=torch.Generator().manual_seed(seed))
        features = np.empty((len(positions), *self.cache.shape), np.float32)
        for number, draw in enumerate(draws):
            rows = chosen.numpy() == number
            features[rows] = self.cache.of(images, draw).on_host(positions[rows])
        return torch.from_numpy(features).to(images.device, non_blocking=True)


def _without_places(node: Mapping[str, object]) -> dict[str, object]:
    """Styles and an engine's weights count through the part's tensors, wherever their files lie."""
    return {key: value for key, value in node.items() if key not in ("SOURCE", "BANKS", "WEIGHTS_DIR")}
