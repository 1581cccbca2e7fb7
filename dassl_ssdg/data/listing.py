"""Which files under a folder are images."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.data.images import PILLOW_SUFFIXES
from dassl_ssdg.data.medical_formats import HEIC_SUFFIXES, is_dicom

EXTENSIONS = {*PILLOW_SUFFIXES, *HEIC_SUFFIXES}
LITTER = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "__pycache__")


def scan_folder(folder: Path) -> tuple[list[Path], list[Path]]:
    """The images anywhere under a folder, links followed, and what is passed over: litter and other files."""
    images: list[Path] = []
    others: list[Path] = []

    def visit(home: Path, ancestors: tuple[Path, ...]) -> None:
        if (real := home.resolve()) in ancestors:
            return
        for entry in sorted(os.scandir(home), key=lambda entry: entry.name):
            path = home / entry.name
            if entry.name.startswith(".") or entry.name in LITTER:
                others.append(path)
            elif entry.is_dir():
                visit(path, (*ancestors, real))
            else:
                (images if path.suffix.lower() in EXTENSIONS or is_dicom(path) else others).append(path)

    try:
        visit(folder, ())
    except OSError as error:
        raise InputError(f"The folder {error.filename} cannot be read: {error.strerror}.") from error
    return images, others


def list_images(folder: Path) -> list[Path]:
    return scan_folder(folder)[0]


def passed_over_notes(paths: Sequence[Path]) -> list[str]:
    kinds = Counter(path.suffix.lower() or path.name for path in paths)
    listed = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common(6))
    return [f"Passed over {len(paths)} hidden files or files of other formats: {listed}."] if paths else []
