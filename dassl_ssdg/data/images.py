"""The one function that turns an image file into pixels, for training and testing alike."""

import hashlib
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.data.medical_formats import HEIC_SUFFIXES, is_dicom, read_dicom, read_heic

FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "PPM")
PILLOW_SUFFIXES = {".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
MAX_PIXELS = 80_000_000
DIGEST_LENGTH = 20
BIT_DEPTHS = (8, 10, 12, 14, 16)
# What puts an image upright, by its EXIF orientation.
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
Fit = Literal["squash", "crop"]


@dataclass(frozen=True)
class Geometry:
    """A size, and how images of another shape reach it: squashed, or scaled and cropped in the centre.

    `bit_depth` is the number of bits that 16-bit files use: the largest such number is white.
    """

    height: int
    width: int
    fit: Fit
    bit_depth: int = 16


class Picture(NamedTuple):
    """`digest` is equal for identical pictures, whatever their files. `peak` is 0 but for a 16-bit file."""

    digest: str
    peak: int


def least_bit_depth(peaks: Iterable[int]) -> int:
    """The least usual depth that holds these values; 16 if there is no 16-bit file."""
    peak = max(peaks, default=0) or 2**16 - 1
    return next(depth for depth in BIT_DEPTHS if peak < 2**depth)


def load_image(path: Path, geometry: Geometry) -> np.ndarray:
    """The image as a viewer shows it, as `[height, width, 3]` bytes."""
    with _reading(path):
        return _resize(_to_rgb(_read(path), geometry.bit_depth), geometry)


def decode_image(path: Path, geometry: Geometry | None = None) -> tuple[np.ndarray | None, Picture]:
    """`load_image`, if there is a geometry, and what tells the picture from others."""
    with _reading(path):
        image = _read(path)
        if isinstance(image, DeepImage):
            content, size, peak = image.levels.tobytes(), (image.levels.shape, image.inverted), image.peak
        else:
            content, size, peak = image.tobytes(), image.size, 0  # type: ignore[assignment]
        digest = hashlib.sha256(content)
        digest.update(str(size).encode())
        pixels = _resize(_to_rgb(image, geometry.bit_depth), geometry) if geometry else None
    return pixels, Picture(digest.hexdigest()[:DIGEST_LENGTH], peak)


def may_be_deep(path: Path) -> bool:
    """From a file's name and header alone, whether it could hold 16-bit values."""
    if path.suffix.lower() not in (".jpg", ".jpeg"):
        with suppress(InputError), _reading(path), _opened(path) as file:
            return file.mode.startswith("I") or _has_deep_colour(file)
    return False


@dataclass(frozen=True)
class DeepImage:
    """The values of a 16-bit file, `[H, W]` or `[H, W, 3]`. Only the dataset can say what white is."""

    levels: np.ndarray
    inverted: bool = False

    @property
    def peak(self) -> int:
        return int(self.levels.max())


def _read(path: Path) -> Image.Image | DeepImage:
    suffix = path.suffix.lower()
    if suffix in HEIC_SUFFIXES:
        return _opaque(read_heic(path, MAX_PIXELS))
    if suffix not in PILLOW_SUFFIXES and is_dicom(path):
        return _opaque(read_dicom(path, MAX_PIXELS))
    with _opened(path) as file:
        return _decode(file, path)


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    # Only these decoders: others that Pillow has, such as EPS, start programs.
    with Image.open(path, formats=FORMATS) as file:
        if file.width * file.height > MAX_PIXELS:
            raise ValueError(f"it has over {MAX_PIXELS:,} pixels")
        yield file


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"Cannot find the image {path}. Is the dataset complete?") from error
    except InputError as error:
        raise InputError(f"The image {path}: {error}") from error
    except Exception as error:  # on a damaged file, the decoders raise many kinds
        raise InputError(f"Cannot read the image {path}: {error}. Replace or remove it.") from error


def _decode(file: ImageFile.ImageFile, path: Path) -> Image.Image | DeepImage:
    """Pillow's own conversion would clip deep grey at 255, and keep only the high byte of deep colour."""
    tags = dict(getattr(file, "tag_v2", {}))
    has_deep_colour, image = _has_deep_colour(file), _upright(file)
    if has_deep_colour:
        return DeepImage(np.asarray(image, np.uint16)[..., :3] << 8 | _low_bytes(path))
    if not image.mode.startswith(("I", "F")):
        return _opaque(image)
    levels, inverted = np.asarray(image), tags.get(ExifTags.Base.PhotometricInterpretation) == 0
    white = 1 if image.mode == "F" else 2**12 - 1 if tags.get(ExifTags.Base.BitsPerSample) == (12,) else 0
    if not (levels.min() >= 0 and levels.max() <= (white or 2**16 - 1)):
        raise ValueError(f"its values are not between 0 and {white or 2**16 - 1}, so its scale is unknown")
    return _scaled(levels, white, inverted) if white else DeepImage(levels.astype(np.uint16), inverted)


def _opaque(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _upright(file: ImageFile.ImageFile) -> Image.Image:
    """`ImageOps.exif_transpose` also writes the other tags anew, and fails on any of the wrong type."""
    file.load()
    orientation = 1
    with suppress(Exception):  # viewers ignore EXIF data that they cannot read
        orientation = int(file.getexif()[ExifTags.Base.Orientation])
    return file.transpose(TURNS[orientation]) if orientation in TURNS else file


def _raw_mode(arguments: object) -> str:
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _has_deep_colour(file: ImageFile.ImageFile) -> bool:
    modes = {_raw_mode(tile.args)[:-1] for tile in file.tile}
    return file.format in ("PNG", "TIFF") and bool(modes & {"RGB;16", "RGBX;16", "RGBA;16"})


def _low_bytes(path: Path) -> np.ndarray:
    """Pillow keeps the high byte of each colour, so under the other byte order it keeps the low one."""
    with Image.open(path, formats=FORMATS) as file:
        for place, tile in enumerate(file.tile):
            mode = _raw_mode(tile.args)[:-1] + OTHER_BYTE[_raw_mode(tile.args)[-1]]
            file.tile[place] = tile._replace(
                args=(mode, *tile.args[1:]) if type(tile.args) is tuple else mode
            )
        return np.asarray(_upright(file))[..., :3]


def _to_rgb(image: Image.Image | DeepImage, bit_depth: int) -> Image.Image:
    if not isinstance(image, DeepImage):
        return image
    if image.peak >= 2**bit_depth:
        raise InputError(
            f"it has values up to {image.peak:,}, but the training images were read as {bit_depth}-bit. "
            f"Scale it to their range, or train with INPUT.BIT_DEPTH {least_bit_depth([image.peak])}."
        )
    return _scaled(image.levels, 2**bit_depth - 1, image.inverted)


def _scaled(levels: np.ndarray, white: int, inverted: bool) -> Image.Image:
    grey = (levels.astype(np.float32) / white * 255).round().astype(np.uint8)
    return Image.fromarray(255 - grey if inverted else grey).convert("RGB")


def _resize(image: Image.Image, geometry: Geometry) -> np.ndarray:
    size = (geometry.width, geometry.height)
    if geometry.fit == "crop":
        return np.array(ImageOps.fit(image, size, Image.Resampling.BILINEAR))
    return np.array(image.resize(size, Image.Resampling.BILINEAR))
