"""From a config to a trainer with all its parts."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from dassl_ssdg import registry
from dassl_ssdg.augmenters.restyle import StyledDomains
from dassl_ssdg.augmenters.views import Views
from dassl_ssdg.config import Config, changed, schema, switched_on
from dassl_ssdg.engine.dead_settings import refuse_dead_settings
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.errors import InputError
from dassl_ssdg.modeling.building import build_network, build_seeded
from dassl_ssdg.modeling.initial_weights import start_from
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.modeling.tasks import Tasks
from dassl_ssdg.part import SharedState
from dassl_ssdg.seeding import derive_seed
from dassl_ssdg.trainers.base import Trainer


def build_trainer(data: RunData, initial_weights: bool = True) -> Trainer:
    """The trainer of `data.cfg`, on the CPU. It opens no image, and refuses what has no meaning."""
    cfg = data.cfg
    _check_frozen_norm(cfg)
    tasks = choose_tasks(cfg, data.sources)
    facts: dict[str, Any] = {
        "num_classes": len(data.dataset.classes),
        "num_domains": len(data.sources),
        "pool_size": len(data.split.pool),
        "total_steps": data.total_steps,
        "image_size": tuple(cfg.INPUT.SIZE),
        "tasks": tasks,
        "shared": SharedState(),
    }
    start = cfg.MODEL.INIT_WEIGHTS if initial_weights else ""
    network = build_network(cfg, facts, initial_weights and not start)
    if start:
        start_from(Path(start).expanduser(), network, data.dataset.classes)
    facts |= {"feature_dim": network.backbone.feature_dim, "stage_count": len(network.backbone.stages)}
    facts |= {"network": network, "make_network": partial(_plain_network, cfg, initial_weights)}
    built: dict[str, nn.Module] = {}

    def build(key: str, kind: registry.Registry, node: Mapping[str, Any]) -> Any:
        if node["NAME"] == schema.NONE:
            return None
        built[key] = build_seeded(kind, node, facts, cfg.SEED)
        return built[key]

    for key in ("TRAINER.STYLE_ENGINE", "TRAINER.PSEUDO_LABELER"):
        name = key.removeprefix("TRAINER.")
        facts[name.lower()] = build(key, schema.SLOTS[key].registry, cfg.TRAINER[name])
    for key, kind in schema.SWITCHES.items():
        name = key.removeprefix("TRAINER.")
        nodes = switched_on(cfg.TRAINER[name])
        facts[name.lower()] = {part: build(f"{key}.{part}", kind, node) for part, node in nodes.items()}
    facts["views"] = _build_views(cfg, facts)
    trainer: Trainer = build_seeded(registry.TRAINER_REGISTRY, cfg.TRAINER, facts, cfg.SEED)
    trainer.views.keep_only(trainer.views_read())
    if not cfg.TRAINER.ALLOW_IDLE:
        refuse_dead_settings(cfg, trainer, built)
    return trainer


def choose_tasks(cfg: Config, sources: Sequence[str]) -> Tasks:
    norm = registry.NORM_REGISTRY.get(cfg.MODEL.NORM.NAME)
    head = registry.HEAD_REGISTRY.get(cfg.MODEL.HEAD.NAME)
    split_by_task = [entry.name for entry in (norm, head) if getattr(entry.factory, "per_task", False)]
    kind = cfg.TRAINER.TASKS
    if kind == "auto":
        labeler = cfg.TRAINER.PSEUDO_LABELER.NAME
        if labeler != schema.NONE and getattr(
            registry.PSEUDO_LABELER_REGISTRY.get(labeler).factory, "styled", False
        ):
            kind = "styles"
        elif not split_by_task:
            kind = "single"
        else:
            kind = (
                "styles" if len(sources) == 1 and cfg.TRAINER.STYLE_ENGINE.NAME != schema.NONE else "domains"
            )
    if kind == "single" and split_by_task:
        raise InputError(
            f"{split_by_task[0]} needs local tasks, but TRAINER.TASKS is single. Set it to auto."
        )
    names = {
        "single": [],
        "domains": list(sources),
        "styles": ["original", *cfg.TRAINER.STYLED_DOMAINS.BANKS],
    }
    return Tasks(kind, names[kind])


def _plain_network(cfg: Config, initial_weights: bool, num_classes: int) -> Network:
    """Another network with the run's backbone, one norm and a linear head."""
    plain = {"MODEL.NORM.NAME": "shared_bn", "MODEL.NORM.PER_DOMAIN": False, "MODEL.HEAD.NAME": "linear"}
    cfg = changed(cfg, plain | {"MODEL.HEAD.BIAS": True, "SEED": derive_seed(cfg.SEED, "another network")})
    return build_network(cfg, {"num_classes": num_classes, "tasks": Tasks()}, initial_weights)


def _build_views(cfg: Config, facts: Mapping[str, Any]) -> Views:
    chains = {
        view: {
            node["NAME"]: build_seeded(registry.AUGMENTER_REGISTRY, node, facts, cfg.SEED) for node in chain
        }
        for view, chain in cfg.TRAINER.VIEWS.items()
    }
    if facts["tasks"].kind != "styles" and not getattr(facts["pseudo_labeler"], "styled", False):
        return Views(chains)
    styled = cfg.TRAINER.STYLED_DOMAINS
    return Views(
        chains, StyledDomains(facts["style_engine"], facts["image_size"], styled.BANKS, styled.STRENGTH)
    )


def _check_frozen_norm(cfg: Config) -> None:
    if cfg.MODEL.BACKBONE.FROZEN and getattr(
        registry.NORM_REGISTRY.get(cfg.MODEL.NORM.NAME).factory, "per_task", False
    ):
        raise InputError(
            f"In a frozen backbone the tasks' norms of {cfg.MODEL.NORM.NAME} would stay equal. "
            "Set MODEL.NORM.NAME shared_bn, or MODEL.BACKBONE.FROZEN off."
        )
