"""Which images are labelled, unlabelled, for validation and for testing."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from dassl_ssdg.core.errors import InputError, suggest
from dassl_ssdg.core.files import read_text
from dassl_ssdg.core.formats import SPLIT_VERSION
from dassl_ssdg.core.options import match
from dassl_ssdg.data.drawing import Budget, draw_labeled, hold_out
from dassl_ssdg.data.records import NO_LABEL, Dataset, Record

LENDING_RATIO = 4
MAX_SHARED = 0.1  # of the source images; past it, the domains more likely number their patients each from 1


@dataclass(frozen=True)
class SplitInputs:
    """All that a split depends on, beside the dataset's records."""

    sources: Sequence[str] = ()
    targets: Sequence[str] = ()
    budget: Budget = Budget()  # noqa: RUF009 (frozen)
    seed: int = 1
    val_share: float = 0.1
    test_share: float = 0.2
    val_domains: Sequence[str] = ()  # among the sources


@dataclass(frozen=True)
class Split:
    """Four disjoint sets. The unlabelled records keep their hidden labels, for the engine's scores only."""

    inputs: SplitInputs
    labeled: list[Record]
    unlabeled: list[Record]
    val: list[Record]
    test: list[Record]
    label_origin: str
    test_origin: str
    notes: Sequence[str] = ()

    @property
    def sets(self) -> dict[str, list[Record]]:
        return {"labeled": self.labeled, "unlabeled": self.unlabeled, "val": self.val, "test": self.test}

    @cached_property
    def pool(self) -> list[Record]:
        """The images to pseudo-label, by domain.

        A domain that is nearly all labelled lends its labelled images, or the few others would fill its share
        of every batch.
        """
        labeled, unlabeled = (
            Counter(each.domain for each in part) for part in (self.labeled, self.unlabeled)
        )
        lent = [
            each for each in self.labeled if labeled[each.domain] > LENDING_RATIO * unlabeled[each.domain]
        ]
        return self.unlabeled + lent

    @cached_property
    def fingerprint(self) -> str:
        rows = [
            [
                (record.path, record.domain, None if name == "unlabeled" else record.label)
                for record in records
            ]
            for name, records in self.sets.items()
        ]
        return hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16]

    def summary(self) -> dict[str, Any]:
        counts = {name: len(records) for name, records in self.sets.items()}
        origins = {"label_origin": self.label_origin, "test_origin": self.test_origin}
        return counts | origins | {"fingerprint": self.fingerprint}

    def document(self) -> dict[str, Any]:
        paths = {name: [record.path for record in records] for name, records in self.sets.items()}
        return {"format": SPLIT_VERSION, "inputs": asdict(self.inputs)} | self.summary() | paths


def make_split(dataset: Dataset, inputs: SplitInputs) -> Split:
    """A pure function of its arguments, and so the same for every trainer."""
    repeated = [path for path, count in Counter(each.path for each in dataset.records).items() if count > 1]
    if repeated:
        raise InputError(f"The dataset lists {repeated[0]} twice, so it could be on two sides of a split.")
    sources, targets = choose_domains(dataset, inputs.sources, inputs.targets)
    inputs = replace(inputs, sources=sources, targets=targets)
    source_names, target_names = set(sources), set(targets)
    in_sources = [record for record in dataset.records if record.domain in source_names]
    in_targets = [record for record in dataset.records if record.domain in target_names]
    shared = _of_the_targets_groups(in_sources, in_targets)
    in_sources = _without(in_sources, shared)
    train, val, test = (
        [each for each in in_sources if each.portion == name] for name in ("train", "val", "test")
    )
    unknown = [record for record in train if record.label == NO_LABEL]
    unscored = [record for record in val + test + in_targets if record.label == NO_LABEL]
    train, val, test = ([each for each in part if each.label != NO_LABEL] for part in (train, val, test))
    unused_test = test if targets else []

    test_origin = "official test set"
    if targets:
        test_origin = "target domains"
        test = [
            each for each in in_targets if each.portion in dataset.target_portions and each.label != NO_LABEL
        ]
    elif not test:
        test_origin = "held-out share of the sources"
        test = hold_out(train, inputs.test_share, inputs.seed, "test")
    train = _without(train, test)
    val = val or hold_out(train, inputs.val_share, inputs.seed, "val")
    train = _without(train, val)
    # Unlabelled images of a patient who was drawn for validation or testing can serve on neither side.
    drawn = {each.group for each in val + test if each.portion == "train" and each.domain in source_names} - {
        ""
    }
    set_aside = [each for each in unknown if each.group in drawn]
    unknown = _without(unknown, set_aside)
    _check_groups({"training": train + unknown, "validation": val, "test": test})
    if empty := set(sources) - {record.domain for record in train + unknown}:
        raise InputError(f"The source domain '{min(empty)}' has no training images. Leave it out.")

    labeled, label_origin = _published_labels(dataset, inputs, train) or (
        draw_labeled(train, inputs.budget, inputs.seed, sources, dataset.classes),
        "drawn",
    )
    sets = (labeled, _without(train, labeled) + unknown, val, test)
    labeled, unlabeled, val, test = (sorted(each, key=lambda one: (one.domain, one.path)) for each in sets)
    left_out = {
        "source images of groups that a target domain has too": shared,
        "unlabelled images of held-out groups": set_aside,
        "unlabelled images marked for validation or testing, or in a target domain": unscored,
        "source images marked for testing, since the target domains are the test set": unused_test,
    }
    notes = [f"Set aside {len(records):,} {what}." for what, records in left_out.items() if records]
    split = Split(inputs, labeled, unlabeled, val, test, label_origin, test_origin, notes)
    return _validating_on_domains(split) if inputs.val_domains else split


