import copy

import pytest
import torch
from toy import TRAINERS, keeping_some, needs_gpu, same, trained, weights

from dassl_ssdg import api
from dassl_ssdg.runtime.device import isolated

pytestmark = needs_gpu
GPU = {"USE_CUDA": True, "TRAIN.MAX_STEPS": 8}
RESNET = {"MODEL.BACKBONE": {"NAME": "resnet18", "PRETRAINED": False}, "INPUT.SIZE": 32, "OPTIM.LR": 0.001}


@pytest.fixture(autouse=True)
def repeatable_kernels():
    with isolated(torch.device("cuda")):
        yield


@pytest.mark.parametrize("trainer", TRAINERS)
def test_a_step_agrees_with_the_cpu_and_never_waits(toy, trainer):
    on_cpu, on_gpu = toy.loop(trainer, {"TRAIN.MAX_STEPS": 8}), toy.loop(trainer, GPU)
    torch.testing.assert_close(on_gpu.step(), on_cpu.step(), check_device=False, atol=0.05, rtol=0.05)
    trained(on_gpu, 3)
    torch.cuda.set_sync_debug_mode("error")
    try:
        on_gpu.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("trainer", TRAINERS)
def test_resuming_is_exact(toy, trainer):
    whole, resumed = (toy.loop(trainer, GPU | {"TRAIN.PRECISION": "bf16"}) for _ in range(2))
    trained(whole, 4)
    resumed.restore(copy.deepcopy(whole.state()))
    assert same(trained(whole, 4), trained(resumed, 4))


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("trainer", ["FixMatch", "MultiMatch", "MeanTeacher"])
def test_replayed_passes_change_no_weight(toy, trainer, precision):
    settings = GPU | RESNET | {"TRAIN.PRECISION": precision}
    replayed, plain = (toy.loop(trainer, settings | {"TRAIN.CUDA_GRAPHS": each}) for each in (True, False))
    assert same(trained(replayed, 6), trained(plain, 6))
    assert replayed.network.executor.graphs.recordings and plain.network.executor.graphs is None


@pytest.mark.parametrize("trainer", ["FixMatch", "MultiMatch"])
def test_compiled_passes_train_as_plain_ones_and_resume_exactly(toy, trainer):
    settings = GPU | RESNET | keeping_some(trainer) | {"INPUT.SIZE": 64}
    compiled, resumed, plain = (
        toy.loop(trainer, settings | {"TRAIN.COMPILE": each}) for each in ("always", "always", "never")
    )
    before = copy.deepcopy(plain.network.state_dict())
    moved, expected = (trained(loop, 1) for loop in (compiled, plain))
    for name, start in before.items():
        assert (moved[name] - expected[name]).float().norm() <= 0.03 * (expected[name] - start).float().norm()
    trained(compiled, 3)
    resumed.restore(copy.deepcopy(compiled.state()))
    assert same(trained(compiled, 4), trained(resumed, 4))
    assert compiled.network.norm.memberships and compiled.network.executor.graphs.recordings


def test_two_passes_of_one_kind_before_a_backward_pass_keep_their_own_activations(toy):
    gradients = []
    for graphs in (True, False):
        network = toy.loop("FixMatch", GPU | {"TRAIN.CUDA_GRAPHS": graphs}).network.train()
        batches = torch.rand(6, 8, 3, 16, 16, generator=torch.Generator().manual_seed(0)).cuda()
        for one, other in batches.split(2):
            (network(one).square().sum() + network(other).square().sum()).backward()
        gradients.append({name: each.grad for name, each in network.named_parameters()})
    torch.testing.assert_close(*gradients)


def test_a_run_from_the_gpu_predicts_what_it_scored(toy, tmp_path):
    result = toy.train(tmp_path, "MultiMatch", GPU | {"TEST.SHIFTS": ["style", "corruption", "background"]})
    assert result["device"] == "cuda" and weights(tmp_path)
    table = api.load_run(tmp_path).predict(toy.images / "sketch")
    hits = [path.split("/")[-2] == guess for path, guess in zip(table.path, table.prediction)]
    assert 100 * sum(hits) / len(hits) == pytest.approx(result["test"]["accuracy"])
