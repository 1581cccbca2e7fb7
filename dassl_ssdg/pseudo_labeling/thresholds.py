"""Filters whose threshold follows the model's progress."""

import torch
import torch.nn.functional as F
from torch import Tensor

from dassl_ssdg.core.options import Fraction, Positive
from dassl_ssdg.core.part import fitted_decay, to_device_of
from dassl_ssdg.core.registry import FILTER_REGISTRY
from dassl_ssdg.pseudo_labeling.candidates import Candidates
from dassl_ssdg.pseudo_labeling.filters import Filter


@FILTER_REGISTRY.register("curriculum")
class CurriculumFilter(Filter):
    """Lowers the threshold of classes that have had few confident images (FlexMatch)."""

    records: Tensor

    def __init__(self, num_classes: int, pool_size: int, threshold: Fraction = 0.95) -> None:
        super().__init__()
        self.unused, self.threshold = num_classes, threshold
        # Each image's last confident class. The extra place takes labelled images, and is never counted.
        self.register_buffer("records", torch.full((pool_size + 1,), self.unused))

    def forward(self, candidates: Candidates) -> Tensor:
        pool = self.records[:-1]
        counts = pool.new_zeros(self.unused + 1).index_add_(0, pool, torch.ones_like(pool))
        learned = counts[:-1] / counts.max()
        confidence, classes = candidates.probabilities.max(2)
        kept = confidence >= self.threshold * (learned / (2 - learned))[classes]
        if self.training:
            confidence, classes = candidates.probabilities.mean(0).max(1)
            index = to_device_of(candidates.index.clamp(max=len(pool)), pool)
            self.records[index] = classes.where(confidence >= self.threshold, self.records[index])
        return kept.float()


@FILTER_REGISTRY.register("self_adaptive")
class SelfAdaptiveFilter(Filter):
    """The running mean of confidence, scaled by each class's running mean probability (FreeMatch)."""

    level: Tensor
    mean: Tensor

    def __init__(self, num_classes: int, total_steps: int, decay: Fraction | None = None) -> None:
        super().__init__()
        self.decay = fitted_decay(decay, total_steps)
        self.register_buffer("level", torch.tensor(1 / num_classes))
        self.register_buffer("mean", torch.full((num_classes,), 1 / num_classes))

    def forward(self, candidates: Candidates) -> Tensor:
        if self.training:
            guesses = candidates.probabilities.mean(0)
            self.level.lerp_(guesses.amax(1).mean(), 1 - self.decay)
            self.mean.lerp_(guesses.mean(0), 1 - self.decay)
        confidence, classes = candidates.probabilities.max(2)
        return (confidence >= self.level * self.mean[classes] / self.mean.max()).float()


@FILTER_REGISTRY.register("soft_gaussian")
class SoftGaussianFilter(Filter):
    """Full weight above the running mean of aligned confidence, and a Gaussian tail below it (SoftMatch)."""

    prior: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(
        self, num_classes: int, total_steps: int, decay: Fraction | None = None, sigmas: Positive = 2.0
    ) -> None:
        super().__init__()
        self.decay, self.sigmas = fitted_decay(decay, total_steps), sigmas
        self.register_buffer("prior", torch.zeros(num_classes))  # the first batch sets it
        self.register_buffer("mean", torch.tensor(1 / num_classes))
        self.register_buffer("variance", torch.tensor(1.0))

    def forward(self, candidates: Candidates) -> Tensor:
        if self.training:
            seen = candidates.probabilities.mean((0, 1))
            self.prior.copy_(self.prior.lerp(seen, 1 - self.decay).where(self.prior.any(), seen))
        confidence = F.normalize(candidates.probabilities / (self.prior + 1e-6), 1, dim=2).amax(2)
        if self.training:
            self.mean.lerp_(confidence.mean(), 1 - self.decay)
            self.variance.lerp_(confidence.var(), 1 - self.decay)
        shortfall = (confidence - self.mean).clamp(max=0)
        return (-((shortfall * self.sigmas) ** 2) / (2 * self.variance.clamp(min=1e-12))).exp()
