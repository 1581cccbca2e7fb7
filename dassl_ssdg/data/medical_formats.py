"""DICOM and HEIC files, as a viewer shows them. Their libraries are extras."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from dassl_ssdg.core.errors import import_extra

DICOM_SUFFIXES = (".dcm", ".dicom")
HEIC_SUFFIXES = (".heic", ".heif")
PREAMBLE = 128


def is_dicom(path: Path) -> bool:
    """Scanners often name a file by its number alone. A DICOMDIR is an index, and no image."""
    if path.suffix.lower() in DICOM_SUFFIXES:
        return True
    if path.name.upper() != "DICOMDIR" and path.is_file():
        with suppress(OSError), path.open("rb") as file:
            return file.read(PREAMBLE + 4)[PREAMBLE:] == b"DICM"
    return False


def read_heic(path: Path, max_pixels: int) -> Image.Image:
    file = import_extra("pillow_heif", "heic", "HEIC").open_heif(path)
    _check_size(file.size, max_pixels)
    image: Image.Image = file.to_pillow()  # libheif has turned it upright
    return image


def read_dicom(path: Path, max_pixels: int) -> Image.Image:
    pydicom = import_extra("pydicom", "dicom", "DICOM")
    tags = pydicom.dcmread(path, defer_size="1 MB")
    if "Rows" not in tags:
        raise ValueError("it is a DICOM file with no picture")
    if (frames := int(tags.get("NumberOfFrames") or 1)) > 1:
        raise ValueError(f"it has {frames} frames, and only single frames are read")
    _check_size((tags.Columns, tags.Rows), max_pixels)
    values, kind = tags.pixel_array, tags.PhotometricInterpretation
    if kind == "PALETTE COLOR":
        values = pydicom.pixels.apply_color_lut(values, tags)[..., :3]
        shown = values / (255 if values.max() < 256 else 65535)  # a table of 16 bits may use only 8
    elif kind.startswith("MONOCHROME"):
        shown = _windowed(pydicom.pixels.apply_modality_lut(values, tags), values, tags)
        shown = 1 - shown if kind == "MONOCHROME1" else shown
    else:
        shown = values / (2**tags.BitsStored - 1)
    return Image.fromarray((255 * shown.clip(0, 1)).round().astype(np.uint8))


def _windowed(values: np.ndarray, stored: np.ndarray, tags: Any) -> np.ndarray:
    """To [0, 1] by the file's first table or window (DICOM PS3.3, C.11.2), or else by its own range."""
    if tags.get("VOILUTSequence"):
        # pydicom's `apply_voi` wraps around in a table of 8 bits.
        (_, first, bits), entries = tags.VOILUTSequence[0].LUTDescriptor, tags.VOILUTSequence[0].LUTData
        table = np.frombuffer(entries, "<u2") if isinstance(entries, bytes) else np.ravel(entries)
        return np.asarray(table.take(values.round().astype(int) - first, mode="clip") / (2**bits - 1))
    values = values.astype(np.float32)
    center, width = (np.ravel(tags.get(name))[0] for name in ("WindowCenter", "WindowWidth"))
    if center is None or not width or width < 0:
        seen = values[stored != tags.get("PixelPaddingValue")]
        low, high = (seen.min(), seen.max()) if seen.size else (0, 0)
        return np.asarray((values - low) / ((high - low) or 1))
    function = tags.get("VOILUTFunction", "LINEAR")
    if function == "SIGMOID":
        return np.asarray((1 + np.tanh(2 * (values - center) / width)) / 2)
    if function == "LINEAR_EXACT":
        return np.asarray((values - center) / width + 0.5)
    return np.asarray((values - center + 0.5) / max(width - 1, 1e-6) + 0.5)


def _check_size(size: tuple[int, int], max_pixels: int) -> None:
    if size[0] * size[1] > max_pixels:
        raise ValueError(f"it has over {max_pixels:,} pixels")
