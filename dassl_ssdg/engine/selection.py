"""Which weights are tested: the last, a moving average, the best on validation, or a mean of those."""

import math
from contextlib import AbstractContextManager
from typing import Any

from dassl_ssdg.config import Config
from dassl_ssdg.config.needs import selection_rule
from dassl_ssdg.engine.weights import (
    Weights,
    load_trainable,
    mean_of,
    snapshot,
    swap_weights,
    trainable_state,
)
from dassl_ssdg.evaluation.evaluator import Outputs
from dassl_ssdg.modeling.moving_average import MovingAverage
from dassl_ssdg.trainers.base import Trainer


class Selection:
    """`best` is of the whole trainer, so that its weights are scored with their own epoch's thresholds."""

    def __init__(self, cfg: Config, trainer: Trainer) -> None:
        self.cfg, self.trainer, self.network, self.rule = cfg, trainer, trainer.network, selection_rule(cfg)
        is_averaged = cfg.TRAINER.AVERAGING != "none"
        self.average = MovingAverage(self.network, cfg.TRAINER.EMA_DECAY, True) if is_averaged else None
        self.best: Weights = {}
        self.best_score, self.best_epoch = -math.inf, 0
        self.outputs: Outputs | None = None  # of the weights to be tested, on validation, if those are known

    def state_dict(self) -> dict[str, Any]:
        average = trainable_state(self.average) if self.average else {}
        return {
            "average": average,
            "best": self.best,
            "best_score": self.best_score,
            "best_epoch": self.best_epoch,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.best, self.best_score, self.best_epoch = state["best"], state["best_score"], state["best_epoch"]
        if self.average:
            load_trainable(self.average, state["average"])

    @property
    def averaged(self) -> Weights:
        return trainable_state(self.average.network) if self.average else {}

    def after_step(self) -> None:
        if self.average:
            self.average.after_step()

    def candidate(self) -> AbstractContextManager[None]:
        """Inside the block, the network has the weights that validation judges."""
        return swap_weights(self.network, self.averaged if self.cfg.TRAINER.AVERAGING == "ema" else {})

    def consider(self, scores: dict[str, Any], outputs: Outputs, epoch: int) -> None:
        is_best = scores[self.cfg.TEST.SELECTION_METRIC] > self.best_score
        if is_best:
            self.best_score, self.best_epoch = scores[self.cfg.TEST.SELECTION_METRIC], epoch
            self.best = snapshot(self.trainer) if self.rule != "last_step" else {}
        if self.rule == "last_step" or (self.rule == "best_val" and is_best):
            self.outputs = outputs

    def has_lost_patience(self, epoch: int) -> bool:
        return bool(0 < self.cfg.TRAIN.PATIENCE <= epoch - self.best_epoch)

    def apply(self) -> None:
        """Gives the trainer the weights that are to be tested."""
        if self.rule == "best_last_ema":
            last = trainable_state(self.network)
            load_trainable(
                self.network,
                mean_of(last, {name: self.best[f"network.{name}"] for name in last}, self.averaged),
            )
        elif self.best:
            load_trainable(self.trainer, self.best)
        elif self.average:
            load_trainable(self.network, self.averaged)
