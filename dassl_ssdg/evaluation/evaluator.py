"""The one path from a network and a set of images to scores: after an epoch, a run or a download."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dassl_ssdg.config import Config
from dassl_ssdg.data.sampler import ImageSet
from dassl_ssdg.data.store import Inputs, as_they_are
from dassl_ssdg.errors import DivergedError, InputError, suggest
from dassl_ssdg.evaluation.metrics import Scores, brief_scores, full_scores
from dassl_ssdg.evaluation.shifts import odd_backgrounds, shifted_batches
from dassl_ssdg.files import write_csv
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.options import match

Probabilities = dict[str, np.ndarray]  # [N, C] under each fusion


@dataclass(frozen=True)
class Evaluator:
    network: Network
    classes: Sequence[str]
    cfg: Config
    inputs: Inputs = as_they_are

    @property
    def fusion(self) -> str:
        if not self.network.has_local_tasks:
            return "global"
        return (
            self.network.head.default_fusion if self.cfg.TEST.FUSION == "auto" else str(self.cfg.TEST.FUSION)
        )

    def check(self, test: ImageSet) -> None:
        """Refuses now what would otherwise fail after training."""
        columns = {"domain", *(name for record in test.records for name in record.metadata)}
        for column in self.cfg.TEST.GROUP_BY:
            if match(column, columns) is None:
                raise InputError(
                    f"TEST.GROUP_BY: there is no column '{column}'. {suggest(column, sorted(columns))}"
                )

    def brief(self, images: ImageSet) -> Scores:
        return brief_scores(images.labels.numpy(), self._predict_set(images)[self.fusion])

    def score(self, images: ImageSet) -> Scores:
        return self._scores(images, self._predict_set(images))

    def test(self, images: ImageSet, training: Sequence[ImageSet], predictions_file: Path) -> Scores:
        """Also scores the groups and the shifts that the config asks for, and writes every prediction."""
        by_fusion = self._predict_set(images)
        labels, probabilities = images.labels.numpy(), by_fusion[self.fusion]
        self._write_predictions(predictions_file, images, probabilities)
        groups: dict[str, dict[str, Scores]] = {}
        for column in self.cfg.TEST.GROUP_BY:
            members = defaultdict(list)
            for row, record in enumerate(images.records):
                members[record.column(column)].append(row)
            groups[column] = {
                value: brief_scores(labels[rows], probabilities[rows])
                for value, rows in sorted(members.items())
            }
        shifts = {}
        for shift in self.cfg.TEST.SHIFTS:
            if shift == "background":
                odd = odd_backgrounds(images.images, [each.images for each in training]).numpy()
                shifts[shift] = brief_scores(labels[odd], probabilities[odd])
            else:
                shifted = self.predict(shifted_batches(images.images, shift))
                shifts[shift] = brief_scores(labels, shifted[self.fusion])
        return self._scores(images, by_fusion) | {"groups": groups, "shifts": shifts}

    @torch.no_grad()
    def predict(self, batches: Iterable[Tensor]) -> Probabilities:
        self.network.eval()
        parts = [self.network.probabilities(batch) for batch in batches]
        joined = {fusion: torch.cat([part[fusion] for part in parts]).cpu().numpy() for fusion in parts[0]}
        if not all(np.isfinite(each).all() for each in joined.values()):
            raise DivergedError("The network's predictions are not finite. Lower OPTIM.LR.")
        return joined

    def _predict_set(self, images: ImageSet) -> Probabilities:
        return self.predict(self.inputs(images.images).batches(self.cfg.DATALOADER.TEST.BATCH_SIZE))

    def _scores(self, images: ImageSet, by_fusion: Probabilities) -> Scores:
        fusions = {
            name: full_scores(images.labels.numpy(), each, self.classes) for name, each in by_fusion.items()
        }
        return fusions[self.fusion] | {"fusion": self.fusion, "fusions": fusions}

    def _write_predictions(self, path: Path, images: ImageSet, probabilities: np.ndarray) -> None:
        header = [
            "path",
            "label",
            "prediction",
            "confidence",
            "domain",
            *(f"p_{name}" for name in self.classes),
        ]
        rows = (
            [
                record.path,
                self.classes[record.label],
                self.classes[row.argmax()],
                row.max(),
                record.domain,
                *row,
            ]
            for record, row in zip(images.records, probabilities)
        )
        write_csv(path, [header, *rows])
