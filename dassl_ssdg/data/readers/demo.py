"""A dataset that needs no download: scikit-learn's digits (UCI, CC BY 4.0), painted in four ways."""

from pathlib import Path

import numpy as np
from filelock import FileLock
from PIL import Image

from dassl_ssdg.core.files import write_text
from dassl_ssdg.core.registry import DATASET_REGISTRY
from dassl_ssdg.data.cache import cache_folder, writing_to
from dassl_ssdg.data.listing import list_images
from dassl_ssdg.data.records import Dataset, Record

DOMAINS = ["chalk", "ink", "neon", "stitch"]
SIDE = 32
COUNT = 1797
FOLDER = "demo-1"  # the number is the painting's version


@DATASET_REGISTRY.register("demo")
def read_demo() -> Dataset:
    """1,797 handwritten digits, dealt without overlap into chalk, ink, neon and stitch."""
    folder = cache_folder() / FOLDER
    with writing_to(folder), FileLock(folder / "lock"):
        if not (folder / "complete").exists() or len(list_images(folder)) != COUNT:
            _write_images(folder)
            write_text(folder / "complete", "")
    paths = [path.relative_to(folder) for path in list_images(folder)]
    records = [Record(path.as_posix(), int(path.parts[1]), path.parts[0]) for path in paths]
    return Dataset(folder, list("0123456789"), DOMAINS, records, is_benchmark=True, default_target="stitch")


def _write_images(folder: Path) -> None:
    from sklearn.datasets import load_digits

    digits = load_digits()
    random = np.random.RandomState(0)  # NumPy keeps this generator's stream the same in every release
    shuffled = random.permutation(COUNT)
    for turn, index in enumerate(shuffled[np.argsort(digits.target[shuffled], kind="stable")]):
        domain = DOMAINS[turn % len(DOMAINS)]
        path = folder / domain / str(digits.target[index]) / f"{index:04d}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(_paint(digits.images[index] / 16, domain, random)).save(path)


def _paint(digit: np.ndarray, domain: str, random: np.random.RandomState) -> np.ndarray:
    small = Image.fromarray(np.pad(digit, 1).astype(np.float32))
    stroke = np.asarray(small.resize((SIDE, SIDE), Image.Resampling.BICUBIC)).clip(0, 1)[..., None]
    rows, columns = np.mgrid[:SIDE, :SIDE, :1][:2]
    grain = random.normal(0, 1, (SIDE, SIDE, 1))
    tint = random.uniform(-0.12, 0.12, 3)
    if domain == "chalk":
        ground, pen = np.array([0.12, 0.3, 0.2]) + tint + 0.04 * grain, 0.85 + 0.15 * grain
    elif domain == "ink":
        ruled = (rows + random.randint(8)) % 8 == 0
        ground, pen = np.array([0.92, 0.88, 0.78]) + tint / 2 - 0.2 * ruled, np.array([0.1, 0.1, 0.35]) + tint
    elif domain == "neon":
        ground, pen = np.array([0.25, 0.0, 0.35]) * rows / SIDE, random.permutation([1.0, 0.9, 0.15])
    else:
        weave = (rows // 2 + columns // 2) % 2
        ground, pen = np.array([0.6, 0.2, 0.2]) + tint + 0.12 * weave, np.array([1, 0.85, 0.5]) - 0.15 * weave
    pixels: np.ndarray = ground * (1 - stroke) + pen * stroke
    return (pixels.clip(0, 1) * 255).round().astype(np.uint8)
