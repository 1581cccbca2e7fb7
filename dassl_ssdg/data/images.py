"""The one function that turns an image file into pixels, for training and testing alike."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image, ImageOps

from dassl_ssdg.errors import InputError

EXTENSIONS = {".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "PPM")
LITTER = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "__pycache__")
MAX_PIXELS = 80_000_000
DIGEST_LENGTH = 20
Fit = Literal["squash", "crop"]


@dataclass(frozen=True)
class Geometry:
    """A size, and how images of another shape reach it: squashed, or scaled and cropped in the centre."""

    height: int
    width: int
    fit: Fit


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
                (images if path.suffix.lower() in EXTENSIONS else others).append(path)

    try:
        visit(folder, ())
    except OSError as error:
        raise InputError(f"The folder {error.filename} cannot be read: {error.strerror}.") from error
    return images, others


def list_images(folder: Path) -> list[Path]:
    return scan_folder(folder)[0]


def load_image(path: Path, geometry: Geometry) -> np.ndarray:
    """The image as a viewer shows it, as `[height, width, 3]` bytes."""
    return np.array(_resize(_open(path), geometry))


def decode_image(path: Path, geometry: Geometry) -> tuple[np.ndarray, str]:
    """`load_image`, with a digest that is equal for identical pictures, whatever their files' format."""
    image = _open(path)
    digest = hashlib.sha256(image.tobytes())
    digest.update(str(image.size).encode())
    return np.array(_resize(image, geometry)), digest.hexdigest()[:DIGEST_LENGTH]


def _open(path: Path) -> Image.Image:
    try:
        # Only these decoders: others that Pillow has, such as EPS, start programs.
        with Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it has over {MAX_PIXELS:,} pixels")
            return _to_rgb(ImageOps.exif_transpose(image))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the image {path}: {error}. Replace or remove it.") from error


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips at 255, which turns deep images white and float ones black.
        white = 1.0 if image.mode == "F" else 65535.0
        levels = np.asarray(image, dtype=np.float32) / white
        if not (levels.min() >= 0 and levels.max() <= 1):
            raise ValueError(f"its values are not between 0 and {white:g}, so its grey scale is unknown")
        image = Image.fromarray((levels * 255).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _resize(image: Image.Image, geometry: Geometry) -> Image.Image:
    size = (geometry.width, geometry.height)
    if geometry.fit == "crop":
        return ImageOps.fit(image, size, Image.Resampling.BILINEAR)
    return image.resize(size, Image.Resampling.BILINEAR)
