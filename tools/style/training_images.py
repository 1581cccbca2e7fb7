"""Training pictures for the compact AdaIN: varied crops of a few real images, and drawn ones."""

import math
import random

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageEnhance, ImageOps
from torch import Tensor

CANVAS = 256
WHITE = (255, 255, 255)
BLACK = (0, 0, 0)


def random_crop(image: Image.Image, side: int) -> Image.Image:
    """From the whole image down to a detail, so that one training size covers every size in use."""
    shortest = min(image.size)
    span = shortest * min(1.0, (side / shortest) ** random.uniform(-0.3, 1.0))
    left, top = (random.uniform(0, length - span) for length in image.size)
    return image.resize((side, side), Image.Resampling.BILINEAR, (left, top, left + span, top + span))


def vary(image: Image.Image) -> Image.Image:
    if random.random() < 0.7:
        image = image.transpose(random.choice(list(Image.Transpose)))
    if random.random() < 0.4:
        image = Image.merge("RGB", random.sample(image.split(), 3))
    if random.random() < 0.1:
        image = ImageOps.invert(image)
    if random.random() < 0.4:
        image = ImageOps.autocontrast(image, cutoff=1, preserve_tone=True)
    for enhancer in (ImageEnhance.Color, ImageEnhance.Brightness, ImageEnhance.Contrast):
        if random.random() < 0.4:
            image = enhancer(image).enhance(random.uniform(0.6, 1.5))
    return image


def random_colour() -> tuple[int, ...]:
    grey, saturation = random.uniform(30, 255), random.random()
    return tuple(int(grey + saturation * (random.uniform(0, 255) - grey)) for _ in range(3))


def blob(radius: float, margin: float) -> list[tuple[float, float]]:
    """A closed, wavy outline somewhere on the canvas."""
    x, y = (random.uniform(margin, CANVAS - margin) for _ in range(2))
    angles = np.linspace(0, 2 * math.pi, random.choice([5, 8, 48, 48, 48]))
    waves = sum(random.uniform(0, 0.5 / k) * np.sin(k * angles + random.uniform(0, 7)) for k in range(2, 7))
    reach = radius * (1 + waves)
    return list(zip(x + reach * np.cos(angles), y + reach * np.sin(angles), strict=True))


def line_drawing() -> Image.Image:
    image = Image.new("RGB", (CANVAS, CANVAS), WHITE)
    draw, width = ImageDraw.Draw(image), random.randint(1, 4)
    for _ in range(random.randint(4, 16)):
        outline = blob(80 * random.random() ** 2 + 6, margin=50)
        draw.line(outline[: random.randint(len(outline) // 2, len(outline) * 2)], BLACK, width)
    return image


def flat_shapes() -> Image.Image:
    """Overlapping flat colours, large ones first: cartoons when outlined, dead leaves when not."""
    image = Image.new("RGB", (CANVAS, CANVAS), WHITE if random.random() < 0.6 else random_colour())
    draw, width = ImageDraw.Draw(image), random.choice([0, 1, 2, 3])
    palette = [random_colour() for _ in range(random.randint(2, 6))]
    radii = [75 * random.random() ** 3 + 4 for _ in range(random.randint(8, 40))]
    for radius in sorted(radii, reverse=True):
        outline = blob(radius, margin=45)
        draw.polygon(outline, random.choice(palette))
        if width:
            draw.line(outline, BLACK, width)
    return image


def cut_out(sources: list[Image.Image]) -> Image.Image:
    """A textured object on a plain or faintly textured ground."""
    plain = Image.new("RGB", (CANVAS, CANVAS), random_colour())
    front, back = (vary(random_crop(random.choice(sources), CANVAS)) for _ in range(2))
    mask = Image.new("L", (CANVAS, CANVAS))
    ImageDraw.Draw(mask).polygon(blob(random.uniform(40, 90), margin=90), 255)
    ground = Image.blend(plain, back, random.uniform(0, 0.25))
    return Image.composite(Image.blend(ground, front, random.uniform(0.3, 1)), ground, mask)


def training_images(styles: list[Image.Image], photos: list[Image.Image], count: int, side: int) -> Tensor:
    """Pictures [count, 3, side, side] in [0, 1], drawn with Python's global generator."""
    makers = (
        (0.52, lambda: vary(random_crop(random.choice(styles), side))),
        (0.20, lambda: vary(random_crop(random.choice(photos), side))),
        (0.10, lambda: random_crop(line_drawing(), side)),
        (0.10, lambda: random_crop(flat_shapes(), side)),
        (0.08, lambda: random_crop(cut_out(styles + photos), side)),
    )
    chosen = random.choices([make for _, make in makers], [share for share, _ in makers], k=count)
    return torch.from_numpy(np.stack([np.asarray(make()) for make in chosen])).permute(0, 3, 1, 2) / 255
