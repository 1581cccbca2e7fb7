"""From a config to a trainer with all its parts."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from dassl_ssdg.augmenters.restyle import StyledDomains
from dassl_ssdg.augmenters.views import Views
from dassl_ssdg.config import Config, changed, schema, switched_on
from dassl_ssdg.config.needs import given_by, refuse_unmet_needs
from dassl_ssdg.core import registry
from dassl_ssdg.core.capabilities import LOCAL_TASKS, STYLE_ENGINE, STYLED_DOMAINS, TEXT_HEAD
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.seeding import derive_seed
from dassl_ssdg.engine.class_shares import class_shares
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.engine.unused import refuse_unused_settings
from dassl_ssdg.feature_cache.reuse import reused_backbone
from dassl_ssdg.modeling.building import BuildContext, build_backbone, build_network, build_seeded
from dassl_ssdg.modeling.initial_weights import start_from
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.modeling.views import Tasks
from dassl_ssdg.trainers.base import Trainer
from dassl_ssdg.trainers.composed import ComposedTrainer


def build_context(data: RunData) -> BuildContext:
    classes, (height, width) = data.dataset.classes, data.cfg.INPUT.SIZE
    counts = np.bincount([record.label for record in data.split.labeled], minlength=len(classes)).tolist()
    sizes = len(data.sources), len(data.split.pool), data.total_steps
    return BuildContext(classes, counts, *sizes, (height, width), _choose_tasks(data.cfg))


def build_trainer(data: RunData, initial_weights: bool = True) -> Trainer:
    """The trainer of `data.cfg`, on the CPU. It opens no image, and refuses what has no meaning."""
    cfg = data.cfg
    refuse_unmet_needs(cfg)
    context, start = build_context(data), cfg.MODEL.INIT_WEIGHTS if initial_weights else ""
    arguments = context.arguments()
    if TEXT_HEAD in given_by(cfg):
        words = cfg.DATASET.DESCRIPTIONS
        arguments["class_descriptions"] = data.source.changes.descriptions(words, context.class_names)
    network = _build_network(cfg, arguments, initial_weights and not start)
    if start:
        start_from(Path(start).expanduser(), network, context.class_names)
    arguments |= {"feature_dim": network.backbone.feature_dim, "stage_count": len(network.backbone.stages)}
    arguments |= {"network": network, "make_network": partial(_plain_network, cfg, context, initial_weights)}
    arguments |= class_shares(data)
    built: dict[str, nn.Module] = {}

    def build(key: str, kind: registry.Registry, node: Mapping[str, Any]) -> Any:
        if node["NAME"] != schema.NONE:
            built[key] = build_seeded(kind, node, arguments, cfg.SEED)
        return built.get(key)

    for key, slot in schema.SLOTS.items():
        if (name := key.removeprefix("TRAINER.")) != key:
            arguments[name.lower()] = build(key, slot.registry, cfg.TRAINER[name])
    for key, kind in schema.SWITCHES.items():
        if (name := key.removeprefix("TRAINER.")) != key:
            nodes = switched_on(cfg.TRAINER[name])
            arguments[name.lower()] = {
                part: build(f"{key}.{part}", kind, node) for part, node in nodes.items()
            }
    arguments["views"] = _build_views(cfg, arguments)
    trainer: Trainer = build_seeded(registry.TRAINER_REGISTRY, cfg.TRAINER, arguments, cfg.SEED)
    if isinstance(trainer, ComposedTrainer) and trainer.pseudo_labeler:
        trainer.aligner = arguments["aligner"]
    if context.total_steps and not data.split.labeled:
        _train_without_labels(trainer, cfg)
    trainer.views.keep_only(trainer.views_read())
    trainer.add_module("head_criterion", arguments["criterion"])
    network.head.criterion = arguments["criterion"].__call__  # the bound method, so that no model file has it
    if type(trainer).updates is Trainer.updates:
        trainer.update_rule = arguments["update_rule"]
    if not cfg.TRAINER.ALLOW_IDLE:
        refuse_unused_settings(cfg, trainer, built)
    return trainer


def _train_without_labels(trainer: Trainer, cfg: Config) -> None:
    name, has_plain_steps = cfg.TRAINER.NAME, cfg.TRAINER.UPDATE_RULE.NAME == schema.NONE
    if not (type(trainer) is ComposedTrainer and has_plain_steps and trainer.drop_labeled_losses()):
        raise InputError(
            f"No training image has a label, and {name} needs some. Label at least one image of each class. "
            "With a text head, ZeroShot and FixMatch need none."
        )


def _choose_tasks(cfg: Config) -> Tasks:
    given, kind, sources = given_by(cfg), cfg.TRAINER.TASKS, list(cfg.DATASET.SOURCE_DOMAINS)
    if kind == "single" and LOCAL_TASKS in given:
        raise InputError(
            "The norm or the head needs local tasks, but TRAINER.TASKS is single. Set it to auto."
        )
    if kind == "auto":
        has_only_styles = len(sources) == 1 and given >= {LOCAL_TASKS, STYLE_ENGINE}
        kind = (
            "styles"
            if STYLED_DOMAINS in given or has_only_styles
            else "domains"
            if LOCAL_TASKS in given
            else "single"
        )
    names = {"single": [], "domains": sources, "styles": ["original", *cfg.TRAINER.STYLED_DOMAINS.BANKS]}
    return Tasks(kind, names[kind])


def _plain_network(cfg: Config, context: BuildContext, initial_weights: bool, num_classes: int) -> Network:
    """Another network with the run's backbone, one norm and a linear head."""
    plain = {"MODEL.NORM.NAME": "shared_bn", "MODEL.NORM.PER_DOMAIN": False, "MODEL.HEAD.NAME": "linear"}
    cfg = changed(cfg, plain | {"MODEL.HEAD.BIAS": True, "SEED": derive_seed(cfg.SEED, "another network")})
    context = replace(context, class_names=list(map(str, range(num_classes))), tasks=Tasks())
    return _build_network(cfg, context.arguments(), initial_weights)


def _build_network(cfg: Config, arguments: Mapping[str, Any], initial_weights: bool) -> Network:
    build = partial(build_backbone, cfg, arguments, initial_weights)
    backbone = reused_backbone(cfg, build) if initial_weights else build()
    encode_text = partial(backbone.encode_text, weights=cfg.MODEL.BACKBONE.get("WEIGHTS", ""))
    return build_network(cfg, {**arguments, "encode_text": encode_text}, backbone)


def _build_views(cfg: Config, arguments: Mapping[str, Any]) -> Views:
    build = partial(build_seeded, registry.AUGMENTER_REGISTRY, arguments=arguments, seed=cfg.SEED)
    chains = {
        view: {node["NAME"]: build(node) for node in chain} for view, chain in cfg.TRAINER.VIEWS.items()
    }
    if arguments["tasks"].kind != "styles" and STYLED_DOMAINS not in given_by(cfg):
        return Views(chains)
    keys = cfg.TRAINER.STYLED_DOMAINS
    return Views(
        chains, StyledDomains(arguments["style_engine"], arguments["image_size"], keys.BANKS, keys.STRENGTH)
    )
