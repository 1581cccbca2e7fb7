"""Merging, leaving out and describing a dataset's classes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from dassl_ssdg.core.errors import InputError, suggest
from dassl_ssdg.data.readers.spelling import match_class
from dassl_ssdg.data.records import NO_LABEL, Dataset

REST = "rest"
Pairs = Sequence[Sequence[str]]


@dataclass(frozen=True)
class ClassChanges:
    """`merged` has the new name of each class that gets one."""

    merged: Mapping[str, str]
    dropped: Collection[str]

    @classmethod
    def spelled(cls, merges: Pairs, dropped: Sequence[str], classes: Sequence[str]) -> "ClassChanges":
        """In the dataset's spelling, and with `rest` written out."""
        gone = [_spelled("DATASET.DROP_CLASSES", name, classes) for name in dropped]
        merged: dict[str, str] = {}
        rests = [new for new, old in merges if old.lower() == REST and match_class(old, classes) is None]
        for new, old in merges:
            if old.lower() != REST or not rests:
                name = _spelled("DATASET.MERGE_CLASSES", old, classes)
                if merged.setdefault(name, new) != new or name in gone:
                    raise InputError(f"The class '{name}' is merged or dropped twice. Name it once.")
        if rests[1:]:
            raise InputError("DATASET.MERGE_CLASSES has `rest` twice. Keep one.")
        for new in rests:
            merged |= {name: new for name in classes if name not in merged and name not in gone}
        return cls(merged, gone)

    def name_of(self, name: str) -> str | None:
        """None for a class that is left out."""
        return None if name in self.dropped else self.merged.get(name, name)

    def apply(self, dataset: Dataset) -> Dataset:
        if not (self.merged or self.dropped):
            return dataset
        names = list(map(self.name_of, dataset.classes))
        changed = with_classes(dataset, names, sorted({name for name in names if name}))
        left = len(dataset.records) - len(changed.records)
        notes = [f"Left out {left:,} images of the classes {', '.join(self.dropped)}."] * bool(self.dropped)
        # The published splits have a budget for each of the original classes.
        return replace(changed, notes=[*dataset.notes, *notes], published_splits=None)

    def descriptions(self, pairs: Pairs, classes: Sequence[str]) -> list[list[str]]:
        """For each of the new classes: its own, or else its members', or else its name."""
        known = [*classes, *self.merged, *self.dropped]
        given: dict[str, list[str]] = {}
        for name, text in pairs:
            given.setdefault(_spelled("DATASET.DESCRIPTIONS", name, known), []).append(text)

        def of_members(name: str) -> list[str]:
            return [text for old, new in self.merged.items() if new == name for text in given.get(old, ())]

        own = {name: texts for name, texts in given.items() if name not in self.merged}
        return [own.get(name) or of_members(name) or [name.replace("_", " ")] for name in classes]


def with_classes(dataset: Dataset, names: Sequence[str | None], classes: Sequence[str]) -> Dataset:
    """`names` has, for each class of the dataset, one of `classes`, or None to leave its images out."""
    places = {name: number for number, name in enumerate(classes)}
    numbers = {old: places[name] for old, name in enumerate(names) if name} | {NO_LABEL: NO_LABEL}
    records = [replace(each, label=numbers[each.label]) for each in dataset.records if each.label in numbers]
    left = {record.domain for record in records}
    domains = [name for name in dataset.domains if name in left]
    return replace(dataset, classes=list(classes), domains=domains, records=records)


def _spelled(key: str, name: str, classes: Sequence[str]) -> str:
    if (spelling := match_class(name, classes)) is None:
        raise InputError(f"{key}: there is no class '{name}'. {suggest(name, classes)}")
    return spelling
