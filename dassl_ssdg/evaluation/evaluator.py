"""The one path from a network and a set of images to scores: after an epoch, a run or a download."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dassl_ssdg.config import Config
from dassl_ssdg.core.errors import DivergedError
from dassl_ssdg.data.sampler import ImageSet
from dassl_ssdg.data.store import Images
from dassl_ssdg.evaluation.calibrating import fit_calibration
from dassl_ssdg.evaluation.intervals import bootstrap_intervals
from dassl_ssdg.evaluation.metrics import Scores, brief_scores, calibration_error, full_scores
from dassl_ssdg.evaluation.predictions_file import write_predictions
from dassl_ssdg.evaluation.shifts import odd_backgrounds, shifted_batches
from dassl_ssdg.evaluation.tables import empty_table, scaled_table
from dassl_ssdg.evaluation.task_scores import TaskTally
from dassl_ssdg.modeling.calibration import Calibration
from dassl_ssdg.modeling.fusion import fuse
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.modeling.outputs import Prediction
from dassl_ssdg.modeling.views import AnyView, Block, View

# What a network is given for some un-augmented images: their pixels, or features that are already known.
Inputs = Callable[[Images, Tensor, tuple[Block, ...]], AnyView]


def pixel_view(images: Images, positions: Tensor, blocks: tuple[Block, ...]) -> View:
    return View(images.take(positions), blocks)


@dataclass(frozen=True)
class Outputs:
    """What a network made of a set: its probabilities under each fusion, not yet calibrated."""

    images: ImageSet
    by_fusion: dict[str, np.ndarray]
    tasks: TaskTally


@dataclass(frozen=True)
class Evaluator:
    network: Network
    classes: Sequence[str]
    cfg: Config
    inputs: Inputs = pixel_view
    calibration: Calibration = field(default_factory=Calibration)

    @property
    def fusion(self) -> str:
        if not self.network.has_local_tasks:
            return "global"
        return (
            self.network.head.default_fusion if self.cfg.TEST.FUSION == "auto" else str(self.cfg.TEST.FUSION)
        )

    def outputs(self, images: ImageSet) -> Outputs:
        tasks, start = TaskTally(self.fusion), 0
        by_fusion: dict[str, np.ndarray] = defaultdict(lambda: empty_table(len(images), len(self.classes)))
        for prediction, fused in self.predict(self.batches(images)):
            for fusion, probabilities in fused.items():
                by_fusion[fusion][start : start + len(probabilities)] = probabilities
            tasks.add(prediction)
            start += len(prediction.logits)
        return Outputs(images, dict(by_fusion), tasks)

    def calibrated(self, val: Outputs) -> "Evaluator":
        keys = self.cfg.TEST
        fitted = fit_calibration(val.images.labels.numpy(), val.by_fusion, keys.SPECIFICITY, keys.CALIBRATE)
        return replace(self, calibration=fitted)

    def brief(self, outputs: Outputs) -> Scores:
        return brief_scores(outputs.images.labels.numpy(), outputs.by_fusion[self.fusion].argmax(1))

    def score(self, outputs: Outputs, predictions_file: Path | None = None) -> Scores:
        labels, fitted, fusions = outputs.images.labels.numpy(), self.calibration, {}
        for name, raw in outputs.by_fusion.items():
            probabilities = self._scaled(outputs, name)
            fusions[name] = full_scores(
                labels, probabilities, self.classes, fitted.thresholds.get(name, ())
            ) | {
                "temperature": float(fitted.temperatures.get(name, 1)),
                "unscaled_calibration_error": calibration_error(labels, raw),
            }
            if predictions_file and name == self.fusion:
                write_predictions(predictions_file, outputs.images.records, self.classes, probabilities)
        by_task = outputs.tasks.scores(labels, self.network.tasks.names, self.classes)
        more = {"fusion": self.fusion, "fusions": fusions, "tasks": by_task}
        return fusions[self.fusion] | more | {"thresholds_specificity": fitted.specificity}

    def test(self, images: ImageSet, training: Sequence[ImageSet], predictions_file: Path) -> Scores:
        """Also gives intervals, and scores the groups and the shifts that the config asks for."""
        outputs = self.outputs(images)
        scores, probabilities = self.score(outputs, predictions_file), self._scaled(outputs, self.fusion)
        labels, guesses = images.labels.numpy(), probabilities.argmax(1)
        if resamples := self.cfg.TEST.BOOTSTRAP:
            units = [record.group or record.path for record in images.records]
            thresholds = self.calibration.thresholds.get(self.fusion, ())
            scores["intervals"] = bootstrap_intervals(
                labels, probabilities, units, self.classes, thresholds, resamples
            )
        groups: dict[str, dict[str, Scores]] = {}
        for column in self.cfg.TEST.GROUP_BY:
            members = defaultdict(list)
            for row, record in enumerate(images.records):
                members[record.column(column)].append(row)
            groups[column] = {
                value: brief_scores(labels[rows], guesses[rows]) for value, rows in sorted(members.items())
            }
        shifts = {}
        for shift in self.cfg.TEST.SHIFTS:
            if shift == "background":
                odd = odd_backgrounds(images.images, [each.images for each in training]).numpy()
                shifts[shift] = brief_scores(labels[odd], guesses[odd])
            else:
                shifts[shift] = brief_scores(labels, self._guesses(shifted_batches(images.images, shift)))
        return scores | {"groups": groups, "shifts": shifts}

    @torch.no_grad()
    def predict(
        self, batches: Iterable[Tensor | AnyView]
    ) -> Iterator[tuple[Prediction, dict[str, np.ndarray]]]:
        """Each batch's prediction, with its probabilities `[B, C]` under each fusion."""
        self.network.eval()
        for batch in batches:
            view = View(batch, (Block(len(batch)),)) if isinstance(batch, Tensor) else batch
            (prediction,) = self.network.predict([view], "test")
            fused = {fusion: each.cpu().numpy() for fusion, each in fuse(prediction).items()}
            if not all(np.isfinite(each).all() for each in fused.values()):
                raise DivergedError("The network's predictions are not finite. Lower OPTIM.LR.")
            yield prediction, fused

    def batches(self, images: ImageSet) -> Iterator[AnyView]:
        for positions in torch.arange(len(images)).split(self.cfg.DATALOADER.TEST.BATCH_SIZE):
            yield self.inputs(images.images, positions, (Block(len(positions)),))

    def _guesses(self, batches: Iterable[Tensor | AnyView]) -> np.ndarray:
        return np.concatenate([fused[self.fusion].argmax(1) for _, fused in self.predict(batches)])

    def _scaled(self, outputs: Outputs, fusion: str) -> np.ndarray:
        return scaled_table(outputs.by_fusion[fusion], self.calibration.temperatures.get(fusion, 1))
