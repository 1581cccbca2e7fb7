"""Pseudo-labels against the hidden labels, which no trainer sees."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from dassl_ssdg.core.part import to_device_of
from dassl_ssdg.data.records import NO_LABEL
from dassl_ssdg.evaluation.metrics import Scores, count_scores
from dassl_ssdg.pseudo_labeling.candidates import Candidates, PseudoLabels

BATCHES_COUNTED_TOGETHER = 100


class PseudoLabelTally(nn.Module):
    """Keeps `class_counts` of the rejected and of the kept guesses, without a GPU sync."""

    counts: Tensor

    def __init__(self, num_classes: int) -> None:
        super().__init__()
        # The extra column is for images that have no hidden label, and for wrong guesses among the hits.
        self.register_buffer("counts", torch.zeros(2, 3, num_classes + 1, dtype=torch.long))
        self._waiting: list[tuple[Tensor, Tensor, Tensor]] = []
        self.register_state_dict_pre_hook(lambda tally, *_: tally._count())

    def add(self, guesses: PseudoLabels, hidden_labels: Tensor) -> None:
        self._waiting.append((guesses.classes, guesses.weights.detach(), hidden_labels))
        if len(self._waiting) == BATCHES_COUNTED_TOGETHER:
            self._count()

    def _count(self) -> None:
        if not self._waiting:
            return
        classes, weights, truths = map(torch.cat, zip(*self._waiting))
        self._waiting.clear()
        width, truths = self.counts.shape[2], to_device_of(truths, self.counts)
        known = truths != NO_LABEL
        counted = torch.stack([known, known, truths == classes])
        columns = torch.stack([truths, classes, classes]).where(counted, width - 1)
        rows = (weights > 0) * 3 + torch.arange(3, device=classes.device)[:, None]
        cells = (rows * width + columns).flatten()
        self.counts.view(-1).index_add_(0, cells, torch.ones_like(cells))

    def drain(self) -> Scores | None:
        """The scores of all guesses and of the kept ones since the last call; None if there were none."""
        self._count()
        counts = self.counts.cpu().numpy().copy()
        self.counts.zero_()
        if not counts.any():
            return None
        return {
            "keep_rate": 100 * float(counts[1].sum() / counts.sum()),
            "all": count_scores(counts.sum(0)[:, :-1]),
            "kept": count_scores(counts[1, :, :-1]),
        }


class FilterTally:
    """What each filter would keep on its own, and whether that is right more often than the rest."""

    def __init__(self) -> None:
        self.hidden_labels = torch.empty(0)
        self.counts: dict[str, Tensor] = defaultdict(lambda: torch.zeros(2, 3))

    def add(self, name: str, rule: nn.Module, inputs: tuple[Candidates], weights: Tensor) -> None:
        """A forward hook, for a filter that is called on the images of `hidden_labels`."""
        guesses = inputs[0].probabilities.argmax(2).cpu()
        kinds = [
            guesses >= 0,
            (self.hidden_labels != NO_LABEL).expand_as(guesses),
            guesses == self.hidden_labels,
        ]
        self.counts[name] += torch.stack([torch.stack(kinds), torch.stack(kinds) & (weights.cpu() > 0)]).sum(
            (2, 3)
        )

    def scores(self) -> Scores:
        def share(part: float, whole: float) -> float | None:
            return 100 * part / whole if whole else None

        return {
            name: {
                "keep_rate": share(kept[0], seen[0]),
                "accuracy_of_all": share(seen[2], seen[1]),
                "accuracy_of_kept": share(kept[2], kept[1]),
            }
            for name, counts in self.counts.items()
            for seen, kept in [counts.tolist()]
        }
