"""A zero-shot row beside each text head, so that a backbone's knowledge is not credited to a method."""

from collections.abc import Mapping

from dassl_ssdg.config import Config, changed, dump_config, flat_values, restore_config
from dassl_ssdg.config.layers import Layer
from dassl_ssdg.config.needs import given_by
from dassl_ssdg.core.capabilities import NO_TRAINING, TEXT_HEAD

KEPT_KEYS = (
    "SEED",
    "PLUGINS",
    "USE_CUDA",
    "INPUT.",
    "DATASET.",
    "DATALOADER.STORE_GB",
    "DATALOADER.T",
    "MODEL.BACKBONE.",
    "MODEL.HEAD.",
    "TEST.",
)
TELLING_KEYS = (
    "INPUT.",
    "DATASET.DESCRIPTIONS",
    "MODEL.BACKBONE.NAME",
    "MODEL.BACKBONE.WEIGHTS",
    "MODEL.HEAD.",
)
UNTRAINED = {"TRAINER.NAME": "ZeroShot", "MODEL.BACKBONE.FROZEN": True, "TEST.FINAL_MODEL": "last_step"}
Configs = Mapping[tuple[str, str], Config]  # by row and budget


def zero_shot_rows(configs: Configs) -> Configs:
    """One for each way of reading images and names that some row has, and no row leaves untrained."""
    texts = {place: cfg for place, cfg in configs.items() if TEXT_HEAD in given_by(cfg)}
    covered = {_reading(cfg) for cfg in texts.values() if NO_TRAINING in given_by(cfg)}
    firsts: dict[str, str] = {}
    for (row, _), cfg in texts.items():
        if _reading(cfg) not in covered:
            firsts.setdefault(_reading(cfg), row)
    is_clear = len(firsts) == 1 and not any(row == "ZeroShot" for row, _ in configs)
    return {
        ("ZeroShot" if is_clear else f"ZeroShot, as {row}", budget): _untrained(cfg)
        for (row, budget), cfg in texts.items()
        if row in firsts.values()
    }


def _reading(cfg: Config) -> str:
    return repr([each for each in flat_values(cfg).items() if each[0].startswith(TELLING_KEYS)])


def _untrained(cfg: Config) -> Config:
    plain = changed(cfg, {"TEST.FUSION": "auto", "TEST.SELECTION_METRIC": "accuracy"})
    return restore_config(dump_config(plain), "ZeroShot", [Layer.of("ZeroShot", UNTRAINED)], KEPT_KEYS)
