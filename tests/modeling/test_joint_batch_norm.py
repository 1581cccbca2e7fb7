import copy
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from torch import nn
from toy import trained

from dassl_ssdg.modeling.joint_batch_norm import Membership, is_plain, joint_batch_norm
from dassl_ssdg.modeling.norms import Group, GroupedLayer, Norm
from dassl_ssdg.runtime import compiling


def random_layer(task_count):
    layers = [nn.BatchNorm2d(5, momentum=0.3) for _ in range(task_count)]
    for layer in layers:
        for tensor in (layer.weight, layer.bias, layer.running_mean, layer.running_var):
            nn.init.uniform_(tensor, 0.5, 2)
    return GroupedLayer(layers, Norm())


def outcome(layer, compute, batch):
    batch = batch.clone().requires_grad_()
    output = compute(batch)
    wanted = [batch, *layer.parameters()]
    gradients = torch.autograd.grad(output.sin().sum(), wanted, materialize_grads=True)
    return output, gradients, layer.state_dict()


@pytest.mark.parametrize("seed", range(20))
def test_all_groups_at_once_give_what_each_in_turn_does(seed):
    draw = random.Random(seed)
    task_count = draw.randint(1, 4)
    groups = [
        Group(draw.randint(1, 4), draw.randrange(-1, task_count), draw.random() < 0.7)
        for _ in range(draw.randint(1, 6))
    ]
    batch = torch.randn(sum(group.size for group in groups), 5, 3, 4) + 1
    in_turn = random_layer(task_count)
    at_once, membership = copy.deepcopy(in_turn), Membership.of(groups, task_count, batch.device)
    with in_turn.norm.grouped(groups):
        expected = outcome(in_turn, in_turn, batch)
    found = outcome(at_once, lambda images: joint_batch_norm(images, at_once.tasks, membership), batch)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_a_channel_far_from_zero_keeps_its_variance():
    layer, batch = nn.BatchNorm2d(5), torch.randn(8, 5, 3, 4) + 3000
    layer.running_mean.fill_(3000)
    output = joint_batch_norm(batch, [layer], Membership.of([Group(8)], 1, batch.device))
    torch.testing.assert_close(output.std((0, 2, 3), correction=0), torch.ones(5), atol=1e-3, rtol=0)


def test_a_layer_that_does_more_or_less_is_not_plain():
    from timm.layers import BatchNormAct2d

    others = [{"momentum": None}, {"affine": False}, {"track_running_stats": False}]
    assert is_plain(nn.BatchNorm2d(2))
    assert not any(map(is_plain, [BatchNormAct2d(2), *(nn.BatchNorm2d(2, **each) for each in others)]))


def test_runs_whose_groups_vary_share_one_traced_pass_and_train_the_same(toy, monkeypatch):
    graphs, groupings = [], set()

    def counting(graph, inputs):
        graphs.append(graph)
        return graph.forward

    traced = torch.compile(compiling._feature_map, dynamic=False, fullgraph=True, backend=counting)
    monkeypatch.setattr(compiling, "_compiled", lambda: traced)
    for shares in ([3, 3, 3], [2, 3, 4]):
        loop, plain = (toy.loop("MultiMatch", {"TRAINER.STYLE_ENGINE": "none"}) for _ in range(2))
        loop.data.samplers[0].shares = plain.data.samplers[0].shares = shares
        network, loop.compiles = loop.network, True
        replays_nothing = SimpleNamespace(
            feature_map=lambda images, groups, backbone=network.backbone: compiling.feature_map(
                backbone, images
            )
        )
        network.executor = replace(network.executor, graphs=replays_nothing)
        torch.testing.assert_close(trained(loop, 3), trained(plain, 3), atol=1e-4, rtol=1e-3)
        groupings |= network.norm.memberships.keys()
    assert len(groupings) == 3
    assert len(graphs) == 2  # one without gradients, and one with
