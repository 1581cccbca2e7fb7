"""A config's data: the dataset, its split, the images and the batches."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import torch

from dassl_ssdg.config import Config, build_part, changed
from dassl_ssdg.core.capabilities import NO_TRAINING, gives_of
from dassl_ssdg.core.registry import DATASET_REGISTRY, SAMPLER_REGISTRY, TRAINER_REGISTRY
from dassl_ssdg.core.seeding import derive_seed
from dassl_ssdg.data.batch import Batch
from dassl_ssdg.data.classes import ClassChanges
from dassl_ssdg.data.drawing import Budget
from dassl_ssdg.data.extra_labels import read_extra_labels
from dassl_ssdg.data.images import Geometry, least_bit_depth
from dassl_ssdg.data.records import Record
from dassl_ssdg.data.sampler import DomainSampler, ImageSet, Sampler
from dassl_ssdg.data.source import DataSource
from dassl_ssdg.data.splits import SplitInputs
from dassl_ssdg.data.store import open_images
from dassl_ssdg.runtime.device import choose_device


def open_source(cfg: Config) -> DataSource:
    keys = cfg.DATASET
    dataset = build_part(DATASET_REGISTRY, keys, {"root": keys.ROOT})
    if not dataset.classes:  # with no label at all, only the descriptions name them
        dataset = replace(dataset, classes=sorted({name for name, _ in keys.DESCRIPTIONS}))
    changes = ClassChanges.spelled(keys.MERGE_CLASSES, keys.DROP_CLASSES, dataset.classes)
    dataset = changes.apply(dataset)
    return DataSource(dataset, changes, read_extra_labels(keys.EXTRA_LABELS, dataset, changes))


def split_inputs(cfg: Config) -> SplitInputs:
    keys = cfg.DATASET
    budget = Budget(keys.NUM_LABELED, keys.LABELS_PER_CLASS, keys.LABEL_FRACTION, keys.CAP_LABELS)
    held = tuple(keys.VAL_DOMAINS)
    domains = (*keys.SOURCE_DOMAINS, *held) if keys.SOURCE_DOMAINS else (), tuple(keys.TARGET_DOMAINS)
    return SplitInputs(*domains, budget, cfg.SEED, keys.VAL_PERCENT, keys.TEST_PERCENT, held)


class RunData:
    """Images are opened when first asked for. `cfg` is the given config with its names spelled out.

    `sources`, there too, are the domains that are trained on: the split's, without those that only validate.
    """

    def __init__(self, cfg: Config, source: DataSource | None = None) -> None:
        self.source = source or open_source(cfg)
        self.dataset = self.source.dataset
        self.contents = self.source.contents(split_inputs(cfg))
        self.split = self.contents.split
        inputs = self.split.inputs
        self.sources = [name for name in inputs.sources if name not in inputs.val_domains]
        spelled = {
            "DATASET.SOURCE_DOMAINS": self.sources,
            "DATASET.TARGET_DOMAINS": list(inputs.targets),
            "DATASET.MERGE_CLASSES": [[new, old] for old, new in sorted(self.source.changes.merged.items())],
            "DATASET.DROP_CLASSES": sorted(self.source.changes.dropped),
        }
        self.cfg = changed(cfg, spelled)
        self.device = choose_device(cfg.USE_CUDA)

    @cached_property
    def test_geometry(self) -> Geometry:
        keys = self.cfg.INPUT
        return Geometry(
            keys.SIZE[0], keys.SIZE[1], keys.TEST_FIT, keys.BIT_DEPTH or least_bit_depth([self.contents.peak])
        )

    @cached_property
    def labeled(self) -> ImageSet:
        return self.open("labeled", self.split.labeled, replace(self.test_geometry, fit="squash"))

    @cached_property
    def pool(self) -> ImageSet:
        return self.open("unlabeled", self.split.pool, replace(self.test_geometry, fit="squash"))

    @cached_property
    def val(self) -> ImageSet:
        return self.open("val", self.contents.val, self.test_geometry)

    @cached_property
    def test(self) -> ImageSet:
        return self.open("test", self.test_records, self.test_geometry)

    @property
    def test_records(self) -> list[Record]:
        return [] if self.cfg.TEST.NO_TEST else self.split.test

    @cached_property
    def samplers(self) -> tuple[Sampler | None, DomainSampler]:
        """For the labelled images if there are any, and for the pool, whose labels no sampler may see."""
        loader, labeled, seed = self.cfg.DATALOADER, self.split.labeled, self.cfg.SEED
        size, labels = loader.TRAIN_X.BATCH_SIZE, torch.tensor([record.label for record in labeled])
        arguments = {"domains": self.domains_of(labeled), "labels": labels, "batch_size": size}
        arguments["seed"] = derive_seed(seed, "labeled")
        return (
            build_part(SAMPLER_REGISTRY, loader.SAMPLER, arguments) if labeled else None,
            DomainSampler(
                self.domains_of(self.split.pool),
                loader.TRAIN_U.BATCH_SIZE or size,
                derive_seed(seed, "unlabeled"),
            ),
        )

    @cached_property
    def steps_per_epoch(self) -> int:
        """From the pool even for a trainer that ignores it, so that all trainers get the same budget."""
        return int(
            max(self.samplers[1].steps_per_epoch // self.cfg.OPTIM.ACCUMULATE, self.cfg.TRAIN.MIN_EPOCH_STEPS)
        )

    @cached_property
    def total_steps(self) -> int:
        if NO_TRAINING in gives_of(TRAINER_REGISTRY.get(self.cfg.TRAINER.NAME).factory):
            return 0
        return int(self.cfg.TRAIN.MAX_STEPS or self.cfg.OPTIM.MAX_EPOCH * self.steps_per_epoch)

    @cached_property
    def loss_scale(self) -> float:
        """The benchmark sums a term for each source domain. Terms that are summed need no further factor."""
        is_summed = self.cfg.TRAINER.get("REDUCTION") == "sum"
        return float(self.cfg.OPTIM.LOSS_SCALE or (1 if is_summed else len(self.split.inputs.sources)))

    def batch(self, number: int) -> Batch:
        labeled, unlabeled = (each.positions(number) if each else torch.arange(0) for each in self.samplers)
        labels = self.labeled.labels[labeled].to(self.device, non_blocking=True)
        return Batch(self.labeled.sample(labeled), labels, self.pool.sample(unlabeled))

    def domains_of(self, records: Sequence[Record]) -> torch.Tensor:
        numbers = {domain: number for number, domain in enumerate(self.sources)}
        return torch.tensor([numbers[record.domain] for record in records], dtype=torch.long)

    def open(self, name: str, records: Sequence[Record], geometry: Geometry) -> ImageSet:
        paths, budget = [record.path for record in records], self.cfg.DATALOADER.STORE_GB
        images = open_images(self.source.catalog, paths, geometry, self.device, budget)
        return ImageSet(name, records, images, self.sources)
