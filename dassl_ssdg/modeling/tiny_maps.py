"""Convolutions on maps of at most 2 x 2, which a ResNet's last stage meets at 64 px and below.

There most of a 3 x 3 kernel lies on padding, and a CPU's convolution runs far below its matrix speed.
"""

import itertools

import torch
import torch.nn.functional as F
from torch import Tensor, nn

MAX_SIDE = 2


class TinyMapConv(nn.Conv2d):
    """On a tiny map every output sees every input, so the layer is one matrix product."""

    def forward(self, input: Tensor) -> Tensor:
        count, _, height, width = input.shape
        if max(height, width) > MAX_SIDE or not input.is_cpu:
            return super().forward(input)
        weight = self.weight.to(input.dtype).permute(0, 2, 3, 1).flatten(1, 2).unbind(1)
        places = list(itertools.product(range(height), range(width)))
        taps = [weight[3 * (y - row + 1) + x - column + 1] for row, column in places for y, x in places]
        matrix = torch.stack(taps, 1).view(self.out_channels * len(places), -1)
        output = F.linear(input.permute(0, 2, 3, 1).flatten(1), matrix)
        return output.view(count, -1, height, width).contiguous(memory_format=torch.channels_last)


def use_tiny_map_convolutions(backbone: nn.Module) -> None:
    for layer in backbone.modules():
        if type(layer) is nn.Conv2d and layer.bias is None and layer.padding_mode == "zeros":
            shape = (layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.groups)
            if shape == ((3, 3), (1, 1), (1, 1), (1, 1), 1):
                layer.__class__ = TinyMapConv  # the same weights and names, so saved models do not differ
