"""Reading text, and writing files so that nobody finds half of one and nobody loses their own."""

import csv
import hashlib
import itertools
import json
import math
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import charset_normalizer

from dassl_ssdg.core.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference: valid UTF-8 is never anything else
FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)[=+\-@\t\r]")  # a class named -1 is none


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yields a scratch path that replaces `path` once the block has ended well. One writer at a time."""
    scratch = path.parent / f".{path.name}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def output_path(path: Path, mark: bytes = b"") -> Iterator[Path]:
    """`atomic_path`, for a file whose name a user's own may have, or which a user may edit.

    A hidden file beside it lists digests of what was written here, and nothing else is ever replaced. A file
    with no such list that holds `mark` was written by an earlier version or copied here, and is renamed.
    """
    check_output(path, mark)
    with atomic_path(path) as scratch:
        yield scratch
        check_output(path, mark)
        record, new = _record_of(path), file_digest(scratch)
        if path.exists() and not record.exists() and file_digest(path) != new:
            names = (path.with_stem(f"{path.stem}.old{number}") for number in itertools.count(1))
            kept = path.rename(next(name for name in names if not name.exists()))
            print(f"Kept the earlier {path.name} as {kept}", file=sys.stderr)
        # Both, since a kill may come before the file is replaced.
        write_text(record, f"{file_digest(path) if path.exists() else ''} {new}")
    write_text(record, new)


def check_output(path: Path, mark: bytes = b"") -> None:
    """Refuses now what `output_path` would."""
    if not path.exists() or is_unedited(path):
        return
    if _record_of(path).exists():
        raise InputError(f"{path} was changed after dassl_ssdg wrote it. Rename it, or write elsewhere.")
    if not (mark and path.is_file() and mark in path.read_bytes()):
        raise InputError(f"{path} exists, and dassl_ssdg did not write it. Rename it, or write elsewhere.")


def is_unedited(path: Path) -> bool:
    """Whether a file is as `output_path` left it, or has nothing in it to lose."""
    record = _record_of(path)
    if not path.is_file():
        return False
    return not path.stat().st_size or (record.exists() and file_digest(path) in record.read_text().split())


def _record_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def read_text(path: Path, max_bytes: int = 10**9) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(min(max_bytes, path.stat().st_size or max_bytes) + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(content) > max_bytes:
        raise InputError(f"{path} is over {max_bytes:,} bytes, too large for a file of its kind.")
    readings = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=math.inf)
    text = min(readings, key=lambda each: ENCODINGS.index(each.encoding), default=None)
    if text is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(text).replace("\r\n", "\n").replace("\r", "\n")


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, "utf-8", "backslashreplace")


def write_output(path: Path, text: str, mark: bytes = b"") -> None:
    with output_path(path, mark) as scratch:
        scratch.write_text(text, "utf-8", "backslashreplace")


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {path}: {error}. Restore or remove it.") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} does not hold a JSON object. Restore or remove it.")
    return content


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1, allow_nan=False) + "\n")


def write_csv(path: Path, rows: Iterable[Iterable[Any]], mark: bytes = b"") -> None:
    """Text that a spreadsheet would run as a formula gets the leading apostrophe that keeps it text."""
    with (
        output_path(path, mark) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        csv.writer(file).writerows(
            [f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell for cell in row]
            for row in rows
        )
