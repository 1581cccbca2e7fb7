"""From a sheet's cell to the file that it means."""

import filecmp
import os
import posixpath
import unicodedata
from collections import Counter, defaultdict
from functools import cached_property
from pathlib import Path

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.data.listing import list_images

MAX_NAMED = 3


class ImageFinder:
    """A cell may lack the extension. One that names no folder may mean a file anywhere under `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._homes: Counter[str] = Counter()

    def find(self, cell: str) -> str:
        """The path within `folder`. If no file fits, it is the cell's own, for a later error to name."""
        path = posixpath.normpath(cell.replace("\\", "/"))
        if os.path.isfile(os.path.join(self.folder, path)):  # noqa: PTH113, PTH118 (several times as fast)
            return path
        found = self._by_name.get(_composed(path))
        if not found:
            return path
        for other in found[1:]:
            if not filecmp.cmp(self.folder / found[0], self.folder / other, shallow=False):
                raise InputError(
                    f"'{cell}' may be {found[0]} or {other}. Set DATASET.IMAGE_DIR to the folder of the "
                    "images, or give whole paths."
                )
        self._homes[posixpath.dirname(found[0]) or "."] += 1
        return found[0]

    @property
    def notes(self) -> list[str]:
        listed = ", ".join(f"{count:,} in {home}" for home, count in self._homes.most_common(MAX_NAMED))
        return [f"Found {self._homes.total():,} images by their names: {listed}."] if self._homes else []

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for image in list_images(self.folder):
            path = image.relative_to(self.folder).as_posix()
            for name in {path, path.removesuffix(image.suffix), image.name, image.stem}:
                found[_composed(name)].append(path)
        return found


def _composed(name: str) -> str:
    """Cells have their accents composed, and a disk filled from a Mac may hold them apart."""
    return unicodedata.normalize("NFC", name)
