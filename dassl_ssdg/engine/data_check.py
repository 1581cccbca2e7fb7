"""What `data check` finds: counts, the split, broken images and identical ones."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tabulate import tabulate
from tqdm import tqdm

from dassl_ssdg.config import Config
from dassl_ssdg.data.images import Geometry, decode_image
from dassl_ssdg.data.records import NO_LABEL, Dataset, Record
from dassl_ssdg.data.splits import Split, make_split
from dassl_ssdg.engine.run_data import read_dataset, split_inputs
from dassl_ssdg.errors import InputError

MAX_LISTED = 20
CHUNK = 1024
SIDES = {"labeled": "training", "unlabeled": "training", "val": "validation", "test": "test"}


@dataclass(frozen=True)
class Findings:
    text: str
    faults: int


def check_data(cfg: Config) -> Findings:
    """Reads every image, and goes on past faults so that one pass shows them all."""
    dataset = read_dataset(cfg)
    blocks = [_class_counts(dataset), *dataset.notes]
    faults: dict[str, list[str]] = {}
    sides: dict[str, str] = {}
    try:
        split = make_split(dataset, split_inputs(cfg))
        blocks.append(_split_counts(split, dataset.domains))
        sides = {record.path: SIDES[name] for name, records in split.sets.items() for record in records}
    except InputError as error:
        faults["No split can be drawn"] = [str(error)]
    copies, faults["Broken images"] = _decode_all(dataset)

    def listed(records: Sequence[Record], names: Sequence[str]) -> list[str]:
        shown = [f"{record.path} ({name})" for record, name in zip(records, names) if name]
        return [", ".join(shown[:MAX_LISTED])] if len(set(names) - {""}) > 1 else []

    classes = dict(enumerate(dataset.classes))
    identical = {
        "Identical images under two labels": [
            line for each in copies for line in listed(each, [classes.get(one.label, "") for one in each])
        ],
        "Identical images on two sides of the split": [
            line for each in copies for line in listed(each, [sides.get(one.path, "") for one in each])
        ],
    }
    for title, lines in (faults | identical).items():
        more = [f"and {len(lines) - MAX_LISTED} more"] if lines[MAX_LISTED:] else []
        blocks += [f"{title} ({len(lines)}):\n  " + "\n  ".join(lines[:MAX_LISTED] + more)] if lines else []
    # A benchmark's duplicates are part of its protocol.
    count = sum(map(len, (faults if dataset.is_benchmark else faults | identical).values()))
    blocks.append(
        f"{count} faults to mend." if count else f"All {len(dataset.records):,} images can be used."
    )
    return Findings("\n\n".join(blocks), count)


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
    return "\n".join([heading, tabulate(rows, ["set", *domains]), *split.notes])


def _decode_all(dataset: Dataset) -> tuple[list[list[Record]], list[str]]:
    """The sets of identical images, and what is wrong with each broken one."""

    def digest(record: Record) -> str | InputError:
        try:
            return decode_image(dataset.folder / record.path, Geometry(1, 1, "squash"))[1]
        except InputError as error:
            return InputError(str(error))  # without its traceback, which would keep the pixels alive

    by_digest, broken = defaultdict(list), []
    records = dataset.records
    with (
        ThreadPoolExecutor(4) as threads,
        tqdm(total=len(records), unit="image", disable=None, leave=False) as bar,
    ):
        for chunk in (records[start : start + CHUNK] for start in range(0, len(records), CHUNK)):
            for record, found in zip(chunk, threads.map(digest, chunk)):
                if isinstance(found, InputError):
                    broken.append(str(found))
                else:
                    by_digest[found].append(record)
            bar.update(len(chunk))
    return [each for each in by_digest.values() if each[1:]], broken
