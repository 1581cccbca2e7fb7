"""FBC-SA's two losses (arXiv 2403.11674). They share only their names with MultiStyle-SSDG's."""

import math
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from dassl_ssdg.core.options import NonNegative
from dassl_ssdg.core.part import LabeledSet, Part, SharedState, to_device_of
from dassl_ssdg.core.registry import LOSS_REGISTRY
from dassl_ssdg.losses.base import Evidence, Loss


class DomainPrototypes(Part):
    """`[K, C, D]`: the mean unit-length feature of each domain's labelled images of each class, or zeros."""

    vectors: Tensor

    def __init__(self, num_domains: int, num_classes: int, feature_dim: int) -> None:
        super().__init__()
        self.register_buffer("vectors", torch.zeros(num_domains, num_classes, feature_dim))

    def before_epoch(self, labeled: LabeledSet) -> None:
        cells, unit = (labeled.domains, labeled.labels), F.normalize(labeled.features)
        counts = torch.zeros_like(self.vectors[..., :1]).index_put_(cells, unit.new_ones(1), accumulate=True)
        self.vectors.zero_().index_put_(cells, unit, accumulate=True).div_(counts.clamp(min=1))

    def partners(self) -> Tensor:
        """Another domain for each. It is the same throughout a step, so both losses meet the same one."""
        count, random = len(self.vectors), torch.Generator().manual_seed(self.random.initial_seed())
        return (torch.arange(count) + torch.randint(1, max(2, count), (count,), generator=random)) % count


class DomainPrototypeLoss(Loss):
    """A masked mean for each domain, of a term of the weak view's similarities to two domains' prototypes."""

    pseudo_labeled_views = ("weak",)
    reaches_head = False

    def __init__(self, shared: SharedState, shape: tuple[int, int, int], weight: float) -> None:
        super().__init__(weight)
        self.prototypes = shared.obtain("domain_prototypes", lambda: DomainPrototypes(*shape))

    def term(self, own: Tensor, other: Tensor, classes: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, evidence: Evidence) -> Tensor:
        return evidence.reduce(torch.stack(list(self._means(evidence))))

    def _means(self, evidence: Evidence) -> Iterator[Tensor]:
        seen, vectors, partners = (
            evidence.pseudo_labeled["weak"],
            self.prototypes.vectors,
            self.prototypes.partners(),
        )
        for domain in seen.domains.unique().tolist():
            rows = to_device_of((seen.domains == domain).nonzero()[:, 0], vectors)
            unit = F.normalize(seen.prediction.features.overall[rows])
            terms = self.term(
                unit @ vectors[domain].T, unit @ vectors[int(partners[domain])].T, seen.classes[rows]
            )
            yield (terms * seen.weights[rows]).mean()


@LOSS_REGISTRY.register("domain_conformity")
class DomainConformityLoss(DomainPrototypeLoss):
    """Cross-entropy of the similarities to the own and another domain's prototypes (FBC-SA's L_FBC)."""

    def __init__(
        self,
        shared: SharedState,
        num_domains: int,
        num_classes: int,
        feature_dim: int,
        weight: NonNegative = 0.1,
    ) -> None:
        super().__init__(shared, (num_domains, num_classes, feature_dim), weight)

    def term(self, own: Tensor, other: Tensor, classes: Tensor) -> Tensor:
        return F.cross_entropy(own, classes, reduction="none") + F.cross_entropy(
            other, classes, reduction="none"
        )


@LOSS_REGISTRY.register("domain_alignment")
class DomainAlignmentLoss(DomainPrototypeLoss):
    """Draws to the nearest prototype, in two domains, and away from the runners-up (FBC-SA's L_SA)."""

    def __init__(
        self,
        shared: SharedState,
        num_domains: int,
        num_classes: int,
        feature_dim: int,
        weight: NonNegative = 0.5,
    ) -> None:
        super().__init__(shared, (num_domains, num_classes, feature_dim), weight)

    def term(self, own: Tensor, other: Tensor, classes: Tensor) -> Tensor:
        depth = int(torch.randint(2, max(3, math.ceil(own.shape[1] / 2)), (), generator=self.random))
        nearest, places = own.topk(depth)
        return 2 - nearest[:, 0] - other.gather(1, places[:, :1])[:, 0] + nearest[:, 1:].mean(1)
