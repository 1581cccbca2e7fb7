"""Winograd's F(4x4, 3x3) convolution (Lavin and Gray, CVPR 2016): 36 multiplications a tile, not 144.

PyTorch's float32 CPU convolutions are direct and run at the processor's peak, so only fewer multiplications
make them faster. A 6x6 input tile d and a kernel g give the 4x4 output A [(G g G') * (B d B')] A'.
"""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

TILE = 4
WINDOW = TILE + 2
INPUT_TRANSFORM = torch.tensor(  # B
    [
        [4.0, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
KERNEL_TRANSFORM = (
    torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)
OUTPUT_TRANSFORM = torch.tensor(  # A
    [[1.0, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
)


def transform_kernels(weight: Tensor) -> Tensor:
    """Kernels [O, I, 3, 3] as the weight of a 1x1 convolution with a group for each point of a window."""
    points = torch.einsum("ay,bx,oiyx->aboi", KERNEL_TRANSFORM, KERNEL_TRANSFORM, weight)
    return points.reshape(-1, weight.shape[1], 1, 1)


def convolve(features: Tensor, kernels: Tensor, bias: Tensor) -> Tensor:
    """A 3x3 convolution with reflection padding, given `kernels = transform_kernels(weight)`."""
    batch, channels, height, width = features.shape
    to_points, to_pixels = _plan(batch, height, width)
    points = to_points.apply(features.permute(0, 2, 3, 1).reshape(-1, channels))
    # As a grouped convolution, the 36 matrix products run about twice as fast as through bmm.
    points = points.view(1, -1, 1, WINDOW**2 * channels).permute(0, 3, 1, 2)
    products = functional.conv2d(points, kernels, groups=WINDOW**2).permute(0, 2, 3, 1)
    pixels = to_pixels.apply(products.reshape(-1, len(bias))).add_(bias)
    return pixels.view(batch, height, width, -1).permute(0, 3, 1, 2)


class RowSums(NamedTuple):
    """A sparse matrix. Multiplying by it pads, cuts into tiles and transforms in one pass over memory."""

    sources: Tensor
    starts: Tensor
    factors: Tensor

    def apply(self, rows: Tensor) -> Tensor:
        return functional.embedding_bag(
            self.sources, rows, self.starts, mode="sum", per_sample_weights=self.factors
        )


@lru_cache(maxsize=16)
def _plan(batch: int, height: int, width: int) -> tuple[RowSums, RowSums]:
    """The maps from pixels (image, y, x) to window points (image, tile, point), and back."""
    down, across = -(-height // TILE), -(-width // TILE)
    images = torch.arange(batch)[:, None, None, None, None]
    window_rows, window_columns = _window_positions(height), _window_positions(width)
    pixels = (images * height + window_rows[:, None, :, None]) * width + window_columns[:, None, :]
    to_points = _row_sums(pixels.view(-1, 1, WINDOW**2), torch.kron(INPUT_TRANSFORM, INPUT_TRANSFORM))

    y, x = torch.arange(height)[:, None], torch.arange(width)
    tiles = (images.view(-1, 1, 1) * down + y // TILE) * across + x // TILE
    points = tiles[..., None] * WINDOW**2 + torch.arange(WINDOW**2)
    to_pixels = _row_sums(points, torch.kron(OUTPUT_TRANSFORM, OUTPUT_TRANSFORM)[y % TILE * TILE + x % TILE])
    return to_points, to_pixels


def _window_positions(length: int) -> Tensor:
    """Along one axis, the pixels [tiles, WINDOW] that each window reads, reflected at both ends."""
    positions = torch.arange(0, length, TILE)[:, None] + torch.arange(-1, WINDOW - 1)
    return (length - 1 - (length - 1 - positions.abs()).abs()).clamp(min=0)


def _row_sums(sources: Tensor, factors: Tensor) -> RowSums:
    """One sum over the last axis for each place on the others, without its zero terms."""
    sources, factors = torch.broadcast_tensors(sources, factors)
    used = factors != 0
    counts = used.sum(dim=-1).flatten()
    return RowSums(sources[used].int(), (counts.cumsum(0) - counts).int(), factors[used])
