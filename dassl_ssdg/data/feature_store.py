"""Feature vectors on disk, found by the digest of their picture.

A store is one file of records of equal length. They are only ever appended, under a lock, so runs can fill it
together, and a kill costs at most the record that was being written.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock

from dassl_ssdg.data.cache import CACHE_VARIABLE
from dassl_ssdg.data.images import DIGEST_LENGTH
from dassl_ssdg.errors import InputError


class FeatureStore:
    """`rows` says where in `features` each picture is, as of the last `refresh`."""

    def __init__(self, path: Path, width: int) -> None:
        self.path = path
        self.record = np.dtype([("features", "<f4", (width,)), ("digest", f"S{DIGEST_LENGTH}")])
        self.features = np.empty((0, width), np.float32)
        self.rows: dict[str, int] = {}
        self.refresh()

    def refresh(self) -> None:
        """Takes in what any process has added."""
        with self._locked():
            count = self.path.stat().st_size // self.record.itemsize
            if count > len(self.features):
                records = np.asarray(np.memmap(self.path, self.record, "r", shape=(count,)))
                known = len(self.features)
                for row, digest in enumerate(records["digest"][known:].tolist(), known):
                    self.rows.setdefault(digest.decode("latin-1"), row)
                self.features = records["features"]

    def add(self, digests: Sequence[str], features: np.ndarray) -> None:
        records = np.empty(len(digests), self.record)
        records["features"], records["digest"] = features, digests
        with self._locked(), self.path.open("ab") as file:
            file.truncate(file.tell() - file.tell() % self.record.itemsize)  # what a kill left half written
            file.write(records.tobytes())
            file.flush()
            os.fsync(file.fileno())
        self.refresh()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path.with_suffix(".lock")):
                self.path.open("ab").close()
                yield
        except OSError as error:
            raise InputError(
                f"Cannot write the features in {self.path.parent}: {error.strerror}. "
                f"Set {CACHE_VARIABLE} to another folder, or MODEL.BACKBONE.DRAWS to 0."
            ) from error
