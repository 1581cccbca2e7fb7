"""Pseudo-labels against the hidden labels, which no trainer sees."""

import torch
from torch import Tensor, nn

from dassl_ssdg.data.records import NO_LABEL
from dassl_ssdg.evaluation.metrics import Scores, confusion_scores
from dassl_ssdg.part import beside
from dassl_ssdg.pseudo_labeling.candidates import PseudoLabels


class PseudoLabelTally(nn.Module):
    """Counts guesses by whether they were kept, their true class and their class, without a GPU sync."""

    counts: Tensor

    def __init__(self, num_classes: int) -> None:
        super().__init__()
        # The extra row is for images that have no hidden label.
        self.register_buffer("counts", torch.zeros(2, num_classes + 1, num_classes, dtype=torch.long))

    def add(self, guesses: PseudoLabels, hidden_labels: Tensor) -> None:
        _, rows, columns = self.counts.shape
        truths = beside(hidden_labels.where(hidden_labels != NO_LABEL, rows - 1), self.counts)
        cells = ((guesses.weights > 0) * rows + truths) * columns + guesses.classes
        self.counts.view(-1).index_add_(0, cells, torch.ones_like(cells))

    def drain(self) -> Scores | None:
        """The scores of all guesses and of the kept ones since the last call; None if there were none."""
        counts = self.counts.cpu().numpy().copy()
        self.counts.zero_()
        if not counts.any():
            return None
        return {
            "keep_rate": 100 * float(counts[1].sum() / counts.sum()),
            "all": confusion_scores(counts.sum(0)[:-1]),
            "kept": confusion_scores(counts[1, :-1]),
        }
