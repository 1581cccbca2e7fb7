import copy
import random

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from dassl_ssdg.modeling.norms import Group, GroupedLayer, Norm


def random_case(seed, dtype=torch.float32):
    draw = random.Random(seed)
    layers = [nn.BatchNorm2d(5, momentum=0.3) for _ in range(draw.randint(1, 4))]
    for tensor in nn.ModuleList(layers).parameters():
        nn.init.uniform_(tensor, 0.5, 2)
    layer = GroupedLayer(layers, Norm())
    layer.norm.groups = [
        Group(draw.randint(2, 4), draw.randrange(-1, len(layers)), draw.random() < 0.7)
        for _ in range(draw.randint(2, 6))
    ]
    count, height, width = sum(group.size for group in layer.norm.groups), *draw.choices([1, 2, 3], k=2)
    batch = (torch.randn(count, 5, height, 2 * width) + 1).to(dtype)
    batch = batch.contiguous(memory_format=draw.choice([torch.contiguous_format, torch.channels_last]))
    return layer, batch[..., ::2] if draw.random() < 0.3 else batch


def split_and_joined(layer, batch):
    groups, outputs = layer.norm.groups, []
    for images, group in zip(batch.split([group.size for group in groups]), groups):
        own = layer.tasks[group.task]
        untracked = (images, None, None, own.weight, own.bias, True)
        outputs.append(own(images) if group.tracked else F.batch_norm(*untracked))
    return torch.cat(outputs)


def outcome(compute, layer, batch, order):
    layer, batch = copy.deepcopy(layer), batch.detach().requires_grad_()
    output, wanted = compute(layer, batch), [batch, *layer.parameters()]
    gradients = [output]
    for _ in range(order):
        loss = sum(each.sin().sum() for each in gradients)
        gradients = torch.autograd.grad(loss, wanted, create_graph=True, materialize_grads=True)
    return output, gradients, layer.state_dict()


@pytest.mark.parametrize(("dtype", "order"), [(torch.float32, 1), (torch.bfloat16, 1), (torch.float64, 2)])
def test_slices_give_what_splitting_and_joining_does(dtype, order):
    for seed in range(30):
        layer, batch = random_case(seed, dtype)
        layer = layer.double() if dtype == torch.float64 else layer
        found = outcome(GroupedLayer.forward, layer, batch, order)
        has_gaps = batch.untyped_storage().nbytes() > batch.nbytes
        assert ("Sliced" in found[0].grad_fn.name()) != has_gaps
        torch.testing.assert_close(found, outcome(split_and_joined, layer, batch, order))


def test_a_layer_that_a_plug_in_has_frozen_keeps_its_statistics():
    layer, batch = random_case(0)
    layer.tasks.eval()
    scales = torch.cat([layer.tasks[group.task].weight.expand(group.size, 5) for group in layer.norm.groups])
    shifts = layer(torch.zeros_like(batch))
    torch.testing.assert_close(layer(batch), batch * scales[..., None, None] + shifts, atol=1e-4, rtol=0)


def test_a_hook_on_a_layer_sees_each_of_its_groups():
    (layer, batch), seen = random_case(0), []
    for own in layer.tasks:
        own.register_forward_hook(lambda _, images, output: seen.append(len(output)))
    layer(batch)
    assert seen == [group.size for group in layer.norm.groups]


def test_a_group_of_one_value_is_refused():
    layer = GroupedLayer([nn.BatchNorm2d(5)], Norm())
    with layer.norm.grouped([Group(2), Group(1)]), pytest.raises(ValueError, match="more than 1 value"):
        layer(torch.randn(3, 5, 1, 1))
