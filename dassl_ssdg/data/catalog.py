"""What picture each file of a dataset holds, remembered so that asking again costs only a `stat`."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from itertools import filterfalse, repeat
from pathlib import Path
from typing import Any, TypeVar

import torch
from filelock import FileLock
from tqdm import tqdm

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.files import write_text
from dassl_ssdg.core.formats import COMPUTATION_VERSION
from dassl_ssdg.core.seeding import short_digest
from dassl_ssdg.data.cache import cache_folder
from dassl_ssdg.data.images import Picture, decode_image, may_be_deep

CHUNK = 256
UNREADABLE = Picture("", 0)
Output = TypeVar("Output")


class Catalog:
    """Paths are relative to `folder`. A file is looked at once in this object's life."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, short_digest([COMPUTATION_VERSION, str(folder.resolve())])
        self._file = cache_folder() / "images" / f"{self.name}.json"
        self._stamps: dict[str, str] = {}
        self._pictures: dict[str, Picture] = {}
        self._remembered = self._read()

    def stamp(self, path: str) -> str:
        """Changes whenever the file does, and is empty if there is none."""
        if path not in self._stamps:
            self._stamps[path] = file_stamp(os.path.join(self.folder, path))  # noqa: PTH118 (far faster)
            stamp, *picture = self._remembered.get(path, [None])
            if stamp == self._stamps[path]:
                self._pictures[path] = Picture(*picture)
        return self._stamps[path]

    def pictures(self, paths: Sequence[str], strict: bool = True) -> list[Picture]:
        """Unless `strict`, a missing or broken file is UNREADABLE and no error."""

        def look(file: Path) -> Picture:
            try:
                return decode_image(file)[1]
            except InputError:
                if strict:
                    raise
                return UNREADABLE

        if unknown := self._unknown(paths):
            found = zip(unknown, map_files(look, [self.folder / path for path in unknown]))
            self.remember({path: picture for path, picture in found if picture != UNREADABLE})
        return list(map(self._pictures.get, paths, repeat(UNREADABLE)))

    def peaks(self, paths: Sequence[str]) -> list[int]:
        """The largest value of each 16-bit file. It decodes no other."""
        self.pictures(
            [path for path in self._unknown(paths) if may_be_deep(self.folder / path)], strict=False
        )
        return [peak for path in paths if (peak := self._pictures.get(path, UNREADABLE).peak)]

    def remember(self, pictures: Mapping[str, Picture]) -> None:
        self._pictures |= pictures
        if not pictures:
            return
        with suppress(OSError, InputError):  # with no cache, the next process looks again
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self._file.with_suffix(".lock")):
                entries = {path: [self.stamp(path), *picture] for path, picture in pictures.items()}
                write_text(self._file, json.dumps(self._read() | entries))

    def _unknown(self, paths: Iterable[str]) -> list[str]:
        unseen = dict.fromkeys(filterfalse(self._pictures.__contains__, paths))
        for path in unseen:
            self.stamp(path)
        return [path for path in unseen if path not in self._pictures]

    def _read(self) -> dict[str, list]:
        try:
            return dict(parse_index(self._file.read_bytes()))
        except (OSError, ValueError):
            return {}


@lru_cache(maxsize=4)
def parse_index(content: bytes) -> Any:
    """Each set of each run of a study reads the same few. Do not change what it returns."""
    return json.loads(content)


def file_stamp(file: Path | str) -> str:
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return ""
    # The change time also moves when a copy keeps the size and the modification time.
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def map_files(decode: Callable[[Path], Output], files: Sequence[Path]) -> Iterator[Output]:
    """In threads, since Pillow releases the interpreter's lock, and a chunk at a time, to bound memory."""
    with (
        ThreadPoolExecutor(torch.get_num_threads()) as threads,
        tqdm(total=len(files), desc="Decoding", unit="image", disable=None, delay=1, leave=False) as bar,
    ):
        for start in range(0, len(files), CHUNK):
            yield from threads.map(decode, files[start : start + CHUNK])
            bar.update(min(CHUNK, len(files) - start))
