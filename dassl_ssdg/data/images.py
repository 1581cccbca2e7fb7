"""The one function that turns an image file into pixels, for training and testing alike."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image, ImageOps

from dassl_ssdg.errors import InputError

EXTENSIONS = {".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
MAX_PIXELS = 80_000_000
Fit = Literal["squash", "crop"]


@dataclass(frozen=True)
class Geometry:
    """A size, and how images of another shape reach it: squashed, or scaled and cropped in the centre."""

    height: int
    width: int
    fit: Fit


def list_images(folder: Path) -> list[Path]:
    """The images anywhere under a folder, sorted. Hidden files and folders are system litter."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in EXTENSIONS
        and not any(name.startswith(".") for name in path.relative_to(folder).parts)
        and not path.is_dir()
    )


def load_image(path: Path, geometry: Geometry) -> np.ndarray:
    """The image as a viewer shows it, as `[height, width, 3]` bytes."""
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it has over {MAX_PIXELS:,} pixels")
            return np.array(_resize(_to_rgb(ImageOps.exif_transpose(image)), geometry))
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
