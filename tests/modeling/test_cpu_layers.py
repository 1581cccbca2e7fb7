import copy

import pytest
import torch

from dassl_ssdg.modeling.cpu_layers import PointwiseLinear, TinyMapConv, use_cpu_layers

CONVOLUTION, LINEAR = torch.nn.Conv2d(5, 7, 3, padding=1, bias=False), torch.nn.Linear(5, 7)


@pytest.mark.parametrize(
    ("kind", "plain", "shape"),
    [(TinyMapConv, CONVOLUTION, (3, 5, *size)) for size in [(1, 1), (1, 2), (2, 1), (2, 2), (3, 2)]]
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
