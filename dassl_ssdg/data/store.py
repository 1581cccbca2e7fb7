"""Decoded images on disk, so that each file is decoded once and then read through a memory map.

A store is one folder per dataset and geometry: a file holds rows of bytes, and `index.json` names that file
and says which image file, in which state, each row came from. Rows are only ever appended, under a lock, and
the index is replaced after they are on disk. So neither a second run nor a kill can spoil what a reader has
mapped, and no index can meet another's rows after the folder was deleted.
"""

import json
import os
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from functools import partial
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from dassl_ssdg.core.files import write_text
from dassl_ssdg.data.cache import cache_folder, writing_to
from dassl_ssdg.data.catalog import CHUNK, Catalog, map_files, parse_index
from dassl_ssdg.data.images import Geometry, decode_image, load_image

CPU = torch.device("cpu")
Index = dict[str, tuple[str, int]]  # by path: the file's stamp and its row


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
        files = [self.files[position] for position in positions.tolist()]
        return torch.from_numpy(np.stack(list(map_files(partial(load_image, geometry=self.geometry), files))))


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
            for positions in torch.arange(len(rows)).split(CHUNK):
                self.resident[positions] = self._read(positions).to(device)

    def _read(self, positions: Tensor) -> Tensor:
        return torch.from_numpy(self.pixels[self.rows[positions].numpy()])

    def _bytes(self, positions: Tensor) -> Tensor:
        if self.resident is not None:
            return self.resident[positions.to(self.device, non_blocking=True)]
        return self._read(positions).pin_memory() if self.device.type == "cuda" else self._read(positions)


def open_images(
    catalog: Catalog,
    paths: Sequence[str],
    geometry: Geometry,
    device: torch.device = CPU,
    budget_gb: float = 20,
) -> Images:
    """The images, all checked to be readable. `budget_gb` bounds this dataset's store at this geometry."""
    files, shape = [catalog.folder / path for path in paths], (geometry.height, geometry.width, 3)
    capacity = int(budget_gb * 1e9 / np.prod(shape))
    if not 0 < len(paths) <= capacity:
        # A file that cannot be read must not be found hours into training.
        pictures = catalog.pictures(paths)
        for file, picture in zip(files, pictures):
            if picture.peak >= 2**geometry.bit_depth:
                load_image(file, geometry)
        return Images(files, geometry, device, [picture.digest for picture in pictures])

    store = cache_folder() / "images" / "-".join(map(str, (catalog.name, *astuple(geometry))))
    with writing_to(store, "DATALOADER.STORE_GB to 0"), FileLock(store / "lock"):
        rows_file, index = _fill(store, catalog, paths, geometry, capacity)
        pixels = np.memmap(rows_file, np.uint8, "r", shape=(_row_count(index), *shape))
    digests = [picture.digest for picture in catalog.pictures(paths)]
    return StoredImages(files, geometry, device, pixels, [index[path][1] for path in paths], digests)


def _fill(
    store: Path, catalog: Catalog, paths: Sequence[str], geometry: Geometry, capacity: int
) -> tuple[Path, Index]:
    """Appends what is missing or has changed."""
    row_bytes = geometry.height * geometry.width * 3
    name, index = _read_index(store, row_bytes)
    missing = [path for path in paths if index.get(path, (None,))[0] != catalog.stamp(path)]
    count = _row_count(index)
    if missing and (not index or count + len(missing) > capacity):
        for old in store.glob("*.rows"):
            old.unlink()  # and not emptied: another run may still have it mapped
        name, index, missing, count = f"{uuid.uuid4().hex}.rows", {}, list(paths), 0
    if missing:
        pictures = {}
        with (store / name).open("rb+" if count else "wb") as file:
            decoded = map_files(
                partial(decode_image, geometry=geometry), [catalog.folder / each for each in missing]
            )
            for path, (pixels, picture) in zip(missing, decoded):
                row, data = index.get(path, ("", count))[1], np.asarray(pixels).tobytes()
                file.seek(row * row_bytes)
                # A copy or a new mount changes every file's stamp, and no pixel.
                if row == count or file.read(row_bytes) != data:
                    file.seek(count * row_bytes)  # over what a killed run left half written
                    file.write(data)
                    row, count = count, count + 1
                index[path], pictures[path] = (catalog.stamp(path), row), picture
            file.flush()
            os.fsync(file.fileno())
        write_text(store / "index.json", json.dumps([name, index]))
        catalog.remember(pictures)
    return store / name, index


def _read_index(store: Path, row_bytes: int) -> tuple[str, Index]:
    """The name of the file of rows and its index, or nothing if the store is new or damaged."""
    try:
        name, index = parse_index((store / "index.json").read_bytes())
        return (
            (name, dict(index))
            if (store / name).stat().st_size >= _row_count(index) * row_bytes
            else ("", {})
        )
    except (FileNotFoundError, ValueError):
        return "", {}


def _row_count(index: Index) -> int:
    return max((row + 1 for _, row in index.values()), default=0)
