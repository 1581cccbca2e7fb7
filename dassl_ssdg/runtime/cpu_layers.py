"""Layers that compute what torch's do, through kernels that a CPU runs faster."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dassl_ssdg.core.user_code import is_library_code
from dassl_ssdg.runtime import small_maps, winograd


class Conv3x3(nn.Conv2d):
    """A padded 3 x 3 convolution, of stride 1 or 2, in fewer or faster multiplications."""

    def forward(self, input: Tensor) -> Tensor:
        method = self._method(input) if _runs_on_cpu(input) and len(input) else None
        if method is None:
            return super().forward(input)
        output = method(input, self.weight)
        # It has a bias once BatchNorm is folded into it.
        return output if self.bias is None else output.add_(self.bias[:, None, None])

    def _method(self, input: Tensor) -> Callable[[Tensor, Tensor], Tensor] | None:
        """Lower precisions cannot bear the rounding of a method that saves multiplications."""
        sides, in_float32 = input.shape[2:], _in_float32(input)
        is_wide = in_float32 and min(self.in_channels, self.out_channels) >= winograd.min_channels()
        if self.stride == (2, 2):
            limit = small_maps.MAX_PATCHED_SIDE if in_float32 else small_maps.MAX_PATCHED_SIDE // 2
            return small_maps.by_patches if (is_wide or not in_float32) and max(sides) <= limit else None
        if sides == (2, 2) and in_float32:
            return small_maps.by_karatsuba
        if max(sides) <= 2:
            return small_maps.by_one_product
        return winograd.Convolution.apply if is_wide else None


class RectifiedPool(nn.MaxPool2d):
    """ReLU and then max pooling. The other order gives the same, and rectifies a quarter of the values."""

    def forward(self, input: Tensor) -> Tensor:
        if not _runs_on_cpu(input):
            return super().forward(input.relu_())
        if not (input.requires_grad and torch.is_grad_enabled()):
            return super().forward(input).relu_()
        window = (self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode)
        pooled: Tensor = _MaxPool.apply(input, window)
        return pooled.relu_()


class _MaxPool(torch.autograd.Function):
    """Keeps only where the maxima lay. Torch's own keeps its input too, a seventh of a ResNet-18's memory."""

    @staticmethod
    def forward(ctx: Any, input: Tensor, window: tuple[Any, ...]) -> Tensor:
        output: Tensor
        output, indices = torch.ops.aten.max_pool2d_with_indices(input, *window)
        ctx.save_for_backward(indices)
        ctx.input, ctx.window = input.to("meta"), window
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        unread, indices = torch.empty_like(ctx.input, device="cpu"), ctx.saved_tensors[0]
        return torch.ops.aten.max_pool2d_with_indices_backward(gradient, unread, *ctx.window, indices), None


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
    """A traced graph gets the plain layers, since what runs it has kernels of its own."""
    return input.is_cpu and not torch.compiler.is_compiling()


def _in_float32(input: Tensor) -> bool:
    return input.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")


def _has_resnet_stem(model: nn.Module) -> bool:
    if (type(model).__module__, type(model).__name__) != ("timm.models.resnet", "ResNet"):
        return False
    return (type(model.act1), type(model.maxpool)) == (nn.ReLU, nn.MaxPool2d)


def use_cpu_layers(backbone: nn.Module) -> None:
    """They have the same weights under the same names, so saved models do not differ."""
    for layer in backbone.modules():
        # A plug-in's own code may read the ReLU's output.
        if _has_resnet_stem(layer) and is_library_code(type(backbone)):
            layer.act1, layer.maxpool.__class__ = nn.Identity(), RectifiedPool
        elif type(layer) is nn.Linear and torch.backends.mkldnn.is_available():
            layer.__class__ = PointwiseLinear
        elif type(layer) is nn.Conv2d and (layer.kernel_size, layer.padding) == ((1, 1), (0, 0)):
            if layer.stride != (1, 1):
                layer.__class__ = StridedPointwiseConv
        elif type(layer) is nn.Conv2d and layer.bias is None and layer.padding_mode == "zeros":
            shape = (layer.kernel_size, layer.padding, layer.dilation, layer.groups)
            if shape == ((3, 3), (1, 1), (1, 1), 1) and layer.stride in ((1, 1), (2, 2)):
                layer.__class__ = Conv3x3
