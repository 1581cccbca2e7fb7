import copy

import pytest
import torch

from dassl_ssdg.modeling.tiny_maps import TinyMapConv, use_tiny_map_convolutions


@pytest.mark.parametrize("size", [(1, 1), (1, 2), (2, 1), (2, 2), (3, 2)])
def test_outputs_and_gradients_equal_the_convolutions(size):
    plain = torch.nn.Conv2d(5, 7, 3, padding=1, bias=False)
    fast, images = copy.deepcopy(plain), torch.randn(3, 5, *size, requires_grad=True)
    use_tiny_map_convolutions(fast)
    assert type(fast) is TinyMapConv
    torch.testing.assert_close(fast(images), plain(images))
    gradients = [
        torch.autograd.grad(layer(images).square().sum(), (images, layer.weight)) for layer in (fast, plain)
    ]
    torch.testing.assert_close(*gradients)
