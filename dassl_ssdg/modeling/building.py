"""From a config to a network, in the same way for training and for a saved model."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from dassl_ssdg.config import Config, build_part, switched_on
from dassl_ssdg.core import registry
from dassl_ssdg.core.part import SharedState
from dassl_ssdg.core.seeding import derive_seed
from dassl_ssdg.modeling.backbones import Backbone
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.modeling.views import Tasks


@dataclass(frozen=True)
class BuildContext:
    """What any part's constructor may ask for by name. A model file keeps it, so loading gives the same.

    `class_counts` are of the labelled images, and `pool_size` is the number of images to pseudo-label.
    """

    class_names: list[str]
    class_counts: list[int]
    num_domains: int
    pool_size: int
    total_steps: int
    image_size: tuple[int, int]
    tasks: Tasks

    def arguments(self) -> dict[str, Any]:
        """With `shared`, for state that several parts use."""
        return vars(self) | {"num_classes": len(self.class_names), "shared": SharedState()}


@contextmanager
def seeded(*names: object) -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive_seed(*names))
        yield


def build_seeded(
    kind: registry.Registry, node: Mapping[str, Any], arguments: Mapping[str, Any], seed: int
) -> Any:
    """Builds a part whose initial weights depend on no other part."""
    with seeded(seed, kind.kind, node["NAME"]):
        return build_part(kind, node, arguments)


def build_backbone(cfg: Config, arguments: Mapping[str, Any], initial_weights: bool = True) -> Any:
    """A saved model needs no `initial_weights`."""
    node = cfg.MODEL.BACKBONE
    node = node if initial_weights else {**node, "PRETRAINED": False, "WEIGHTS": ""}
    return build_seeded(registry.BACKBONE_REGISTRY, node, arguments, cfg.SEED)


def build_network(cfg: Config, arguments: Mapping[str, Any], backbone: Backbone) -> Network:
    """`arguments` are a `BuildContext`'s."""
    keys, tasks = cfg.MODEL, arguments["tasks"]
    backbone.pixel_mean = cfg.INPUT.PIXEL_MEAN or backbone.pixel_mean
    backbone.pixel_std = cfg.INPUT.PIXEL_STD or backbone.pixel_std
    arguments, nodes = {**arguments, "feature_dim": backbone.feature_dim}, switched_on(keys.INSERTS)
    if nodes:
        arguments["stage_channels"] = backbone.stage_channels(cfg.INPUT.SIZE)
    inserts = {
        name: build_seeded(registry.INSERT_REGISTRY, each, arguments, cfg.SEED)
        for name, each in nodes.items()
    }
    norm = build_part(registry.NORM_REGISTRY, keys.NORM, arguments)
    norm.install(backbone, tasks)
    with seeded(cfg.SEED, "tuning"):  # it may add layers
        build_part(registry.TUNING_REGISTRY, keys.TUNING, arguments).apply(backbone)
    if keys.BACKBONE.FROZEN:
        backbone.requires_grad_(False)
    head = build_seeded(registry.HEAD_REGISTRY, keys.HEAD, arguments, cfg.SEED)
    return Network(backbone, norm, head, tasks, inserts)
