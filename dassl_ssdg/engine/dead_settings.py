"""A setting has an effect or is refused."""

from collections.abc import Iterator, Mapping

from torch import nn

from dassl_ssdg.config import Config, flat_values, schema
from dassl_ssdg.config.loading import recipe_config
from dassl_ssdg.engine.selection import selects_by_validation
from dassl_ssdg.errors import InputError
from dassl_ssdg.trainers.base import Trainer


def refuse_dead_settings(cfg: Config, trainer: Trainer, built: Mapping[str, nn.Module]) -> None:
    """What a recipe set may fall idle when a part is dropped. Only what the user set is held against them."""
    values, recipe = flat_values(cfg), flat_values(recipe_config(cfg.TRAINER.NAME))
    for prefix, reason in _idle(cfg, trainer, built):
        for key, value in values.items():
            if f"{key}.".startswith(f"{prefix}.") and value != recipe.get(key):
                raise InputError(
                    f"{prefix} would have no effect: {reason}. Leave it out, or add what it needs."
                )


def _idle(cfg: Config, trainer: Trainer, built: Mapping[str, nn.Module]) -> Iterator[tuple[str, str]]:
    used = set(trainer.modules())
    reasons = {
        "TRAINER.STYLE_ENGINE": "no view that this run reads is restyled",
        "TRAINER.PSEUDO_LABELER": "no loss reads pseudo-labels",
        "TRAINER.FILTERS": "this run makes no pseudo-labels",
    }
    for key, part in built.items():
        if part not in used:
            yield (
                key,
                reasons.get(
                    ".".join(key.split(".")[:2]),
                    f"{cfg.TRAINER.NAME} does not use it, or another loss replaces it",
                ),
            )
    # Dataset files adjust the default views for every trainer, so only a new view can be a mistake.
    for view in cfg.TRAINER.VIEWS.keys() - schema.DEFAULT_VIEWS.keys() - trainer.views.chains.keys():
        yield f"{schema.VIEWS}.{view}", "no part reads this view"
    if not trainer.views.styled:
        yield "TRAINER.STYLED_DOMAINS", "this run has no stylised domains"
    if not trainer.network.has_local_tasks:
        if cfg.TRAINER.TASKS == "domains":
            yield "TRAINER.TASKS", "neither the norm nor the head is split by task"
        if cfg.TEST.FUSION not in ("auto", "global"):
            yield "TEST.FUSION", "neither the norm nor the head is split by task"
    if cfg.TRAINER.get("RELABEL_LABELED") and built.get("TRAINER.PSEUDO_LABELER") not in used:
        yield "TRAINER.RELABEL_LABELED", "this run makes no pseudo-labels"
    if not cfg.MODEL.BACKBONE.FROZEN:
        yield "MODEL.BACKBONE.DRAWS", "the backbone is not frozen"
    if cfg.TRAINER.AVERAGING == schema.NONE:
        yield "TRAINER.EMA_DECAY", "TRAINER.AVERAGING is none"
    if cfg.OPTIM.NAME != "sgd" or not cfg.OPTIM.MOMENTUM:
        yield "OPTIM.SGD_NESTEROV", "it needs sgd with momentum"
    if not selects_by_validation(cfg):
        yield "TEST.SELECTION_METRIC", "the last model is tested and TRAIN.PATIENCE is 0"
