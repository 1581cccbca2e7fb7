"""What would make a run's scores mean less than they seem to: leaks, and data that cannot teach or judge."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from dassl_ssdg.config.needs import given_by, selects_by_validation
from dassl_ssdg.config.parts import settings_of
from dassl_ssdg.core.capabilities import TEXT_HEAD
from dassl_ssdg.core.errors import InputError, some_of, suggest
from dassl_ssdg.core.options import match
from dassl_ssdg.data.records import Record
from dassl_ssdg.engine.identity import folder_pictures
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.modeling.model_file import stored_pictures

# One image may not be more than this share of every batch, if that is so many times its fair share.
MAX_BATCH_SHARE, MAX_OVERSAMPLING = 0.1, 5


@dataclass(frozen=True)
class Soundness:
    """`seen` holds the digests of all pictures that shape the weights; `overlap` counts test images there."""

    notes: list[str]
    seen: frozenset[str]
    overlap: int


def check_soundness(data: RunData) -> Soundness:
    """Refuses, or notes, what is wrong with a run's data. It needs no network and no image store."""
    notes = [*check_split(data), *picture_notes(data)]
    trained = data.split.labeled + data.split.pool
    seen = set(data.source.pictures(trained))
    overlap = count_copies(data, trained, "training")
    if in_val := count_copies(data, data.contents.val, "validation"):
        notes.append(f"{in_val} test images are identical to validation images; the benchmark keeps them.")
    if selects_by_validation(data.cfg):
        _check_validation(data)
        seen |= set(data.source.pictures(data.contents.val))
    seen |= _style_pictures(data)
    if start := data.cfg.MODEL.INIT_WEIGHTS:
        earlier = stored_pictures(Path(start).expanduser())
        count_seen(data, earlier - seen, f"that {start} was trained on")
        seen |= earlier
    return Soundness(notes, frozenset(seen), overlap)


def check_split(data: RunData) -> list[str]:
    """The checks that open no image. Returns the notes on the data."""
    split, cfg = data.split, data.cfg
    notes = [*data.dataset.notes, *split.notes]
    knows_names = TEXT_HEAD in given_by(cfg)
    if not (split.labeled or knows_names):
        raise InputError(
            "No training image has a label. Label at least one image of each class, or use a text head."
        )
    if not knows_names and (untaught := _classes(data, split.val + split.test, lacking_in=split.labeled)):
        fault = f"No training image is labelled {untaught}, so the model cannot learn what it is scored on"
        if not (cfg.DATASET.ALLOW_MISSING_CLASSES or data.dataset.is_benchmark):
            raise InputError(
                f"{fault}. Check the spelling or label some; or set DATASET.ALLOW_MISSING_CLASSES on."
            )
        notes.append(f"{fault}.")
    for kind, records in {"labelled": split.labeled, "unlabelled": split.pool}.items():
        if records:
            _check_shares(kind, Counter(record.domain for record in records))
    data.samplers  # noqa: B018 (they refuse a batch that is too small)
    check_columns(cfg.TEST.GROUP_BY, data.test_records)
    return notes


def check_columns(names: Sequence[str], records: Sequence[Record]) -> None:
    for column in names if records else ():
        columns = sorted({"domain", *(name for record in records for name in record.metadata)})
        if match(column, columns) is None:
            raise InputError(f"TEST.GROUP_BY: there is no column '{column}'. {suggest(column, columns)}")


def picture_notes(data: RunData) -> list[str]:
    notes, depth = [], data.test_geometry.bit_depth
    if data.contents.peak:
        notes.append(
            f"The sources' 16-bit files reach {data.contents.peak:,}, and all are read as {depth}-bit."
        )
        peaks = data.source.catalog.peaks([each.path for part in data.split.sets.values() for each in part])
        if max(peaks, default=0) >= 2**depth:
            raise InputError(
                f"Some 16-bit files reach {max(peaks):,}, past {depth} bits. Raise INPUT.BIT_DEPTH."
            )
        if dark := sum(peak < 2**depth / 16 for peak in peaks):
            notes.append(f"{dark:,} of them use under a sixteenth of that range, and are nearly black.")
    if copies := len(data.split.val) - len(data.contents.val):
        notes.append(f"Set aside {copies:,} validation images that are identical to training images.")
    return notes


