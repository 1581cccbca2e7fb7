import copy
import itertools

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from toy import TRAINERS, keeping_some, same, trained, weights

from dassl_ssdg.modeling.modulated_head import ModulatedHead
from dassl_ssdg.trainers.perturber import Normalised

PLAIN_SGD = {"OPTIM.MOMENTUM": 0, "OPTIM.WEIGHT_DECAY": 0, "OPTIM.LOSS_SCALE": 1}


def descend(module, loss, rate=0.02):
    gradients = torch.autograd.grad(loss, list(module.parameters()))
    with torch.no_grad():
        for parameter, gradient in zip(module.parameters(), gradients):
            parameter -= rate * gradient


def start(toy, trainer, settings):
    loop = toy.loop(trainer, PLAIN_SGD | settings)
    loop.seed(0)
    batch = loop.data.batch(0)
    return loop, copy.deepcopy(loop.trainer.train()), loop.trainer.views(batch.labeled, "weak").pixels, batch


def assert_same_parameters(one, other):
    torch.testing.assert_close(
        dict(one.named_parameters()), dict(other.named_parameters()), atol=1e-5, rtol=1e-3
    )


def test_crossgrad_against_the_papers_steps(toy):
    loop, slow, images, batch = start(toy, "CrossGrad", {"TRAINER.STEP": 20})
    tasks = [(slow.network, batch.labels), (slow.domain_network, batch.labeled.domains)]
    mean, std, moved = slow.network.mean, slow.network.std, []
    for network, truth in tasks:
        normalised = ((images - mean) / std).requires_grad_()
        (gradient,) = torch.autograd.grad(
            F.cross_entropy(network(normalised * std + mean), truth), normalised
        )
        moved.append((normalised.detach() + 20 * gradient.clamp(-0.1, 0.1)) * std + mean)
    for (network, truth), others in zip(tasks, reversed(moved)):
        descend(
            network, (F.cross_entropy(network(images), truth) + F.cross_entropy(network(others), truth)) / 2
        )
    loop.step()
    assert_same_parameters(loop.trainer, slow)


@pytest.mark.parametrize("warm_up", [0, 0.5])
def test_ddaig_against_the_papers_steps(toy, warm_up):
    loop, slow, images, batch = start(
        toy, "DDAIG", {"TRAINER": {"WARM_UP": warm_up, "WIDTH": 4, "GENERATOR_LR": 0.1}}
    )
    labels, domains = batch.labels, batch.labeled.domains
    moved = images + 0.3 * slow.perturber(images)
    descend(
        slow.perturber,
        F.cross_entropy(slow.network(moved), labels) - F.cross_entropy(slow.domain_network(moved), domains),
        0.1,
    )
    seen = [images] if warm_up else [images, (images + 0.3 * slow.perturber(images)).detach()]
    descend(slow.network, sum(F.cross_entropy(slow.network(each), labels) for each in seen) / len(seen))
    descend(slow.domain_network, F.cross_entropy(slow.domain_network(images), domains))
    loop.step()
    assert_same_parameters(loop.trainer, slow)


@pytest.mark.parametrize("purpose", ["train", "pseudo_label", "test"])
def test_dgwm_masks_each_weight_by_its_class_and_its_feature(purpose):
    head, features = ModulatedHead(16, 3), torch.randn(4, 16)
    head.random.manual_seed(2)
    noise = torch.randn(2, generator=torch.Generator().manual_seed(2)) * (purpose == "train")
    domain = head.decode(torch.cat([head.encode(sum(features) / 4), noise]))
    for label, logits in enumerate(head.classify(features, -1, purpose).T):
        mask = 1 if purpose == "test" else (head.by_class(domain)[label] * head.by_feature(domain)).sigmoid()
        torch.testing.assert_close(logits, (features * head.linear.weight[label] * mask).sum(1))


def test_uplm_tests_the_mean_of_the_best_the_last_and_the_moving_average(toy, tmp_path):
    result = toy.train(tmp_path, "UPLM", {"TRAIN.MAX_STEPS": 10, "TRAIN.CHECKPOINT_FREQ": 1})
    average = torch.load(tmp_path / "checkpoint.pt")["selection"]["average"]
    best, last = (
        load_file(tmp_path / f"model-epoch-{epoch}.safetensors")
        for epoch in (result["selection"]["epoch"], 2)
    )
    name = "head.linear.weight"
    torch.testing.assert_close(
        weights(tmp_path)[name], (best[name] + last[name] + average[f"network.{name}"]) / 3
    )
    assert result["selection"]["rule"] == "best_last_ema"


def test_every_trainer_gives_a_model_of_its_own(toy):
    models = {
        name: trained(toy.loop(name, keeping_some(name) | {"TRAIN.MAX_STEPS": 4}), 4) for name in TRAINERS
    }
    alike = [{*pair} for pair in itertools.combinations(models, 2) if same(*map(models.get, pair))]
    assert alike == []


def test_the_generators_layer_is_a_reflected_convolution_and_an_instance_norm():
    layer, images = Normalised(3, 4, 3), torch.randn(2, 3, 6, 5)
    expected = F.instance_norm(F.conv2d(F.pad(images, [1] * 4, "reflect"), layer.weight))
    torch.testing.assert_close(layer(images.movedim(1, 3)), expected.movedim(1, 3))
