"""What `data check` finds: counts, the split, broken images, copies, and whatever training would refuse."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tabulate import tabulate

from dassl_ssdg.config import Config, changed
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.data.catalog import map_files
from dassl_ssdg.data.copies import THUMBNAIL, near_copies
from dassl_ssdg.data.images import Picture, decode_image, least_bit_depth
from dassl_ssdg.data.records import NO_LABEL, Dataset, Record
from dassl_ssdg.data.source import DataSource
from dassl_ssdg.data.splits import Split
from dassl_ssdg.engine.run_data import RunData, open_source
from dassl_ssdg.engine.soundness import check_soundness, check_split

MAX_LISTED = 20
IMBALANCE = 3
SIDES = {"labeled": "training", "unlabeled": "training", "val": "validation", "test": "test"}
Copies = list[list[Record]]


@dataclass(frozen=True)
class Findings:
    text: str
    faults: int


def check_data(cfg: Config) -> Findings:
    """Reads every image, and goes on past faults so that one pass shows them all."""
    source = open_source(cfg)
    dataset = source.dataset
    broken, identical, similar = _decode_all(source)
    blocks, notes, refusals = [_class_counts(dataset)], list(dataset.notes), []
    sides: dict[str, str] = {}
    for targets in _targets_to_try(cfg, dataset):
        try:
            data = RunData(changed(cfg, {"DATASET.TARGET_DOMAINS": targets}), source)
            is_first = not sides
            if is_first:
                blocks += [_split_counts(data.split, dataset.domains), _split_by_class(data)]
                sides = {each.path: SIDES[name] for name, part in data.split.sets.items() for each in part}
            found = check_split(data) if broken else check_soundness(data).notes
            notes = found if is_first else notes
        except InputError as error:
            refusals.append(f"With the target {', '.join(targets)}: {error}" if targets else str(error))
    classes = dict(enumerate(dataset.classes))
    faults = {"Training would refuse": refusals, "Broken images": broken}
    copies = {}
    for kind, sets in {"Identical images": identical, "Re-saved or resized copies": similar}.items():
        copies[f"{kind} under two labels"] = _unlike(sets, lambda each: classes.get(each.label, ""))
        # Another seed or target may part any two that are not tied to each other.
        untied = [
            each
            for each in sets
            if len({(one.group or one.path, one.domain, one.portion) for one in each}) > 1
        ]
        copies[f"{kind} that a split may part"] = [
            ", ".join(f"{one.path} ({sides.get(one.path, 'unused')})" for one in each[:MAX_LISTED])
            for each in untied
        ]
    blocks += ["\n".join(notes)] if notes else []
    for title, lines in (faults | copies).items():
        more = [f"and {len(lines) - MAX_LISTED} more"] if lines[MAX_LISTED:] else []
        blocks += [f"{title} ({len(lines)}):\n  " + "\n  ".join(lines[:MAX_LISTED] + more)] if lines else []
    # A benchmark's duplicates are part of its protocol.
    count = sum(map(len, (faults if dataset.is_benchmark else faults | copies).values()))
    blocks.append(f"{count} faults to fix." if count else f"All {len(dataset.records):,} images can be used.")
    return Findings("\n\n".join(blocks), count)


def _targets_to_try(cfg: Config, dataset: Dataset) -> Iterator[list[str]]:
    """Those that `train` would take, and then those that `ablate` would."""
    is_open = not (cfg.DATASET.SOURCE_DOMAINS or cfg.DATASET.TARGET_DOMAINS)
    if not (is_open and dataset.needs_target):
        yield list(cfg.DATASET.TARGET_DOMAINS)
    if is_open and dataset.domains[1:]:
        yield from ([domain] for domain in dataset.scorable_domains)


def _unlike(sets: Copies, name_of: Callable[[Record], str]) -> list[str]:
    named = ([(record.path, name_of(record)) for record in each if name_of(record)] for each in sets)
    return [
        ", ".join(f"{path} ({name})" for path, name in each[:MAX_LISTED])
        for each in named
        if len({name for _, name in each}) > 1
    ]


def _class_counts(dataset: Dataset) -> str:
    counts = Counter((record.label, record.domain) for record in dataset.records)
    names = {**dict(enumerate(dataset.classes)), NO_LABEL: "(unlabelled)"}
    rows = [[name, *(counts[label, domain] for domain in dataset.domains)] for label, name in names.items()]
    return tabulate(rows, ["class", *dataset.domains], disable_numparse=[0])


def _split_counts(split: Split, domains: Sequence[str]) -> str:
    counts = {name: Counter(record.domain for record in records) for name, records in split.sets.items()}
    rows = [[name, *(each[domain] for domain in domains)] for name, each in counts.items()]
    heading = (
        f"The split of seed {split.inputs.seed} (labels: {split.label_origin}; test: {split.test_origin})"
    )
    return "\n".join([heading, tabulate(rows, ["set", *domains])])


def _split_by_class(data: RunData) -> str:
    sets, classes = data.split.sets, data.dataset.classes
    counts = {name: Counter(record.label for record in sets[name]) for name in ("labeled", "val", "test")}
    rows = [[name, *(each[label] for each in counts.values())] for label, name in enumerate(classes)]
    lines = ["The split by class", tabulate(rows, ["class", *counts], disable_numparse=[0])]
    ranked = counts["labeled"].most_common()
    if ranked and ranked[0][1] >= IMBALANCE * ranked[-1][1]:
        (most, many), (fewest, few) = ranked[0], ranked[-1]
        lines.append(
            f"'{classes[most]}' has {many / few:.0f} times the labels of '{classes[fewest]}', so a model may "
            "neglect the rare classes. `--config-file balanced` gives all the same weight."
        )
    return "\n".join(lines)


def _decode_all(source: DataSource) -> tuple[list[str], Copies, Copies]:
    """What is wrong with each broken image, the sets of identical ones, and the pairs of near copies."""
    records = source.dataset.records
    paths = [record.path for record in records]
    geometry = replace(THUMBNAIL, bit_depth=least_bit_depth(source.catalog.peaks(paths)))

    def decode(file: Path) -> tuple[np.ndarray | None, Picture] | str:
        try:
            return decode_image(file, geometry)
        except InputError as error:
            return str(error)

    broken, by_digest, thumbnails, pictures = [], defaultdict(list), {}, {}
    for record, found in zip(records, map_files(decode, [source.dataset.folder / path for path in paths])):
        if isinstance(found, str):
            broken.append(found)
        else:
            by_digest[found[1].digest].append(record)
            thumbnails[found[1].digest], pictures[record.path] = np.asarray(found[0]), found[1]
    source.catalog.remember(pictures)
    sets = list(by_digest.values())
    similar = [[sets[one][0], sets[other][0]] for one, other in near_copies(list(thumbnails.values()))]
    return broken, [each for each in sets if each[1:]], similar
