import copy

import pytest
import torch

from dassl_ssdg.runtime import winograd
from dassl_ssdg.runtime.cpu_layers import Conv3x3, PointwiseLinear, StridedPointwiseConv, use_cpu_layers

CONVOLUTION, LINEAR = torch.nn.Conv2d(5, 7, 3, padding=1, bias=False), torch.nn.Linear(5, 7)


@pytest.mark.parametrize(
    ("kind", "plain", "shape"),
    [(Conv3x3, CONVOLUTION, (3, 5, *size)) for size in [(1, 1), (1, 2), (2, 1), (2, 2), (3, 2)]]
    + [(StridedPointwiseConv, torch.nn.Conv2d(5, 7, 1, 2), (3, 5, 7, 8))]
    + [(PointwiseLinear, LINEAR, shape) for shape in [(3, 5), (1, 1, 5), (3, 4000, 5), (2, 3, 4, 5)]],
)
def test_outputs_and_gradients_equal_torchs(kind, plain, shape):
    fast, inputs = copy.deepcopy(plain), torch.randn(shape, requires_grad=True)
    use_cpu_layers(fast)
    assert type(fast) is kind
    torch.testing.assert_close(fast(inputs), plain(inputs))
    gradients = [
        torch.autograd.grad(layer(inputs).square().mean(), (inputs, layer.weight)) for layer in (fast, plain)
    ]
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("shape", [(1, 3, 4, 4), (5, 2, 7, 9), (70, 4, 8, 5), (2, 3, 1, 13)])
def test_winograds_convolution_has_torchs_first_and_second_derivatives(shape):
    inputs = torch.randn(shape, requires_grad=True), torch.randn(6, shape[1], 3, 3, requires_grad=True)

    def derivatives(output):
        loss = output.square().mean()
        first = torch.autograd.grad(loss, inputs, retain_graph=True)
        again = torch.autograd.grad(loss, inputs, create_graph=True)
        return output, first, torch.autograd.grad(sum(each.square().sum() for each in again), inputs)

    fast, plain = winograd.Convolution.apply(*inputs), torch.nn.functional.conv2d(*inputs, padding=1)
    torch.testing.assert_close(derivatives(fast), derivatives(plain), rtol=1e-4, atol=2e-4)
