"""BatchNorm of a batch's groups in turn, each written straight into its slice of one output.

Joining the groups' results afterwards would cost a CPU one more trip through memory, forward and backward.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from dassl_ssdg.modeling.joint_batch_norm import is_plain


def can_slice(batch: Tensor, layers: Sequence[nn.Module], groups: Sequence[Any]) -> bool:
    """The layers are not called, so they must do nothing but train."""
    return (
        batch.is_cpu
        and not torch.compiler.is_compiling()
        # With `out`, torch's kernel is wrong for a batch that has gaps in memory.
        and (batch.is_contiguous() or batch.is_contiguous(memory_format=torch.channels_last))
        and all(group.size > 1 for group in groups)  # or the layers may have to refuse it
        and all(is_plain(each) and each.training and not _has_hooks(each) for each in layers)
    )


def sliced_batch_norm(batch: Tensor, layers: Sequence[Any], groups: Sequence[Any]) -> Tensor:
    """`layers` are those of the tasks."""
    own = [layers[group.task] for group in groups]
    output: Tensor = _SlicedBatchNorm.apply(
        batch, own, groups, *(each.weight for each in own), *(each.bias for each in own)
    )
    return output


def _has_hooks(layer: nn.Module) -> bool:
    return bool(layer._forward_pre_hooks or layer._forward_hooks or layer._backward_hooks)


class _SlicedBatchNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, batch: Tensor, layers: Sequence[Any], groups: Sequence[Any], *parameters: Tensor
    ) -> Tensor:
        output, ctx.slices, start = torch.empty_like(batch), [], 0
        for layer, group in zip(layers, groups):
            rows, start = slice(start, start + group.size), start + group.size
            running = (layer.running_mean, layer.running_var) if group.tracked else (None, None)
            mean, invstd = torch.empty_like(layer.weight), torch.empty_like(layer.weight)
            arguments: Any = (layer.weight, layer.bias, *running, True, layer.momentum, layer.eps)
            torch.native_batch_norm(batch[rows], *arguments, out=(output[rows], mean, invstd))
            layer.num_batches_tracked.add_(int(group.tracked))
            ctx.slices.append((rows, mean, invstd, layer.eps))
        ctx.save_for_backward(batch, *parameters[: len(layers)])
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        batch, *weights = ctx.saved_tensors
        of_batch, of_weights, of_biases = torch.empty_like(batch), [], []
        for weight, (rows, mean, invstd, eps) in zip(weights, ctx.slices):
            # This kernel cannot write into a slice, but its result is still in the cache when it is copied.
            of_batch[rows], of_weight, of_bias = torch.ops.aten.native_batch_norm_backward(
                gradient[rows], batch[rows], weight, None, None, mean, invstd, True, eps, [True] * 3
            )
            of_weights.append(of_weight)
            of_biases.append(of_bias)
        return of_batch, None, None, *of_weights, *of_biases
