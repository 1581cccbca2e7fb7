"""From a config to a network, in the same way for training and for a saved model."""

from collections.abc import Mapping
from typing import Any

import torch

from dassl_ssdg.config import Config, build_part
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.registry import BACKBONE_REGISTRY, HEAD_REGISTRY, NORM_REGISTRY, Registry
from dassl_ssdg.seeding import derive_seed


def build_seeded(registry: Registry, node: Mapping[str, Any], facts: Mapping[str, Any], seed: int) -> Any:
    """Builds a part whose initial weights depend on no other part."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive_seed(seed, registry.kind, node["NAME"]))
        return build_part(registry, node, facts)


def build_network(cfg: Config, facts: Mapping[str, Any], initial_weights: bool = True) -> Network:
    """`facts` holds at least `num_classes` and `tasks`. A saved model needs no `initial_weights`."""
    facts = {**facts, "image_size": tuple(cfg.INPUT.SIZE)}
    node = (
        cfg.MODEL.BACKBONE if initial_weights else {**cfg.MODEL.BACKBONE, "PRETRAINED": False, "WEIGHTS": ""}
    )
    backbone = build_seeded(BACKBONE_REGISTRY, node, facts, cfg.SEED)
    backbone.pixel_mean = cfg.INPUT.PIXEL_MEAN or backbone.pixel_mean
    backbone.pixel_std = cfg.INPUT.PIXEL_STD or backbone.pixel_std
    facts["feature_dim"] = backbone.feature_dim
    norm = build_part(NORM_REGISTRY, cfg.MODEL.NORM, facts)
    head = build_seeded(HEAD_REGISTRY, cfg.MODEL.HEAD, facts, cfg.SEED)
    return Network(backbone, norm, head, facts["tasks"], cfg.MODEL.BACKBONE.FROZEN)
