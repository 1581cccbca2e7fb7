"""Padded 3 x 3 convolutions over maps of a few pixels, as in a ResNet's last stages at 64 px.

There oneDNN spends more on rearranging the weights than on multiplying, so these are matrix products.
"""

import itertools

import torch
import torch.nn.functional as F
from torch import Tensor

MAX_PATCHED_SIDE = 8  # past it, or half of it in bfloat16, copying the patches costs more than it saves
# Along one axis, taps (u, v, w) on pixels (a, b) give (va + wb, ua + vb).
# Those are sums of the three products (u - v)a, v(a + b) and (w - v)b.
TAP_SUMS, PIXEL_SUMS, PRODUCT_SUMS = (
    torch.kron(torch.tensor(rows), torch.tensor(rows)).float()
    for rows in ([[1, -1, 0], [0, 1, 0], [0, -1, 1]], [[1, 0], [1, 1], [0, 1]], [[0, 1, 1], [1, 1, 0]])
)


def by_one_product(maps: Tensor, weight: Tensor) -> Tensor:
    """On a map of 2 x 2 or less, every output sees every input."""
    count, _, height, width = maps.shape
    by_tap = _by_pixel(weight.to(maps.dtype)).unbind(1)
    places = list(itertools.product(range(height), range(width)))
    taps = [by_tap[3 * (y - row + 1) + x - column + 1] for row, column in places for y, x in places]
    matrix = torch.stack(taps, 1).view(len(weight) * len(places), -1)
    output = F.linear(_by_pixel(maps).flatten(1), matrix)
    return output.view(count, -1, height, width).contiguous(memory_format=torch.channels_last)


def by_karatsuba(maps: Tensor, weight: Tensor) -> Tensor:
    """A map of 2 x 2 in 9 multiplications for each pair of channels, not 16."""
    pixels, taps = (PIXEL_SUMS @ _by_pixel(maps)).unbind(1), (TAP_SUMS @ _by_pixel(weight)).unbind(1)
    products = torch.stack(list(map(F.linear, pixels, taps)), 1)
    return (PRODUCT_SUMS @ products).unflatten(1, (2, 2)).permute(0, 3, 1, 2)


def by_patches(maps: Tensor, weight: Tensor) -> Tensor:
    """With stride 2: each output's 3 x 3 patch is copied into a row."""
    padded = F.pad(maps, (1, 1, 1, 1))
    places = torch.arange(padded[0, 0].numel()).view(padded.shape[2:]).unfold(0, 3, 2).unfold(1, 3, 2)
    patches = _by_pixel(padded).index_select(1, places.flatten()).view(len(maps), *places.shape[:2], -1)
    return F.linear(patches, _by_pixel(weight).flatten(1)).permute(0, 3, 1, 2)


def _by_pixel(maps: Tensor) -> Tensor:
    """From `[N, C, H, W]` to `[N, H * W, C]`, with no copy if channels are last."""
    return maps.permute(0, 2, 3, 1).flatten(1, 2)
