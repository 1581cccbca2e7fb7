"""Layers that compute what torch's do, through kernels that a CPU runs faster."""

import itertools

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dassl_ssdg.runtime import winograd

MAX_SIDE = 2


class Conv3x3(nn.Conv2d):
    """A padded 3 x 3 convolution in fewer multiplications."""

    def forward(self, input: Tensor) -> Tensor:
        if not _runs_on_cpu(input) or not len(input):
            return super().forward(input)
        if max(input.shape[2:]) <= MAX_SIDE:
            return self._with_bias(self._as_matrix_product(input))
        is_wide = min(self.in_channels, self.out_channels) >= winograd.min_trained_channels()
        if is_wide and _in_float32(input):  # lower precisions cannot bear Winograd's rounding
            return self._with_bias(winograd.Convolution.apply(input, self.weight))
        return super().forward(input)

    def _with_bias(self, output: Tensor) -> Tensor:
        """It has one once BatchNorm is folded into it."""
        return output if self.bias is None else output.add_(self.bias[:, None, None])

    def _as_matrix_product(self, input: Tensor) -> Tensor:
        """On a map of 2 x 2, as in a ResNet's last stage at 64 px, every output sees every input."""
        count, _, height, width = input.shape
        weight = self.weight.to(input.dtype).permute(0, 2, 3, 1).flatten(1, 2).unbind(1)
        places = list(itertools.product(range(height), range(width)))
        taps = [weight[3 * (y - row + 1) + x - column + 1] for row, column in places for y, x in places]
        matrix = torch.stack(taps, 1).view(self.out_channels * len(places), -1)
        output = F.linear(input.permute(0, 2, 3, 1).flatten(1), matrix)
        return output.view(count, -1, height, width).contiguous(memory_format=torch.channels_last)


class StridedPointwiseConv(nn.Conv2d):
    """Drops the pixels that it skips first: oneDNN's backward pass of this layer can corrupt memory."""

    def forward(self, input: Tensor) -> Tensor:
        if not _runs_on_cpu(input):
            return super().forward(input)
        kept = input[:, :, :: self.stride[0], :: self.stride[1]].contiguous(memory_format=torch.channels_last)
        return F.conv2d(kept, self.weight, self.bias, groups=self.groups)


class PointwiseLinear(nn.Linear):
    """In float32 torch gives `linear` to MKL and convolutions to oneDNN, which on AMD is twice as fast."""

    def forward(self, input: Tensor) -> Tensor:
        if not (_runs_on_cpu(input) and _in_float32(input) and input.ndim > 2):
            return super().forward(input)
        column = input.reshape(1, -1, 1, self.in_features).permute(0, 3, 1, 2)
        # A kernel of one pixel has nothing to dilate, but without it a single thread would go back to MKL.
        output = F.conv2d(column, self.weight[:, :, None, None], self.bias, dilation=2)
        return output.permute(0, 2, 3, 1).reshape(*input.shape[:-1], -1)


def _runs_on_cpu(input: Tensor) -> bool:
    """An exported graph gets the plain layers, since its runtime has kernels of its own."""
    return input.is_cpu and not torch.compiler.is_exporting()


def _in_float32(input: Tensor) -> bool:
    return input.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")


def use_cpu_layers(backbone: nn.Module) -> None:
    """They have the same weights under the same names, so saved models do not differ."""
    for layer in backbone.modules():
        if type(layer) is nn.Linear and torch.backends.mkldnn.is_available():
            layer.__class__ = PointwiseLinear
        elif type(layer) is nn.Conv2d and (layer.kernel_size, layer.padding) == ((1, 1), (0, 0)):
            if layer.stride != (1, 1):
                layer.__class__ = StridedPointwiseConv
        elif type(layer) is nn.Conv2d and layer.bias is None and layer.padding_mode == "zeros":
            shape = (layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.groups)
            if shape == ((3, 3), (1, 1), (1, 1), (1, 1), 1):
                layer.__class__ = Conv3x3
