"""Each task on its own. A local task that is sure of itself and wrong can spoil a fusion."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from dassl_ssdg.evaluation.metrics import Scores, brief_scores
from dassl_ssdg.modeling.fusion import task_shares
from dassl_ssdg.modeling.outputs import Prediction


class TaskTally:
    def __init__(self, fusion: str) -> None:
        self.fusion = fusion
        self.batches: list[tuple[Tensor, Tensor, Tensor]] = []

    def add(self, prediction: Prediction) -> None:
        if prediction.per_task is not None:
            confidence, guesses = torch.cat([prediction.per_task, prediction.logits[None]]).softmax(2).max(2)
            self.batches.append((guesses, confidence, task_shares(prediction, self.fusion)))

    def scores(self, labels: np.ndarray, tasks: Sequence[str], classes: Sequence[str]) -> list[Scores]:
        """For each local task and then the global one; empty if there is only the latter."""
        columns = (torch.cat(each, 1).cpu().numpy() for each in zip(*self.batches))
        return [
            {"task": name}
            | brief_scores(labels, guesses)
            | {
                "confidence": 100 * float(confidence.mean()),
                "fusion_share": 100 * float(shares.mean()),
                "commonest_answer": classes[int(np.bincount(guesses).argmax())],
                "commonest_answer_share": 100 * float(np.bincount(guesses).max() / len(guesses)),
            }
            for name, (guesses, confidence, shares) in zip([*tasks, "global"], zip(*columns))
        ]
