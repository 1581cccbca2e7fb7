"""Layers that compute what torch's do, through kernels that a CPU runs faster."""

import itertools

import torch
import torch.nn.functional as F
from torch import Tensor, nn

MAX_SIDE = 2


class TinyMapConv(nn.Conv2d):
    """A map of at most 2 x 2, as in a ResNet's last stage at 64 px, leaves most of a kernel on padding.

    There every output sees every input, so the layer is one matrix product.
    """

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


class PointwiseLinear(nn.Linear):
    """In float32 torch gives `linear` to MKL and convolutions to oneDNN, which on AMD is twice as fast."""

    def forward(self, input: Tensor) -> Tensor:
        in_float32 = input.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        if not (input.is_cpu and in_float32 and input.ndim > 2) or torch.compiler.is_exporting():
            return super().forward(input)
        column = input.reshape(1, -1, 1, self.in_features).permute(0, 3, 1, 2)
        # A kernel of one pixel has nothing to dilate, but without it a single thread would go back to MKL.
        output = F.conv2d(column, self.weight[:, :, None, None], self.bias, dilation=2)
        return output.permute(0, 2, 3, 1).reshape(*input.shape[:-1], -1)


def use_cpu_layers(backbone: nn.Module) -> None:
    """They have the same weights under the same names, so saved models do not differ."""
    for layer in backbone.modules():
        if type(layer) is nn.Linear and torch.backends.mkldnn.is_available():
            layer.__class__ = PointwiseLinear
        elif type(layer) is nn.Conv2d and layer.bias is None and layer.padding_mode == "zeros":
            shape = (layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.groups)
            if shape == ((3, 3), (1, 1), (1, 1), (1, 1), 1):
                layer.__class__ = TinyMapConv
