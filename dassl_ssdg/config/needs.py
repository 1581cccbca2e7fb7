"""What a config's keys and parts give, and which parts need more."""

from dassl_ssdg.config.node import Config
from dassl_ssdg.config.parts import parts_of
from dassl_ssdg.core import capabilities
from dassl_ssdg.core.capabilities import Capability, gives_of, needs_of
from dassl_ssdg.core.errors import InputError


def selection_rule(cfg: Config) -> str:
    """Which weights are tested. The mean of three includes the best, so it overrides best_val."""
    return "best_last_ema" if cfg.TRAINER.AVERAGING == "best_last_ema" else str(cfg.TEST.FINAL_MODEL)


def selects_by_validation(cfg: Config) -> bool:
    return selection_rule(cfg) != "last_step" or bool(cfg.TRAIN.PATIENCE)


def given_by(cfg: Config) -> set[Capability]:
    frozen, optim = cfg.MODEL.BACKBONE.FROZEN, cfg.OPTIM
    by_keys = {
        capabilities.PIXELS: True,
        capabilities.UNRECORDED_PASSES: True,
        capabilities.SEVERAL_DOMAINS: len(cfg.DATASET.SOURCE_DOMAINS) != 1,
        capabilities.BACKBONE_GRADIENTS: not frozen,
        capabilities.FIXED_LAYERS: frozen,
        capabilities.BACKBONE_RATE: not (frozen and optim.HEAD_LR),
        capabilities.MOMENTUM_SGD: optim.NAME == "sgd" and optim.MOMENTUM,
        capabilities.STEP_SCHEDULE: optim.LR_SCHEDULER == "step",
        capabilities.WEIGHT_AVERAGE: cfg.TRAINER.AVERAGING != "none",
        capabilities.SELECTION: selects_by_validation(cfg),
    }
    by_parts = {each for _, entry, _ in parts_of(cfg) for each in gives_of(entry.factory)}
    if capabilities.HEAD_FOR_ANY_TASKS in by_parts and cfg.TRAINER.TASKS in ("domains", "styles"):
        by_parts.add(capabilities.LOCAL_TASKS)
    return by_parts | {each for each, is_given in by_keys.items() if is_given}


def unmet_needs(cfg: Config) -> dict[str, Capability]:
    """By the key of the part that lacks it."""
    given = given_by(cfg)
    return {key: each for key, entry, _ in parts_of(cfg) for each in needs_of(entry.factory) - given}


def refuse_unmet_needs(cfg: Config) -> None:
    unmet = unmet_needs(cfg)
    for key, entry, _ in parts_of(cfg):
        if key in unmet:
            remedy = unmet[key].remedy or "Choose another."
            raise InputError(f"{entry.name} ({key}) cannot work here: {unmet[key].lack}. {remedy}")
