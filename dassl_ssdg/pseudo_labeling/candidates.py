"""Candidate labels, and their reduction to one target for each image."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Candidates:
    """M guesses for each of B images: `probabilities` is `[M, B, C]` and `features` is `[M, B, D]`.

    `index` is `[B]` on the CPU: an image's position in the pool, or, for a labelled image that is
    pseudo-labelled too, the pool's size plus its position in the labelled set.
    """

    probabilities: Tensor
    features: Tensor
    index: Tensor


@dataclass(frozen=True)
class PseudoLabels:
    """`soft` is `[B, C]`; `weights` is `[B]`, and 0 for an image that gets no label."""

    soft: Tensor
    weights: Tensor

    @property
    def classes(self) -> Tensor:
        return self.soft.argmax(1)

    def select(self, rows: Tensor) -> "PseudoLabels":
        return PseudoLabels(self.soft.index_select(0, rows), self.weights.index_select(0, rows))


def reduce_candidates(probabilities: Tensor, weights: Tensor) -> PseudoLabels:
    """The weighted mean of an image's candidates, weighted as its best one.

    An image with no candidate left keeps the plain mean at weight 0, so its guess can still be scored.
    """
    if len(weights) == 1:
        return PseudoLabels(probabilities[0], weights[0])
    best = weights.amax(0)
    shares = weights.where(best > 0, 1.0)
    return PseudoLabels((shares[..., None] * probabilities).sum(0) / shares.sum(0)[:, None], best)
