"""Style banks: the bundled ones, kept as statistics, and folders of the user's own images."""

import math
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from dassl_ssdg.augmenters.style.compact import ASSETS, CompactAdaIN
from dassl_ssdg.augmenters.style.engine import StyleEngine
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.options import BUNDLED_BANKS
from dassl_ssdg.data.catalog import Catalog
from dassl_ssdg.data.images import Geometry, least_bit_depth, load_image
from dassl_ssdg.data.listing import list_images

BANKS_FILE = ASSETS / "banks.safetensors"
BANK_SIDES = (32, 64, 128, 224)  # texture depends on scale, so each bank is described at several sizes
MAX_FOLDER_IMAGES = 10_000
IMAGES_PER_CHUNK = 32
SWATCH_CELLS = (3, 6, 12, 24)


@torch.no_grad()
def load_bank(name_or_folder: str, engine: StyleEngine, size: tuple[int, int]) -> Tensor:
    """The styles [N, ...] of a bundled bank or a folder, for `engine.render` at `size`, on its device."""
    if name_or_folder not in BUNDLED_BANKS:
        return describe_files(_bank_files(name_or_folder), engine, size)
    side = min(BANK_SIDES, key=lambda side: abs(math.log(side**2 / (size[0] * size[1]))))
    styles = load_file(BANKS_FILE)[f"{name_or_folder}.{side}"].float()
    if type(engine) is CompactAdaIN:
        return styles.to(engine.device)
    # Only the compact engine's statistics ship. Any other engine describes swatches painted with them.
    painter, generator = CompactAdaIN(), torch.Generator().manual_seed(0)
    described = []
    for chunk in styles.split(IMAGES_PER_CHUNK):
        blank = painter.encode(_swatches(len(chunk), size, generator))
        described.append(_describe(painter.render(blank, chunk, torch.ones(len(chunk)), size), engine))
    return torch.cat(described)


def describe_files(paths: list[Path], engine: StyleEngine, size: tuple[int, int]) -> Tensor:
    """The style of each image file, scaled and centre-cropped to `size`."""
    peaks = Catalog(Path()).peaks(list(map(str, paths)))
    geometry = Geometry(size[0], size[1], "crop", least_bit_depth(peaks))
    described = []
    for start in range(0, len(paths), IMAGES_PER_CHUNK):
        pixels = np.stack([load_image(path, geometry) for path in paths[start : start + IMAGES_PER_CHUNK]])
        described.append(_describe(torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255, engine))
    return torch.cat(described)


def _bank_files(name: str) -> list[Path]:
    folder = Path(name).expanduser()
    if not name or not folder.is_dir():
        raise InputError(
            f"Style bank '{name}' is neither a folder nor a bundled bank ({', '.join(BUNDLED_BANKS)})."
        )
    paths = list_images(folder)
    if not paths:
        raise InputError(f"Style bank folder {folder} holds no images. Add some, such as JPEG or PNG files.")
    if len(paths) > MAX_FOLDER_IMAGES:
        raise InputError(
            f"Style bank folder {folder} holds {len(paths):,} images, and a bank is kept in memory. "
            f"Use a folder with at most {MAX_FOLDER_IMAGES:,}."
        )
    return paths


def _swatches(count: int, size: tuple[int, int], generator: torch.Generator) -> Tensor:
    """Random patches of several sizes, with both edges and gradients to paint on."""
    swatches = torch.full((count, 3, *size), 0.5)
    for cells in SWATCH_CELLS:
        noise = torch.randn(count, 3, cells, cells, generator=generator)
        field = functional.interpolate(noise, size, mode="bicubic")
        swatches += (field + field[:, :1].sign()) * 0.2 / cells
    return swatches.clamp_(0, 1)


def _describe(images: Tensor, engine: StyleEngine) -> Tensor:
    return engine.describe(engine.encode(images.to(engine.device)))
