"""Which images a step sees. That is a pure function of the seed and the step, so nothing needs saving."""

from collections.abc import Sequence

import torch
from torch import Tensor

from dassl_ssdg.core.capabilities import Declaring
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.registry import SAMPLER_REGISTRY
from dassl_ssdg.core.seeding import derive_seed
from dassl_ssdg.data.batch import Sample
from dassl_ssdg.data.records import Record
from dassl_ssdg.data.store import Images


@SAMPLER_REGISTRY.require
class Sampler(Declaring):
    """The contract: from `domains`, `labels`, `batch_size` and `seed`, choose a step's labelled images."""

    def positions(self, step: int) -> Tensor:
        """Ordered by domain, and a function of the step and the seed alone."""
        raise NotImplementedError

    def chances(self) -> Tensor | None:
        """Each image's expected share of a batch, for the class shares; None if all are equal."""
        return None


@SAMPLER_REGISTRY.register("equal_domains")
class DomainSampler(Sampler):
    """Equal shares of each domain, without replacement until the domain runs out, and then anew.

    Where the batch does not divide evenly, the first domains give one image more.
    """

    def __init__(self, domains: Tensor, batch_size: int, seed: int) -> None:
        self.seed = seed
        self.members = domains.argsort(stable=True).split(domains.unique(return_counts=True)[1].tolist())
        count = len(self.members)
        if batch_size < 2 * count:
            raise InputError(
                f"A batch of {batch_size} cannot hold two images from each of {count} source domains. "
                f"Raise DATALOADER.TRAIN_X.BATCH_SIZE (and TRAIN_U's, if it is set) to {2 * count} or more."
            )
        self.shares = [batch_size // count + (rank < batch_size % count) for rank in range(count)]
        self._orders: dict[int, tuple[int, Tensor]] = {}

    @property
    def steps_per_epoch(self) -> int:
        """Steps until the smallest domain runs out."""
        return max(1, min(len(members) // share for members, share in zip(self.members, self.shares)))

    def positions(self, step: int) -> Tensor:
        return torch.cat([self._share_of(domain, step) for domain in range(len(self.members))])

    def chances(self) -> Tensor:
        chances = torch.empty(sum(map(len, self.members)))
        for members, share in zip(self.members, self.shares):
            chances[members] = share / sum(self.shares) / len(members)
        return chances

    def _share_of(self, domain: int, step: int) -> Tensor:
        members, share = self.members[domain], self.shares[domain]
        cycle, turn = divmod(step, max(1, len(members) // share))
        if self._orders.get(domain, (-1,))[0] != cycle:
            random = torch.Generator().manual_seed(derive_seed(self.seed, domain, cycle))
            rounds = -(-share // len(members))  # more than one if the domain is smaller than its share
            order = torch.cat([torch.randperm(len(members), generator=random) for _ in range(rounds)])
            self._orders[domain] = cycle, members[order]
        return self._orders[domain][1][turn * share : (turn + 1) * share]


@SAMPLER_REGISTRY.register("balanced_classes")
class ClassSampler(DomainSampler):
    """Equal shares of each domain, and in it equal chances for each of its classes, with replacement."""

    def __init__(self, domains: Tensor, labels: Tensor, batch_size: int, seed: int) -> None:
        super().__init__(domains, batch_size, seed)
        weights = (1 / labels[members].bincount()[labels[members]] for members in self.members)
        self.weights = [each / each.sum() for each in weights]

    def chances(self) -> Tensor:
        chances = super().chances()
        for members, weights in zip(self.members, self.weights):
            chances[members] *= weights * len(members)
        return chances

    def _share_of(self, domain: int, step: int) -> Tensor:
        random = torch.Generator().manual_seed(derive_seed(self.seed, domain, step))
        return self.members[domain][
            self.weights[domain].multinomial(self.shares[domain], True, generator=random)
        ]


class ImageSet:
    """Records with their pixels, and their labels and domains as tensors on the CPU."""

    def __init__(self, name: str, records: Sequence[Record], images: Images, sources: Sequence[str]) -> None:
        self.name, self.records, self.images = name, records, images
        numbers = {domain: number for number, domain in enumerate(sources)}
        self.labels = torch.tensor([record.label for record in records], dtype=torch.long)
        self.domains = torch.tensor([numbers.get(record.domain, -1) for record in records], dtype=torch.long)

    def __len__(self) -> int:
        return len(self.records)

    def sample(self, positions: Tensor) -> Sample:
        return Sample(self.images.take, positions, self.domains[positions], self.name)

    def mixed_batches(self, size: int) -> list[Tensor]:
        """Batches that cover the set and each mirror it, ordered by domain.

        Batch statistics need two images of a domain, so those of a very small one appear more than once.
        """
        count = -(-len(self) // size)
        members = [(self.domains == domain).nonzero()[:, 0] for domain in self.domains.unique()]
        members = [each.repeat_interleave(-(-2 * count // len(each))) for each in members]
        # Sets are sorted by path, and so by class: a batch takes every `count`-th image, not a stretch.
        return [torch.cat([each[start::count] for each in members]) for start in range(count)]
