"""Writing files so that a reader, or a run that was killed, never finds half of one."""

import csv
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dassl_ssdg.errors import InputError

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


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, "utf-8")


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


def write_csv(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    """Text that a spreadsheet would run as a formula gets the leading apostrophe that keeps it text."""
    with (
        atomic_path(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        csv.writer(file).writerows(
            [f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell for cell in row]
            for row in rows
        )