def _validating_on_domains(split: Split) -> Split:
    """Only the labels that the ordinary split has in those domains validate, so none is added to its cost."""
    sources, held = split.inputs.sources, set()
    for name in split.inputs.val_domains:
        if (spelling := match(name, sources)) is None:
            raise InputError(f"DATASET.VAL_DOMAINS: '{name}' is no source domain. {suggest(name, sources)}")
        held.add(spelling)
    labeled, unlabeled = (
        [each for each in part if each.domain not in held] for part in (split.labeled, split.unlabeled)
    )
    if not labeled:
        raise InputError("DATASET.VAL_DOMAINS leaves no labelled image to train on. Name fewer domains.")
    trained = {each.group for each in labeled + unlabeled} - {""}
    val = [each for each in split.labeled + split.val if each.domain in held and each.group not in trained]
    names = tuple(name for name in sources if name in held)
    if not val:
        raise InputError(f"DATASET.VAL_DOMAINS: {', '.join(names)} has no labelled image to validate on.")
    notes = [*split.notes, f"Validation uses {len(val):,} labels of the unseen source {' and '.join(names)}."]
    inputs = replace(split.inputs, val_domains=names)
    return replace(split, inputs=inputs, labeled=labeled, unlabeled=unlabeled, val=val, notes=notes)


def choose_domains(
    dataset: Dataset, sources: Sequence[str], targets: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Both lists in the dataset's spelling and order. One that is left out is the rest of the domains."""

    known = dict.fromkeys(dataset.domains)

    def spelled(names: Iterable[str]) -> list[str]:
        found = {name: match(name, known) for name in names}
        for name in (name for name, spelling in found.items() if spelling is None):
            raise InputError(f"Unknown domain '{name}'. {suggest(name, dataset.domains)}")
        chosen = set(found.values())
        return [each for each in dataset.domains if each in chosen]

    sources, targets = spelled(sources), spelled(targets)
    if both := set(sources) & set(targets):
        raise InputError(f"'{min(both)}' is both a source and a target domain. A target must stay unseen.")
    if not sources and not targets and dataset.default_target:
        targets = [dataset.default_target]
    sources = sources or spelled(known.keys() - targets)
    targets = targets or spelled(known.keys() - sources)
    if not sources:
        raise InputError("Every domain is a target, which leaves none to train on. Name fewer targets.")
    if dataset.needs_target and not targets:
        raise InputError(
            f"No domain is left out. Pass --target-domains with one of: {', '.join(dataset.domains)}."
        )
    return sources, targets


def _without(records: Iterable[Record], removed: Iterable[Record]) -> list[Record]:
    paths = {record.path for record in removed}
    return [record for record in records if record.path not in paths]


def _of_the_targets_groups(in_sources: list[Record], in_targets: list[Record]) -> list[Record]:
    """A patient who was seen at two clinics stays in the target's."""
    groups = {record.group for record in in_targets} - {""}
    shared = [record for record in in_sources if record.group in groups]
    if len(shared) > MAX_SHARED * len(in_sources):
        raise InputError(
            f"{len(shared):,} of {len(in_sources):,} source images share a group with the target, such as "
            f"'{shared[0].group}' of {shared[0].path}, which would inflate the scores. If each domain has "
            "its own numbers, put the domain's name before them. Otherwise keep each group in one domain."
        )
    return shared


def _check_groups(sides: dict[str, list[Record]]) -> None:
    homes: dict[str, str] = {}
    for side, records in sides.items():
        for record in records:
            if record.group and homes.setdefault(record.group, side) != side:
                raise InputError(
                    f"The group '{record.group}' has images in the {homes[record.group]} set and in the "
                    f"{side} set ({record.path}), which would inflate the scores. Keep it on one side, "
                    "or rename it if these are two groups that share a name."
                )


def _spelled(image: str, known: set[str]) -> str:
    return image if image in known else re.sub(r"/\d{3}_(?=[^/]+/[^/]+$)", "/", image)


def _published_labels(
    dataset: Dataset, inputs: SplitInputs, train: list[Record]
) -> tuple[list[Record], str] | None:
    """StyleMatch's file for this target, budget and seed, if it covers exactly these training images."""
    cells = len(inputs.sources) * len(dataset.classes)
    total = inputs.budget.total or (inputs.budget.per_class or 0) * cells
    if dataset.published_splits is None or len(inputs.targets) != 1:
        return None
    path = dataset.published_splits / f"{inputs.targets[0]}_nlab{total}_seed{inputs.seed}.json"
    if not path.exists():
        return None
    try:
        lists = json.loads(read_text(path))
        known = {record.path for record in train}
        # Older Office-Home files number their class folders, perhaps in another order than the reader's.
        labels = {
            _spelled(image, known): int(label) if image in known else None
            for image, label, _ in lists["train_x"]
        }
        covered = labels.keys() | {_spelled(image, known) for image, _, _ in lists["train_u"]}
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is not a split file with train_x and train_u. Replace or remove it."
        ) from error
    if len(labels) != total or covered != known:
        return None
    labeled = [record for record in train if record.path in labels]
    if wrong := [record.path for record in labeled if labels[record.path] not in (record.label, None)]:
        raise InputError(f"{path} and the dataset's lists disagree on the class of {wrong[0]}. Fix one.")
    return labeled, f"{path.parent.name}/{path.name}"
