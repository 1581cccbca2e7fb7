"""A setting has an effect or is refused."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from torch import nn

from dassl_ssdg.config import Config, schema
from dassl_ssdg.config.layers import BUNDLED, read_layers
from dassl_ssdg.config.loading import recipe_config
from dassl_ssdg.config.merging import spelled_out
from dassl_ssdg.config.needs import given_by
from dassl_ssdg.config.parts import Setting, settings_of
from dassl_ssdg.core.capabilities import PSEUDO_LABELS, STYLED_DOMAINS
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.options import coerce
from dassl_ssdg.trainers.base import Trainer

REASONS = {
    "TRAINER.STYLE_ENGINE": "no view that this run reads is restyled",
    "TRAINER.PSEUDO_LABELER": "no loss reads pseudo-labels",
    "TRAINER.ALIGNER": PSEUDO_LABELS.lack,
    "TRAINER.FILTERS": PSEUDO_LABELS.lack,
}


def refuse_unused_settings(cfg: Config, trainer: Trainer, built: Mapping[str, nn.Module]) -> None:
    """Only the user's own are refused: what a recipe or a bundled file sets may be unused in one run."""
    recipe = {each.key: each.value for each in settings_of(recipe_config(cfg.TRAINER.NAME))}
    for setting, reason in _unused(cfg, trainer, built):
        usual = [recipe.get(setting.key, setting.option.default), *schema.PLAIN_VALUES.get(setting.key, ())]
        usual += [coerce(each, setting.option.kind) for each in _bundled().get(setting.key.upper(), ())]
        if setting.value not in usual:
            key = setting.key.removesuffix(".NAME")
            raise InputError(f"{key} would have no effect: {reason}. Leave it out, or add what it needs.")


def _unused(cfg: Config, trainer: Trainer, built: Mapping[str, nn.Module]) -> Iterator[tuple[Setting, str]]:
    used, given = set(trainer.modules()), given_by(cfg)
    otherwise = f"{cfg.TRAINER.NAME} does not use it, or another loss replaces it"
    reasons = {
        key: REASONS.get(".".join(key.split(".")[:2]), otherwise)
        for key, part in built.items()
        if part not in used
    }
    # Dataset files adjust the default views for every trainer, so only a new view can be a mistake.
    for view in cfg.TRAINER.VIEWS.keys() - schema.DEFAULT_VIEWS.keys() - trainer.views.chains.keys():
        reasons[f"{schema.VIEWS}.{view}"] = "no part reads this view"
    given -= {PSEUDO_LABELS} if "TRAINER.PSEUDO_LABELER" in reasons else set()
    given |= {STYLED_DOMAINS} if trainer.views.styled else set()
    for setting in settings_of(cfg):
        yield from (
            (setting, reason) for key, reason in reasons.items() if f"{setting.key}.".startswith(f"{key}.")
        )
        yield from ((setting, each.lack) for each in setting.option.needs if each not in given)


@cache
def _bundled() -> dict[str, list[Any]]:
    values: dict[str, list[Any]] = {}
    for file in [*BUNDLED.glob("*.yaml"), *BUNDLED.glob("datasets/*.yaml")]:
        for key, value in spelled_out(read_layers(file)[-1]):
            values.setdefault(key.upper(), []).append(value)
    return values
