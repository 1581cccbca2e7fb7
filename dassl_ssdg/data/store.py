"""Decoded images on disk, so that each file is decoded once and then read through a memory map.

A store is one folder per dataset and geometry: `pixels` holds rows of bytes and `index.json` says which
file, in which state, each row came from, with a digest of its picture. Rows are only ever appended, under a
lock, and the index is replaced after they are on disk. So neither a second run nor a kill can spoil what a
reader has mapped.
"""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor
from tqdm import tqdm

from dassl_ssdg.data.cache import CACHE_VARIABLE, cache_folder
from dassl_ssdg.data.images import Geometry, decode_image, load_image
from dassl_ssdg.errors import InputError
from dassl_ssdg.files import write_text
from dassl_ssdg.seeding import derive_seed

VERSION = 2  # raise it when decoding changes
FILL_CHUNK = 256
CPU = torch.device("cpu")
Decoded = TypeVar("Decoded")
Index = dict[str, tuple[str, int, str]]  # by path: the file's stamp, its row and its digest


def as_unit_floats(pixels: Tensor) -> Tensor:
    """From `[B, H, W, 3]` bytes to `[B, 3, H, W]` in [0, 1], channels last."""
    return pixels.permute(0, 3, 1, 2).float().div_(255)


class Images:
    """Images by position. This class decodes them when asked, which serves when a store would not fit."""

    def __init__(
        self, files: Sequence[Path], geometry: Geometry, device: torch.device, digests: Sequence[str]
    ) -> None:
        self.files, self.geometry, self.device, self.digests = files, geometry, device, digests

    def __len__(self) -> int:
        return len(self.files)

    def take(self, positions: Tensor) -> Tensor:
        """`[B, 3, H, W]` in [0, 1], channels last, on the device."""
        return as_unit_floats(self._bytes(positions).to(self.device, non_blocking=True))

    def batches(self, size: int) -> Iterator[Tensor]:
        return map(self.take, torch.arange(len(self)).split(size))

    def _bytes(self, positions: Tensor) -> Tensor:
        return torch.from_numpy(
            np.stack(_in_threads(load_image, [self.files[at] for at in positions.tolist()], self.geometry))
        )


# What a network is given for un-augmented images: those, or their cached features.
Inputs = Callable[[Images], Images]


def as_they_are(images: Images) -> Images:
    return images


class StoredImages(Images):
    """Images read from a store, or from a copy on the GPU if that takes under a quarter of its room."""

    def __init__(
        self,
        files: Sequence[Path],
        geometry: Geometry,
        device: torch.device,
        pixels: np.ndarray,
        rows: Sequence[int],
        digests: Sequence[str],
    ) -> None:
        super().__init__(files, geometry, device, digests)
        self.pixels, self.rows = pixels, torch.tensor(rows)
        self.resident: Tensor | None = None
        if device.type == "cuda" and len(rows) * pixels[0].nbytes < torch.cuda.mem_get_info(device)[0] / 4:
            self.resident = torch.empty((len(rows), *pixels.shape[1:]), dtype=torch.uint8, device=device)
            for positions in torch.arange(len(rows)).split(FILL_CHUNK):
                self.resident[positions] = self._read(positions).to(device)

    def _read(self, positions: Tensor) -> Tensor:
        return torch.from_numpy(self.pixels[self.rows[positions].numpy()])

    def _bytes(self, positions: Tensor) -> Tensor:
        if self.resident is not None:
            return self.resident[positions.to(self.device, non_blocking=True)]
        return self._read(positions).pin_memory() if self.device.type == "cuda" else self._read(positions)


