"""Winograd's F(4x4, 3x3) convolution (Lavin and Gray, CVPR 2016): 36 multiplications a tile, not 144.

PyTorch's float32 CPU convolutions are direct and run at the processor's peak, so only fewer multiplications
make them faster. A 6x6 input tile d and a kernel g give the 4x4 output A [(G g G') * (B d B')] A'.
"""

import math
from functools import cache, lru_cache
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.grad import conv2d_input, conv2d_weight

TILE = 4
WINDOW = TILE + 2
POINTS = WINDOW**2
MIN_CHANNELS = 64  # with fewer, the transforms cost more than they save
CHUNK_TILES = 128  # so that the transformed tiles stay in the CPU's cache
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
_G = torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
KERNEL_TRANSFORM = torch.kron(_G, _G)
OUTPUT_TRANSFORM = torch.tensor(  # A
    [[1.0, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
)


@cache
def min_channels() -> float:
    """From how many channels `Convolution` is faster than torch's own on this CPU."""
    kind = torch.backends.cpu.get_cpu_capability()
    if kind == "AVX2":
        return MIN_CHANNELS
    # MKL's matrix products use AVX-512 on Intel alone, while direct convolutions use it everywhere.
    is_intel = "Intel" in str(torch.cpu.get_capabilities().get("cpu_name"))
    return 2 * MIN_CHANNELS if kind == "AVX512" and is_intel else math.inf


def transform_kernels(weight: Tensor) -> Tensor:
    """Kernels [O, I, 3, 3] as a matrix [O, I] for each point of a window."""
    return (KERNEL_TRANSFORM @ weight.permute(2, 3, 0, 1).reshape(9, -1)).view(POINTS, *weight.shape[:2])


def convolve_reflected(features: Tensor, kernels: Tensor) -> Tensor:
    """A 3x3 convolution with reflection padding and no gradient, by `kernels = transform_kernels(weight)`."""
    batch, channels, height, width = features.shape
    to_points, to_pixels = _transforms(batch, height, width, reflect=True)
    # Where MKL neglects a CPU's widest instructions, a grouped convolution is twice as fast as bmm.
    points = to_points.apply(_rows(features)).view(1, -1, 1, POINTS * channels).permute(0, 3, 1, 2)
    products = F.conv2d(points, kernels.flatten(0, 1)[..., None, None], groups=POINTS).permute(0, 2, 3, 1)
    return _maps(to_pixels.apply(products.reshape(-1, kernels.shape[1])), height, width)


class Convolution(torch.autograd.Function):
    """`conv2d(features, weight, padding=1)`. It saves no more for the backward pass than that does."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(features, weight)
        kernels, rows = transform_kernels(weight), []
        for chunk in _chunks(features):
            to_points, to_pixels, _, _ = _transforms_by_point(len(chunk), *chunk.shape[2:])
            rows.append(to_pixels.apply((_points(to_points, chunk) @ kernels.mT).flatten(0, 1)))
        return _maps(torch.cat(rows), *features.shape[2:])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        features, weight = ctx.saved_tensors
        if torch.is_grad_enabled():  # a second derivative will follow
            return (
                conv2d_input(features.shape, weight, gradient, padding=1),
                conv2d_weight(features, weight.shape, gradient, padding=1),
            )
        kernels = transform_kernels(weight)
        of_kernels, rows = torch.zeros_like(kernels), []
        for chunk, of_output in zip(_chunks(features), _chunks(gradient)):
            to_points, _, from_points, from_pixels = _transforms_by_point(len(chunk), *chunk.shape[2:])
            of_products = _points(from_pixels, of_output)
            of_kernels.baddbmm_(of_products.mT, _points(to_points, chunk))
            rows.append(from_points.apply((of_products @ kernels).flatten(0, 1)))
        of_weight = (KERNEL_TRANSFORM.T @ of_kernels.flatten(1)).T.reshape(weight.shape)
        return _maps(torch.cat(rows), *features.shape[2:]), of_weight


class RowSums(NamedTuple):
    """A sparse matrix. Multiplying by it pads, cuts into tiles and transforms in one pass over memory."""

    sources: Tensor
    starts: Tensor
    factors: Tensor

    def apply(self, rows: Tensor) -> Tensor:
        return F.embedding_bag(self.sources, rows, self.starts, mode="sum", per_sample_weights=self.factors)

    def transposed(self, size: int) -> "RowSums":
        """`size` is the number of rows that this matrix reads."""
        targets = torch.searchsorted(self.starts, torch.arange(len(self.sources)).int(), right=True) - 1
        order, counts = self.sources.argsort(stable=True), self.sources.bincount(minlength=size)
        return RowSums(targets[order].int(), (counts.cumsum(0) - counts).int(), self.factors[order])


def _rows(maps: Tensor) -> Tensor:
    return maps.detach().permute(0, 2, 3, 1).contiguous().view(-1, maps.shape[1])


def _points(transform: RowSums, maps: Tensor) -> Tensor:
    return transform.apply(_rows(maps)).view(POINTS, -1, maps.shape[1])


def _maps(rows: Tensor, height: int, width: int) -> Tensor:
    return rows.view(-1, height, width, rows.shape[1]).permute(0, 3, 1, 2)


def _chunks(maps: Tensor) -> tuple[Tensor, ...]:
    tiles = -(-maps.shape[2] // TILE) * -(-maps.shape[3] // TILE)
    return maps.tensor_split(min(len(maps), max(1, len(maps) * tiles // CHUNK_TILES)))


@lru_cache(maxsize=64)
def _transforms(batch: int, height: int, width: int, reflect: bool) -> tuple[RowSums, RowSums]:
    """The maps from pixels (image, y, x) to window points (image, tile, point), and back."""
    down, across = -(-height // TILE), -(-width // TILE)
    images = torch.arange(batch)[:, None, None, None, None]
    (rows, row_is_read), (columns, column_is_read) = (_windows(side, reflect) for side in (height, width))
    pixels = (images * height + rows[:, None, :, None]) * width + columns[:, None, :]
    is_read = (row_is_read[:, None, :, None] & column_is_read[:, None, :]).view(-1, 1, POINTS)
    factors = torch.kron(INPUT_TRANSFORM, INPUT_TRANSFORM) * is_read
    to_points = _row_sums(pixels.view(batch, -1, 1, POINTS), factors)

    y, x = torch.arange(height)[:, None], torch.arange(width)
    tiles = (images.view(-1, 1, 1) * down + y // TILE) * across + x // TILE
    points = tiles[..., None] * POINTS + torch.arange(POINTS)
    to_pixels = _row_sums(points, torch.kron(OUTPUT_TRANSFORM, OUTPUT_TRANSFORM)[y % TILE * TILE + x % TILE])
    return to_points, to_pixels


@lru_cache(maxsize=64)
def _transforms_by_point(batch: int, height: int, width: int) -> tuple[RowSums, RowSums, RowSums, RowSums]:
    """With zero padding, and points ordered for bmm as (point, image, tile); then both transposes."""
    to_points, to_pixels = _transforms(batch, height, width, reflect=False)
    pixels, points = len(to_pixels.starts), len(to_points.starts)

    def reordered(matrix: RowSums) -> RowSums:
        tile, point = matrix.sources // POINTS, matrix.sources % POINTS
        return matrix._replace(sources=point * (points // POINTS) + tile)

    from_points, to_pixels = reordered(to_points.transposed(pixels)), reordered(to_pixels)
    return from_points.transposed(points), to_pixels, from_points, to_pixels.transposed(points)


def _windows(length: int, reflect: bool) -> tuple[Tensor, Tensor]:
    """Along one axis, the pixels [tiles, WINDOW] of each window, reflected at both ends, and which count."""
    positions = torch.arange(0, length, TILE)[:, None] + torch.arange(-1, WINDOW - 1)
    reflected = (length - 1 - (length - 1 - positions.abs()).abs()).clamp(min=0)
    return reflected, ((positions >= 0) & (positions < length)) | reflect


def _row_sums(sources: Tensor, factors: Tensor) -> RowSums:
    """One sum over the last axis for each place on the others, without its zero terms."""
    sources, factors = torch.broadcast_tensors(sources, factors)
    used = factors != 0
    counts = used.sum(dim=-1).flatten()
    return RowSums(sources[used].int(), (counts.cumsum(0) - counts).int(), factors[used])
