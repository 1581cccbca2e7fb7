"""The one path from a network and a set of images to scores: after an epoch, a run or a download."""

import itertools
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dassl_ssdg.config import Config
from dassl_ssdg.core.errors import DivergedError
from dassl_ssdg.core.files import write_csv
from dassl_ssdg.data.sampler import ImageSet
from dassl_ssdg.data.store import Images
from dassl_ssdg.evaluation.metrics import Scores, brief_scores, full_scores
from dassl_ssdg.evaluation.shifts import odd_backgrounds, shifted_batches
from dassl_ssdg.evaluation.task_scores import TaskTally
from dassl_ssdg.modeling.fusion import fuse
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.modeling.outputs import Prediction
from dassl_ssdg.modeling.views import AnyView, Block, View

PREDICTION_COLUMNS = ["path", "label", "prediction", "confidence", "domain"]
PREDICTIONS_MARK = ",".join(PREDICTION_COLUMNS).encode()
MAX_PROBABILITY_COLUMNS = 1000
MAX_VALUES_IN_MEMORY = 10**7
# What a network is given for some un-augmented images: their pixels, or features that are already known.
Inputs = Callable[[Images, Tensor, tuple[Block, ...]], AnyView]


def pixel_view(images: Images, positions: Tensor, blocks: tuple[Block, ...]) -> View:
    return View(images.take(positions), blocks)


@dataclass(frozen=True)
class Evaluator:
    network: Network
    classes: Sequence[str]
    cfg: Config
    inputs: Inputs = pixel_view

    @property
    def fusion(self) -> str:
        if not self.network.has_local_tasks:
            return "global"
        return (
            self.network.head.default_fusion if self.cfg.TEST.FUSION == "auto" else str(self.cfg.TEST.FUSION)
        )

    def brief(self, images: ImageSet) -> Scores:
        return brief_scores(images.labels.numpy(), self._guesses(self._batches(images)))

    def score(self, images: ImageSet) -> Scores:
        return self._score(images)[0]

    def test(self, images: ImageSet, training: Sequence[ImageSet], predictions_file: Path) -> Scores:
        """Also scores the groups and the shifts that the config asks for, and writes every prediction."""
        scores, probabilities = self._score(images)
        labels, guesses = images.labels.numpy(), probabilities.argmax(1)
        self._write_predictions(predictions_file, images, probabilities)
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

    def _batches(self, images: ImageSet) -> Iterator[AnyView]:
        for positions in torch.arange(len(images)).split(self.cfg.DATALOADER.TEST.BATCH_SIZE):
            yield self.inputs(images.images, positions, (Block(len(positions)),))

    def _guesses(self, batches: Iterable[Tensor | AnyView]) -> np.ndarray:
        return np.concatenate([fused[self.fusion].argmax(1) for _, fused in self.predict(batches)])

    def _score(self, images: ImageSet) -> tuple[Scores, np.ndarray]:
        labels, tasks, start = images.labels.numpy(), TaskTally(self.fusion), 0
        by_fusion: dict[str, np.ndarray] = defaultdict(lambda: _table(len(images), len(self.classes)))
        for prediction, fused in self.predict(self._batches(images)):
            for fusion, probabilities in fused.items():
                by_fusion[fusion][start : start + len(probabilities)] = probabilities
            tasks.add(prediction)
            start += len(prediction.logits)
        fusions = {name: full_scores(labels, each, self.classes) for name, each in by_fusion.items()}
        by_task = tasks.scores(labels, self.network.tasks.names, self.classes)
        more = {"fusion": self.fusion, "fusions": fusions, "tasks": by_task}
        return fusions[self.fusion] | more, by_fusion[self.fusion]

    def _write_predictions(self, path: Path, images: ImageSet, probabilities: np.ndarray) -> None:
        classes = self.classes
        shown = len(classes) if len(classes) <= MAX_PROBABILITY_COLUMNS else 0
        header = [*PREDICTION_COLUMNS, *(f"p_{name}" for name in classes[:shown])]
        rows = (
            [
                record.path,
                classes[record.label],
                classes[row.argmax()],
                row.max(),
                record.domain,
                *row[:shown],
            ]
            for record, row in zip(images.records, probabilities)
        )
        write_csv(path, itertools.chain([header], rows), PREDICTIONS_MARK)


def _table(rows: int, columns: int) -> np.ndarray:
    """With many images and many classes, the probabilities wait on disk."""
    if rows * columns <= MAX_VALUES_IN_MEMORY:
        return np.empty((rows, columns), np.float32)
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, np.float32, "w+", shape=(rows, columns)))
