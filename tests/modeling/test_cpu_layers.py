import copy

import pytest
import torch

from dassl_ssdg.modeling.backbones import ResNet18
from dassl_ssdg.runtime import winograd
from dassl_ssdg.runtime.cpu_layers import (
    Conv3x3,
    PointwiseLinear,
    RectifiedPool,
    StridedPointwiseConv,
    use_cpu_layers,
)

CONVOLUTION, LINEAR = torch.nn.Conv2d(5, 7, 3, padding=1, bias=False), torch.nn.Linear(5, 7)
STRIDED = torch.nn.Conv2d(5, 7, 3, 2, padding=1, bias=False)


@pytest.mark.parametrize(
    ("kind", "plain", "shape"),
    [(Conv3x3, CONVOLUTION, (3, 5, *size)) for size in [(1, 1), (1, 2), (2, 1), (2, 2), (3, 2)]]
    + [(Conv3x3, STRIDED, (3, 5, *size)) for size in [(1, 1), (2, 2), (4, 4), (7, 8), (3, 6), (9, 4)]]
    + [(StridedPointwiseConv, torch.nn.Conv2d(5, 7, 1, 2), (3, 5, 7, 8))]
    + [(PointwiseLinear, LINEAR, shape) for shape in [(3, 5), (1, 1, 5), (3, 4000, 5), (2, 3, 4, 5)]],
)
def test_outputs_and_gradients_equal_torchs(kind, plain, shape, monkeypatch):
    if plain is STRIDED:  # only wide layers go by patches
        monkeypatch.setattr(winograd, "min_channels", lambda: 1)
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


@pytest.mark.parametrize(("plain", "side"), [(CONVOLUTION, 2), (STRIDED, 4)])
def test_lower_precisions_take_a_small_map_as_one_product(plain, side):
    fast, inputs = copy.deepcopy(plain), torch.randn(3, 5, side, side)
    use_cpu_layers(fast)
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(fast(inputs), plain(inputs))


def test_a_resnet_that_pools_before_it_rectifies_has_the_same_gradients():
    plain, images = ResNet18((32, 32), pretrained=False).eval(), torch.randn(2, 3, 32, 32)
    use_cpu_layers(fast := copy.deepcopy(plain))
    assert type(fast.model.maxpool) is RectifiedPool
    gradients = [torch.autograd.grad(each(images).sum(), each.model.conv1.weight) for each in (fast, plain)]
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_the_rectified_pool_has_two_derivatives_without_keeping_its_input(layout):
    pool, saved = RectifiedPool(3, 2, 1), []
    maps = torch.randn(2, 3, 7, 6).double().contiguous(memory_format=layout).requires_grad_()
    assert torch.autograd.gradcheck(pool, maps) and torch.autograd.gradgradcheck(pool, maps)
    with torch.autograd.graph.saved_tensors_hooks(lambda each: saved.append(each.shape), lambda _: None):
        pooled = pool(maps)
    assert set(saved) == {pooled.shape}


def test_a_plug_in_keeps_its_resnets_stem():
    backbone = type("Own", (ResNet18,), {"__module__": __name__})((32, 32), pretrained=False)
    use_cpu_layers(backbone)
    assert type(backbone.model.act1) is torch.nn.ReLU
