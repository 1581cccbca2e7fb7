"""A config's data: the dataset, its split, the images and the batches."""

from collections.abc import Sequence
from functools import cached_property

import torch

from dassl_ssdg.config import Config, build_part, changed
from dassl_ssdg.data.batch import Batch
from dassl_ssdg.data.drawing import Budget
from dassl_ssdg.data.images import Geometry
from dassl_ssdg.data.records import Dataset, Record
from dassl_ssdg.data.sampler import DomainSampler, ImageSet
from dassl_ssdg.data.splits import SplitInputs, make_split
from dassl_ssdg.data.store import open_images
from dassl_ssdg.engine.hardware import choose_device
from dassl_ssdg.errors import InputError
from dassl_ssdg.modeling.model_file import evaluation_geometry
from dassl_ssdg.registry import DATASET_REGISTRY
from dassl_ssdg.seeding import derive_seed


def read_dataset(cfg: Config) -> Dataset:
    dataset: Dataset = build_part(DATASET_REGISTRY, cfg.DATASET, {"root": cfg.DATASET.ROOT})
    if len(dataset.classes) < 2:
        raise InputError(
            f"The dataset has {len(dataset.classes)} classes, and a classifier needs two or more."
        )
    return dataset


def split_inputs(cfg: Config) -> SplitInputs:
    keys = cfg.DATASET
    budget = Budget(keys.NUM_LABELED, keys.LABELS_PER_CLASS, keys.LABEL_FRACTION, keys.CAP_LABELS)
    domains = tuple(keys.SOURCE_DOMAINS), tuple(keys.TARGET_DOMAINS)
    return SplitInputs(*domains, budget, cfg.SEED, keys.VAL_PERCENT, keys.TEST_PERCENT)


def with_domains(cfg: Config, sources: Sequence[str], targets: Sequence[str]) -> Config:
    return changed(cfg, {"DATASET.SOURCE_DOMAINS": list(sources), "DATASET.TARGET_DOMAINS": list(targets)})


class RunData:
    """Images are opened when first asked for. `cfg` is the given config with its domains spelled out."""

    def __init__(self, cfg: Config) -> None:
        self.dataset = read_dataset(cfg)
        self.split = make_split(self.dataset, split_inputs(cfg))
        self.sources = list(self.split.inputs.sources)
        self.cfg = with_domains(cfg, self.sources, self.split.inputs.targets)
        self.device = choose_device(cfg.USE_CUDA)
        self._training_geometry = Geometry(cfg.INPUT.SIZE[0], cfg.INPUT.SIZE[1], "squash")

    @cached_property
    def labeled(self) -> ImageSet:
        return self._open("labeled", self.split.labeled, self._training_geometry)

    @cached_property
    def pool(self) -> ImageSet:
        return self._open("unlabeled", self.split.pool, self._training_geometry)

    @cached_property
    def val(self) -> ImageSet:
        return self._open("val", self.split.val, evaluation_geometry(self.cfg))

    @cached_property
    def test(self) -> ImageSet:
        return self._open(
            "test", [] if self.cfg.TEST.NO_TEST else self.split.test, evaluation_geometry(self.cfg)
        )

    @cached_property
    def samplers(self) -> tuple[DomainSampler, DomainSampler]:
        loader = self.cfg.DATALOADER
        sizes = loader.TRAIN_X.BATCH_SIZE, loader.TRAIN_U.BATCH_SIZE or loader.TRAIN_X.BATCH_SIZE
        labeled, unlabeled = (
            DomainSampler(self._domains(records), size, derive_seed(self.cfg.SEED, name))
            for name, records, size in zip(
                ("labeled", "unlabeled"), (self.split.labeled, self.split.pool), sizes
            )
        )
        return labeled, unlabeled

    @property
    def steps_per_epoch(self) -> int:
        """From the pool even for a trainer that ignores it, so that all trainers get the same budget."""
        return int(max(self.samplers[1].steps_per_epoch, self.cfg.TRAIN.MIN_EPOCH_STEPS))

    @property
    def total_steps(self) -> int:
        return int(self.cfg.TRAIN.MAX_STEPS or self.cfg.OPTIM.MAX_EPOCH * self.steps_per_epoch)

    @property
    def loss_scale(self) -> float:
        """The benchmark sums a term for each source domain. Terms that are summed need no further factor."""
        is_summed = self.cfg.TRAINER.get("REDUCTION") == "sum"
        return float(self.cfg.OPTIM.LOSS_SCALE or (1 if is_summed else len(self.sources)))

    @property
    def notes(self) -> list[str]:
        return [*self.dataset.notes, *self.split.notes]

    def check_overlap(self) -> int:
        """The number of test images that training sees too. Only a benchmark's protocol may have any."""
        sets = (self.labeled, self.pool)
        seen = {digest: record for each in sets for digest, record in zip(each.images.digests, each.records)}
        twins = [
            (record, seen[digest])
            for digest, record in zip(self.test.images.digests, self.test.records)
            if digest in seen
        ]
        if twins and not self.dataset.is_benchmark:
            raise InputError(
                f"{len(twins)} test images are identical to training images, such as {twins[0][0].path} and "
                f"{twins[0][1].path}. That would inflate the score. "
                "`dassl-ssdg data check` lists them; keep one of each."
            )
        return len(twins)

    def batch(self, step: int) -> Batch:
        labeled, unlabeled = (sampler.positions(step) for sampler in self.samplers)
        labels = self.labeled.labels[labeled].to(self.device, non_blocking=True)
        return Batch(self.labeled.sample(labeled), labels, self.pool.sample(unlabeled))

    def _domains(self, records: Sequence[Record]) -> torch.Tensor:
        return torch.tensor([self.sources.index(record.domain) for record in records])

    def _open(self, name: str, records: Sequence[Record], geometry: Geometry) -> ImageSet:
        paths = [record.path for record in records]
        images = open_images(self.dataset.folder, paths, geometry, self.device, self.cfg.DATALOADER.STORE_GB)
        return ImageSet(name, records, images, self.sources)