def count_seen(data: RunData, pictures: Collection[str], whose: str, allowed: int = 0) -> int:
    """The number of test images among these pictures. More than `allowed` are refused."""
    tested = zip(data.test_records, data.source.pictures(data.test_records))
    seen = [record for record, picture in tested if picture in pictures]
    if len(seen) > allowed:
        raise InputError(
            f"{len(seen)} test images, such as {seen[0].path}, are identical to images {whose}. That would "
            "inflate the score. Test on other images."
        )
    return len(seen)


def count_copies(data: RunData, records: Sequence[Record], kind: str) -> int:
    """Only a benchmark's protocol may have test images in another set."""
    others = dict(zip(data.source.pictures(records), records))
    tested = zip(data.test_records, data.source.pictures(data.test_records))
    copies = [(record, others[picture]) for record, picture in tested if picture in others]
    if copies and not data.dataset.is_benchmark:
        raise InputError(
            f"{len(copies)} test images are identical to {kind} images, such as {copies[0][0].path} and "
            f"{copies[0][1].path}. That would inflate the score. "
            "`dassl-ssdg data check` lists them; keep one of each."
        )
    return len(copies)


def _check_validation(data: RunData) -> None:
    if not data.contents.val:
        raise InputError(
            "best_val, best_last_ema and TRAIN.PATIENCE need a validation set, and the test set never "
            "stands in for one. Raise DATASET.VAL_PERCENT, or test the last model with no patience."
        )
    lacking = _classes(data, data.split.labeled, lacking_in=data.contents.val)
    # A domain that validates alone has the classes that it has, as a target would.
    if lacking and not (data.cfg.DATASET.ALLOW_MISSING_CLASSES or data.cfg.DATASET.VAL_DOMAINS):
        raise InputError(
            f"The validation set selects the model, but has no image of {lacking}. Give it some, or raise "
            "DATASET.VAL_PERCENT; or set DATASET.ALLOW_MISSING_CLASSES on."
        )


def _classes(data: RunData, records: Sequence[Record], lacking_in: Sequence[Record]) -> str:
    labels = {record.label for record in records} - {record.label for record in lacking_in}
    return some_of([f"'{data.dataset.classes[label]}'" for label in sorted(labels)])


def _check_shares(kind: str, sizes: Counter[str]) -> None:
    domain, size = sizes.most_common()[-1]
    share = 1 / (len(sizes) * size)
    if share > MAX_BATCH_SHARE and share * sizes.total() > MAX_OVERSAMPLING:
        raise InputError(
            f"Each domain has an equal share of a batch, but '{domain}' has only {size} {kind} training "
            f"images, so each would be {share:.0%} of every batch. Give it more, or none; or join it with "
            "another domain, or leave it out of --source-domains."
        )


def _style_pictures(data: RunData) -> set[str]:
    """Those of every folder that a part reads. They train the model, so none may be of the target."""
    found = set()
    for key, folder in ((each.key, path) for each in settings_of(data.cfg) for path in each.paths.values()):
        if folder.is_dir() and (pictures := folder_pictures(folder)):
            targets = [each for each in data.dataset.records if each.domain in data.split.inputs.targets]
            unseen = set(data.source.pictures(data.split.test + targets, strict=False))
            if leaked := [path for path, picture in pictures.items() if picture in unseen]:
                raise InputError(
                    f"{key} names a folder with {len(leaked)} test or target images, such as {leaked[0]}. "
                    "Training would see them. Choose a folder without them."
                )
            found |= set(pictures.values())
    return found
