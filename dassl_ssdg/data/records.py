"""What a dataset reader returns: a list of images and what is known about each."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from dassl_ssdg.core.options import match
from dassl_ssdg.core.registry import DATASET_REGISTRY

NO_LABEL = -1
Portion = Literal["train", "val", "test"]
PORTIONS: dict[str, Portion] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "crossval"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
ONLY_DOMAIN = "all"


@dataclass(frozen=True, slots=True)
class Record:
    """One image. `path` is relative to the dataset's folder; images of one `group` stay together."""

    path: str
    label: int
    domain: str
    portion: Portion = "train"
    group: str = ""
    metadata: Mapping[str, str] = field(default_factory=dict)

    def column(self, name: str) -> str:
        known = {"domain": self.domain, **self.metadata}
        return known.get(match(name, known) or "", "")


@DATASET_REGISTRY.require
@dataclass(frozen=True)
class Dataset:
    """A dataset as it lies on disk. A label is an index into `classes`, whatever the domain.

    Attributes:
        target_portions: the portions of a target domain that make the test set.
        is_benchmark: true if its protocol stands even where a test image is also a training image.
        needs_target: true of a benchmark that has no meaning unless a domain is left out.
        default_target: left out when no domain is named.
        published_splits: a folder of StyleMatch's split files.
        notes: what the reader passed over, for the log and the result.
    """

    folder: Path
    classes: list[str]
    domains: list[str]
    records: list[Record]
    target_portions: tuple[Portion, ...] = ("train", "val", "test")
    is_benchmark: bool = False
    needs_target: bool = False
    default_target: str = ""
    published_splits: Path | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def scorable_domains(self) -> list[str]:
        """Those that can be a target, since they have labels."""
        labeled = {record.domain for record in self.records if record.label != NO_LABEL}
        return [domain for domain in self.domains if domain in labeled]
