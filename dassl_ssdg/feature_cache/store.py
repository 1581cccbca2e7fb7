"""Feature vectors on disk, found by the digest of their picture.

A store is one file of records of equal length. They are only ever appended, under a lock, so runs can fill it
together, and a kill costs at most the record that was being written.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from filelock import FileLock

from dassl_ssdg.data.cache import writing_to
from dassl_ssdg.data.images import DIGEST_LENGTH


class FeatureStore:
    """`rows` says where in `features` each picture is, as of the last `refresh`."""

    def __init__(self, path: Path, width: int) -> None:
        self.path = path
        self.record = np.dtype([("features", "<f4", (width,)), ("digest", f"S{DIGEST_LENGTH}")])
        self.features = np.empty((0, width), np.float32)
        self.rows: dict[str, int] = {}
        self._file_number = -1
        self.refresh()

    def refresh(self) -> None:
        """Takes in what any process has added, or starts again if the file is not the one that it was."""
        with self._locked() as file:
            status = os.fstat(file.fileno())
            count = status.st_size // self.record.itemsize
            if status.st_ino != self._file_number or count < len(self.features):
                self._file_number, self.rows, self.features = status.st_ino, {}, self.features[:0].copy()
            if count > len(self.features):
                records = np.asarray(np.memmap(file, self.record, "r", shape=(count,)))
                known = len(self.features)
                for row, digest in enumerate(records["digest"][known:].tolist(), known):
                    self.rows.setdefault(digest.decode("latin-1"), row)
                self.features = records["features"]

    def add(self, digests: Sequence[str], features: np.ndarray) -> None:
        records = np.empty(len(digests), self.record)
        records["features"], records["digest"] = features, digests
        with self._locked() as file:
            file.truncate(file.tell() - file.tell() % self.record.itemsize)  # what a kill left half written
            file.write(records.tobytes())
            file.flush()
            os.fsync(file.fileno())
        self.refresh()

    @contextmanager
    def _locked(self) -> Iterator[BinaryIO]:
        with (
            writing_to(self.path.parent, "MODEL.BACKBONE.DRAWS to 0"),
            FileLock(self.path.with_suffix(".lock")),
            self.path.open("ab+") as file,
        ):
            yield file
