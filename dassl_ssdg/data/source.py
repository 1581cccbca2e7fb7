"""A dataset and its splits, with digests of what they hold. Many runs can share one, which reads it once."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.seeding import short_digest
from dassl_ssdg.data.catalog import Catalog
from dassl_ssdg.data.classes import ClassChanges
from dassl_ssdg.data.extra_labels import with_extra_labels
from dassl_ssdg.data.records import Dataset, Record
from dassl_ssdg.data.splits import Split, SplitInputs, choose_domains, make_split

KEPT_RECORDS = 5_000_000  # in all the splits that are remembered, at 8 bytes each


class DataSource:
    """`dataset` has the `changes` to its classes; `extra_labels` are by path."""

    def __init__(self, dataset: Dataset, changes: ClassChanges, extra_labels: dict[str, int]) -> None:
        if len(dataset.classes) < 2:
            raise InputError(
                f"A classifier needs two or more classes, and the dataset has {dataset.classes}."
            )
        self.dataset, self.catalog = dataset, Catalog(dataset.folder)
        self.changes, self.extra_labels = changes, extra_labels
        # A study asks for each split twice: to name its runs, and to check them.
        self._contents = lru_cache(KEPT_RECORDS // (len(dataset.records) + 1) + 1)(self._draw)

    def contents(self, inputs: SplitInputs) -> "SplitContents":
        sources, targets = choose_domains(self.dataset, inputs.sources, inputs.targets)
        return self._contents(replace(inputs, sources=tuple(sources), targets=tuple(targets)))

    def _draw(self, inputs: SplitInputs) -> "SplitContents":
        split = make_split(self.dataset, inputs)
        return SplitContents(
            self, with_extra_labels(split, self.extra_labels) if self.extra_labels else split
        )

    def pictures(self, records: Sequence[Record], strict: bool = True) -> list[str]:
        return [each.digest for each in self.catalog.pictures([each.path for each in records], strict)]


class SplitContents:
    """What a split's files hold, worked out when first asked for."""

    def __init__(self, source: DataSource, split: Split) -> None:
        self.source, self.dataset, self.split = source, source.dataset, split

    @cached_property
    def peak(self) -> int:
        """The largest value in the sources' 16-bit files; 0 if there are none."""
        return max(
            self.source.catalog.peaks([each.path for each in self._of(self.split.inputs.sources)]), default=0
        )

    @cached_property
    def val(self) -> list[Record]:
        """Without copies of training images, unless a benchmark's protocol keeps them."""
        if self.dataset.is_benchmark:
            return self.split.val
        trained = set(self.source.pictures(self.split.labeled + self.split.pool))
        pairs = zip(self.split.val, self.source.pictures(self.split.val))
        return [record for record, picture in pairs if picture not in trained]

    @cached_property
    def training_digests(self) -> dict[str, str]:
        training = self.split.labeled + self.split.pool
        return {
            "the class names": short_digest(self.dataset.classes),
            "the training pictures": short_digest(self.source.pictures(training)),
            "the training labels": short_digest([record.label for record in self.split.labeled]),
            "the training images' domains": short_digest([record.domain for record in training]),
        }

    @cached_property
    def val_digest(self) -> str:
        return short_digest([self.source.pictures(self.val), [record.label for record in self.val]])

    @cached_property
    def test_digest(self) -> str:
        rows = [(record.path, record.label, record.domain) for record in self.split.test]
        return short_digest([self.source.pictures(self.split.test), rows])

    @cached_property
    def hidden_labels_digest(self) -> str:
        return short_digest([record.label for record in self.split.pool])

    @cached_property
    def dataset_digest(self) -> str:
        """Of all that the sources and targets hold, however it is split."""
        records = self._of([*self.split.inputs.sources, *self.split.inputs.targets])
        pairs = zip(self.source.pictures(records, strict=False), records)
        rows = sorted((picture, each.label, each.domain, each.portion) for picture, each in pairs)
        return short_digest([self.dataset.classes, rows])

    def _of(self, domains: Sequence[str]) -> list[Record]:
        names = set(domains)
        return [record for record in self.dataset.records if record.domain in names]
