"""FixMatch's RandAugment: operations and magnitudes drawn anew for every image."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from dassl_ssdg.augmenters import color
from dassl_ssdg.augmenters.base import Augmenter, per_image
from dassl_ssdg.augmenters.geometry import warp
from dassl_ssdg.core.options import Count
from dassl_ssdg.core.part import to_device_of
from dassl_ssdg.core.registry import AUGMENTER_REGISTRY

# A function and the range of its amounts.
Operation = tuple[Callable[[Tensor, Tensor], Tensor], float, float]


def _skew(axis: int, column: int, size: Tensor, amounts: Tensor) -> Tensor:
    """Sets one entry of the identity matrix: a shear, or in column 2 a shift by a fraction of the side."""
    matrices = torch.eye(2, 3).repeat(len(amounts), 1, 1)
    matrices[:, axis, column] = amounts * size[axis] if column == 2 else amounts
    return matrices


def _rotate(size: Tensor, degrees: Tensor) -> Tensor:
    cos, sin = degrees.deg2rad().cos(), degrees.deg2rad().sin()
    turns, centre = torch.stack([cos, -sin, sin, cos], 1).view(-1, 2, 2), size / 2
    return torch.cat([turns, (centre - turns @ centre)[..., None]], 2)


# From images and their amounts, `[B, 1, 1, 1]`, to images.
RECOLORINGS: dict[str, Operation] = {
    "identity": (lambda images, amounts: images, 0, 0),
    "autocontrast": (color.autocontrast, 0, 0),
    "equalize": (color.equalize, 0, 0),
    "brightness": (color.brightness, 0.05, 0.95),
    "color": (color.saturation, 0.05, 0.95),
    "contrast": (color.contrast, 0.05, 0.95),
    "sharpness": (color.sharpness, 0.05, 0.95),
    "posterize": (color.posterize, 4, 8),
    "solarize": (color.solarize, 0, 256),
}
# From the images' width and height and their amounts, `[B]`, to matrices, so that one warp serves them all.
MOVES: dict[str, Operation] = {
    "rotate": (_rotate, -30, 30),
    "shear_x": (partial(_skew, 0, 1), -0.3, 0.3),
    "shear_y": (partial(_skew, 1, 0), -0.3, 0.3),
    "translate_x": (partial(_skew, 0, 2), -0.3, 0.3),
    "translate_y": (partial(_skew, 1, 2), -0.3, 0.3),
}
OPERATIONS = RECOLORINGS | MOVES
RANGES = torch.tensor([(low, high - low) for _, low, high in OPERATIONS.values()])


def apply_operations(images: Tensor, choices: Tensor, amounts: Tensor) -> Tensor:
    """`choices` holds each image's place in OPERATIONS, in rising order. It and `amounts` are on the CPU."""
    counts = choices.bincount(minlength=len(OPERATIONS)).tolist()
    moves = counts[len(RECOLORINGS) :]
    sizes = [*counts[: len(RECOLORINGS)], sum(moves)]
    pieces = images.split(sizes)
    work = zip(RECOLORINGS.values(), pieces, per_image(amounts, images).split(sizes), sizes)
    done = [recolor(piece, each) for (recolor, _, _), piece, each, size in work if size]
    if sizes[-1]:
        size = torch.tensor([images.shape[3], images.shape[2]])
        drawn = amounts[-sizes[-1] :].split(moves)
        matrices = [move(size, each) for (move, _, _), each in zip(MOVES.values(), drawn)]
        done.append(warp(pieces[-1], torch.cat(matrices)))
    return torch.cat(done)


@AUGMENTER_REGISTRY.register("randaugment_fixmatch")
class RandAugment(Augmenter):
    """Applies `count` of fourteen operations, drawn with replacement, each at a uniform magnitude."""

    cacheable = True

    def __init__(self, count: Count = 2) -> None:
        super().__init__()
        self.count = count

    def forward(self, images: Tensor, domains: Tensor) -> Tensor:
        places = torch.arange(len(images))  # where each image is, while they are sorted by operation
        for _ in range(self.count):
            choices = torch.randint(len(OPERATIONS), (len(images),), generator=self.random)
            choices, order = choices.sort(stable=True)
            low, span = RANGES[choices].T
            amounts = low + span * self.uniform(len(images))
            images = apply_operations(images[to_device_of(places[order], images)], choices, amounts)
            places = order.argsort()
        return images[to_device_of(places, images)]
