import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance, ImageOps
from scipy.ndimage import gaussian_filter

from dassl_ssdg.augmenters.corruptions import Cutout, GaussianBlur
from dassl_ssdg.augmenters.geometry import RandomCrop, RandomFlip, RandomTranslation
from dassl_ssdg.augmenters.randaugment import OPERATIONS, apply_operations

HEIGHT, WIDTH = 40, 48
AFFINE = Image.Transform.AFFINE
PILLOW = {
    "identity": lambda image, amount: image,
    "autocontrast": lambda image, amount: ImageOps.autocontrast(image),
    "equalize": lambda image, amount: ImageOps.equalize(image),
    "brightness": lambda image, amount: ImageEnhance.Brightness(image).enhance(amount),
    "color": lambda image, amount: ImageEnhance.Color(image).enhance(amount),
    "contrast": lambda image, amount: ImageEnhance.Contrast(image).enhance(amount),
    "sharpness": lambda image, amount: ImageEnhance.Sharpness(image).enhance(amount),
    "posterize": lambda image, amount: ImageOps.posterize(image, int(amount)),
    "solarize": lambda image, amount: ImageOps.solarize(image, amount),
    "rotate": lambda image, amount: image.rotate(amount),
    "shear_x": lambda image, amount: image.transform(image.size, AFFINE, (1, amount, 0, 0, 1, 0)),
    "shear_y": lambda image, amount: image.transform(image.size, AFFINE, (1, 0, 0, amount, 1, 0)),
    "translate_x": lambda image, amount: image.transform(image.size, AFFINE, (1, 0, amount * WIDTH, 0, 1, 0)),
    "translate_y": lambda image, amount: image.transform(
        image.size, AFFINE, (1, 0, 0, 0, 1, amount * HEIGHT)
    ),
}


@pytest.fixture
def pixels():
    return np.random.default_rng(0).integers(30, 200, (8, HEIGHT, WIDTH, 3), dtype=np.uint8)


def as_tensor(pixels):
    return torch.from_numpy(np.array(pixels)).movedim(-1, -3) / 255


def apply(augmenter, pixels):
    return augmenter(as_tensor(pixels), torch.zeros(len(pixels), dtype=torch.long))


@pytest.mark.parametrize("name", OPERATIONS)
def test_each_operation_agrees_with_pillow(name, pixels):
    _, low, high = OPERATIONS[name]
    amounts = low + (high - low) * torch.rand(len(pixels))
    choices = torch.full((len(pixels),), list(OPERATIONS).index(name))
    expected = [
        PILLOW[name](Image.fromarray(image), amount) for image, amount in zip(pixels, amounts.tolist())
    ]
    levels = (apply_operations(as_tensor(pixels), choices, amounts) - as_tensor(expected)).abs() * 255
    # Pillow truncates to whole levels, and its fixed-point warp may pick the next pixel at an exact border.
    moves_pixels = name.startswith(("rotate", "shear"))
    assert (levels > 1.6).float().mean() <= (0.003 if moves_pixels else 0)


def test_translation_is_a_crop_of_pillows_enlargement(pixels):
    places = set()
    for image, shifted in zip(pixels, apply(RandomTranslation(1), pixels)):
        large = as_tensor(Image.fromarray(image).resize((54, 45), Image.Resampling.BILINEAR))
        errors = {
            (y, x): (large[:, y : y + HEIGHT, x : x + WIDTH] - shifted).abs().max()
            for y in range(6)
            for x in range(7)
        }
        places.add(min(errors, key=errors.get))
        assert min(errors.values()) < 1.6 / 255
    assert len(places) > 4


def test_crop_is_a_window_of_pillows_padding(pixels):
    for image, cropped in zip(pixels, apply(RandomCrop(2), pixels)):
        padded = as_tensor(ImageOps.expand(Image.fromarray(image), 2))
        assert any(
            torch.equal(padded[:, y : y + HEIGHT, x : x + WIDTH], cropped) for y in range(5) for x in range(5)
        )


def test_flip_is_pillows_mirror(pixels):
    expected = as_tensor([ImageOps.mirror(Image.fromarray(image)) for image in pixels])
    assert torch.equal(apply(RandomFlip(1), pixels), expected)


def test_cutout_is_one_black_square_clipped_at_the_borders(pixels):
    pixels = pixels.repeat(40, 0)
    sides = set()
    for image, cut in zip(pixels, apply(Cutout(16), pixels)):
        rows, columns = (cut[0] == 0).nonzero().T.tolist()
        expected = Image.fromarray(image)
        expected.paste(0, (min(columns), min(rows), max(columns) + 1, max(rows) + 1))
        assert torch.equal(cut, as_tensor(expected))
        sides |= {len(set(rows)), len(set(columns))}
    assert (min(sides), max(sides)) == (8, 16)


def test_blur_agrees_with_scipy(pixels):
    sigmas = 1 + torch.rand(len(pixels), generator=torch.Generator().manual_seed(5))
    blur = GaussianBlur(1, 2.0)
    blur.random.manual_seed(5)
    for image, sigma, blurred in zip(as_tensor(pixels), sigmas.tolist(), blur._blur(as_tensor(pixels))):
        expected = gaussian_filter(image.numpy(), sigma, mode="nearest", radius=6, axes=(1, 2))
        np.testing.assert_allclose(blurred, expected, atol=1e-5)