def open_images(
    folder: Path, paths: Sequence[str], geometry: Geometry, device: torch.device = CPU, budget_gb: float = 20
) -> Images:
    """The images, all checked to be readable. `budget_gb` bounds this dataset's store at this geometry."""
    files = [folder / path for path in paths]
    stamps = {path: _stamp(file) for path, file in zip(paths, files)}
    shape = (geometry.height, geometry.width, 3)
    capacity = int(budget_gb * 1e9 / np.prod(shape))
    if not 0 < len(stamps) <= capacity:
        # Each is decoded now all the same: a broken file must not be found hours into training.
        return Images(files, geometry, device, [digest for _, digest in _decode_all(files, geometry)])

    name = f"{store_name(folder)}-{geometry.height}x{geometry.width}-{geometry.fit}"
    store = cache_folder() / "images" / name
    try:
        store.mkdir(parents=True, exist_ok=True)
        with FileLock(store / "lock"):
            index = _fill(store, folder, stamps, geometry, capacity)
            pixels = np.memmap(store / "pixels", np.uint8, "r", shape=(_row_count(index), *shape))
    except OSError as error:
        raise InputError(
            f"Cannot write the image store in {store}: {error.strerror}. "
            f"Set {CACHE_VARIABLE} to another folder, or DATALOADER.STORE_GB to 0."
        ) from error
    _, rows, digests = zip(*(index[path] for path in paths))
    return StoredImages(files, geometry, device, pixels, rows, digests)


def store_name(folder: Path) -> str:
    return f"{derive_seed(VERSION, folder.resolve()):016x}"


def _stamp(file: Path) -> str:
    try:
        status = file.stat()
    except OSError as error:
        raise InputError(
            f"Cannot find the image {file}: {error.strerror}. Is the dataset complete?"
        ) from error
    # The change time also moves when a copy keeps the size and the modification time.
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def _fill(store: Path, folder: Path, stamps: dict[str, str], geometry: Geometry, capacity: int) -> Index:
    """Appends what is missing or has changed."""
    row_bytes = geometry.height * geometry.width * 3
    index = _read_index(store, row_bytes)
    missing = [path for path, stamp in stamps.items() if index.get(path, ("",))[0] != stamp]
    count = _row_count(index)
    if missing and (not index or count + len(missing) > capacity):
        # Unlinked, not emptied: another run may still have the old file mapped.
        (store / "index.json").unlink(missing_ok=True)
        (store / "pixels").unlink(missing_ok=True)
        index, missing, count = {}, list(stamps), 0
    if missing:
        with (store / "pixels").open("ab") as file:
            file.truncate(count * row_bytes)  # drops what a killed run left half written
            decoded = _decode_all([folder / path for path in missing], geometry)
            for row, (path, (pixels, digest)) in enumerate(zip(missing, decoded), count):
                file.write(pixels.data)
                index[path] = stamps[path], row, digest
            file.flush()
            os.fsync(file.fileno())
        write_text(store / "index.json", json.dumps(index))
    return index


def _read_index(store: Path, row_bytes: int) -> Index:
    """The index, or nothing if the store is new or damaged."""
    try:
        index: Index = json.loads((store / "index.json").read_bytes())
        return index if (store / "pixels").stat().st_size >= _row_count(index) * row_bytes else {}
    except (FileNotFoundError, ValueError):
        return {}


def _row_count(index: Index) -> int:
    return max((row + 1 for _, row, _ in index.values()), default=0)


def _in_threads(
    decode: Callable[[Path, Geometry], Decoded], files: Sequence[Path], geometry: Geometry
) -> list[Decoded]:
    with ThreadPoolExecutor(torch.get_num_threads()) as threads:  # Pillow releases the interpreter's lock
        return list(threads.map(decode, files, repeat(geometry)))


def _decode_all(files: Sequence[Path], geometry: Geometry) -> Iterator[tuple[np.ndarray, str]]:
    with tqdm(total=len(files), desc="Decoding", unit="image", disable=None, delay=1, leave=False) as bar:
        for start in range(0, len(files), FILL_CHUNK):
            chunk = _in_threads(decode_image, files[start : start + FILL_CHUNK], geometry)
            bar.update(len(chunk))
            yield from chunk
