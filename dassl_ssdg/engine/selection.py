"""Which weights are tested: the last, a moving average, the best on validation, or a mean of those."""

import math
from contextlib import AbstractContextManager
from typing import Any

from dassl_ssdg.config import Config
from dassl_ssdg.engine.weights import Weights, blend_into, learned, load, mean_of, snapshot, wearing
from dassl_ssdg.trainers.base import Trainer


def selection_rule(cfg: Config) -> str:
    """The mean of three includes the best, so it overrides best_val."""
    return "best_last_ema" if cfg.TRAINER.AVERAGING == "best_last_ema" else str(cfg.TEST.FINAL_MODEL)


def selects_by_validation(cfg: Config) -> bool:
    return selection_rule(cfg) != "last_step" or bool(cfg.TRAIN.PATIENCE)


class Selection:
    """`best` is of the whole trainer, so that its weights are scored with their own epoch's thresholds."""

    def __init__(self, cfg: Config, trainer: Trainer) -> None:
        self.cfg, self.trainer, self.network, self.rule = cfg, trainer, trainer.network, selection_rule(cfg)
        self.average: Weights = snapshot(self.network) if cfg.TRAINER.AVERAGING != "none" else {}
        self.best: Weights = {}
        self.best_score, self.best_epoch = -math.inf, 0

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("average", "best", "best_score", "best_epoch")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def after_step(self, step: int) -> None:
        if self.average:
            blend_into(self.average, self.network, self.cfg.TRAINER.EMA_DECAY, step)

    def candidate(self) -> AbstractContextManager[None]:
        """Inside the block, the network has the weights that validation judges."""
        return wearing(self.network, self.average if self.cfg.TRAINER.AVERAGING == "ema" else {})

    def consider(self, scores: dict[str, Any], epoch: int) -> None:
        if scores[self.cfg.TEST.SELECTION_METRIC] > self.best_score:
            self.best_score, self.best_epoch = scores[self.cfg.TEST.SELECTION_METRIC], epoch
            self.best = snapshot(self.trainer) if self.rule != "last_step" else {}

    def has_lost_patience(self, epoch: int) -> bool:
        return bool(0 < self.cfg.TRAIN.PATIENCE <= epoch - self.best_epoch)

    def apply(self) -> None:
        """Gives the trainer the weights that are to be tested."""
        if self.rule == "best_last_ema":
            last = learned(self.network)
            load(
                self.network,
                mean_of(last, {name: self.best[f"network.{name}"] for name in last}, self.average),
            )
        elif self.best:
            load(self.trainer, self.best)
        elif self.average:
            load(self.network, self.average)
