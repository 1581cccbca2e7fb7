import argparse
import collections
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file
from toy import same, trained, weights

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.registry import BACKBONE_REGISTRY
from dassl_ssdg.modeling.backbones import DinoV2Small, ResNet18, SmallCNN

VIT = {"MODEL.BACKBONE": "test_vit", "MODEL.BACKBONE.PRETRAINED": False, "INPUT.SIZE": 32}


@pytest.mark.parametrize("name", ["test_resnet.r160_in1k", "vit_tiny_patch16_224.augreg_in21k_ft_in1k"])
def test_weights_in_the_hubs_cache_are_read_without_asking_it(name, tmp_path, monkeypatch):
    repository, commit, stored = (
        tmp_path / f"models--timm--{name}",
        "0" * 40,
        timm.create_model(name).state_dict(),
    )
    for folder in ("refs", f"snapshots/{commit}"):
        (repository / folder).mkdir(parents=True)
    (repository / "refs/main").write_text(commit)
    save_file(stored, repository / f"snapshots/{commit}/model.safetensors")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("timm.models._hub.hf_hub_download", lambda *_, **__: pytest.fail("asked the hub"))
    loaded = BACKBONE_REGISTRY.get(name).factory((224, 224)).model.state_dict()
    assert same(loaded, {key: stored[key] for key in loaded})


def test_a_torchvision_weights_file_gives_torchvisions_features(tmp_path):
    reference = torchvision.models.resnet18().eval()
    torch.save(reference.state_dict(), tmp_path / "weights.pth")
    reference.fc, images = torch.nn.Identity(), torch.randn(2, 3, 32, 32)
    backbone = ResNet18((32, 32), weights=str(tmp_path / "weights.pth")).eval()
    torch.testing.assert_close(backbone(images), reference(images))


def test_a_transformers_weights_file_serves_another_image_size(toy, tmp_path):
    saved = toy.loop("Supervised", VIT).network.backbone.model.state_dict()
    torch.save(saved, tmp_path / "weights.pth")
    larger = VIT | {"INPUT.SIZE": 48, "MODEL.BACKBONE.WEIGHTS": str(tmp_path / "weights.pth"), "SEED": 2}
    loaded = toy.loop("Supervised", larger).network.backbone.model.state_dict()
    assert [name for name in saved if not torch.equal(saved[name], loaded[name])] == ["pos_embed"]


def test_dinov2_weighs_its_class_token_and_its_patches_alike():
    backbone, images = DinoV2Small((28, 42), pretrained=False).eval(), torch.randn(2, 3, 28, 42)
    for tokens, features in zip(backbone.feature_map(images), backbone(images)):
        halves = [tokens[0], sum(tokens[1:]) / 6]
        torch.testing.assert_close(
            features, torch.cat([half / half.square().mean().sqrt() for half in halves])
        )


@pytest.mark.parametrize("state", [{"other.weight": torch.ones(1)}, {"conv1.weight": torch.ones(1)}, [1]])
def test_weights_that_do_not_fit_are_refused(state, tmp_path):
    torch.save(state, tmp_path / "weights.pth")
    with pytest.raises(InputError, match=r"weights\.pth"):
        ResNet18((32, 32), weights=str(tmp_path / "weights.pth"))


@pytest.mark.parametrize(
    ("name", "norm"), [("test_vit", "shared_bn"), ("test_efficientnet", "independent_bn")]
)
def test_timm_models_train_by_name_with_mixstyle(toy, name, norm):
    mixstyle = {"TRAINER.FEATURE_AUGMENTERS.mixstyle": {"PROBABILITY": 1, "STAGES": [1, 2]}}
    settings = VIT | {"MODEL.BACKBONE": name, "MODEL.NORM": norm}
    plain, mixed = (trained(toy.loop("FixMatch", settings | more), 1) for more in ({}, mixstyle))
    assert not torch.equal(plain["head.linear.weight"], mixed["head.linear.weight"])


def test_independent_bn_needs_batchnorm(toy):
    with pytest.raises(InputError, match="no BatchNorm"):
        toy.loop("MultiMatch", VIT)


def test_a_frozen_backbone_keeps_weights_and_statistics(toy):
    loop = toy.loop("FixMatch", {"MODEL.BACKBONE.FROZEN": True})
    before = {name: tensor.clone() for name, tensor in loop.network.state_dict().items()}
    moved = {name for name, tensor in trained(loop).items() if not torch.equal(tensor, before[name])}
    assert moved == {"head.linear.weight", "head.linear.bias"}


class Scheduler:
    """Loading one the ordinary way would run its code."""

    def __reduce__(self):
        return print, ("the checkpoint's code ran",)


def under(prefix, state):
    return {prefix + name: tensor for name, tensor in state.items()}


SAVED_BY = {
    "Dassl": lambda state: {
        "state_dict": under("backbone.", state) | {"classifier.weight": torch.ones(7, 32)},
        "optimizer": {"state": collections.defaultdict(dict, {0: {"momentum_buffer": torch.ones(1)}})},
        "scheduler": {"successor": Scheduler()},
        "val_result": np.float64(0.5),
    },
    "Lightning": lambda state: {
        "state_dict": under("model.encoder.", state),
        "hyper_parameters": {"at": Path()},
    },
    "timm": lambda state: {
        "state_dict": state,
        "state_dict_ema": {name: 0 * each for name, each in state.items()},
        "args": argparse.Namespace(rate=1),
    },
    "compiled in parallel": lambda state: under("module._orig_mod.", state),
    "a plain loop": lambda state: {"epoch": 3, "weights": state},
}


@pytest.mark.parametrize("saver", SAVED_BY)
def test_checkpoints_as_other_programs_save_them(tmp_path, capsys, saver):
    state = SmallCNN(4).model.state_dict()
    torch.save(SAVED_BY[saver](state), tmp_path / "model.pth.tar-40")
    assert same(SmallCNN(4, weights=str(tmp_path / "model.pth.tar-40")).model.state_dict(), state)
    assert capsys.readouterr().out == ""


def test_a_file_that_is_no_checkpoint_or_holds_two_backbones_is_called_that(tmp_path):
    path, state = tmp_path / "weights.pth", SmallCNN(4).model.state_dict()
    path.write_text("<html>Quota exceeded</html>")
    with pytest.raises(InputError, match="is not a checkpoint"):
        SmallCNN(4, weights=str(path))
    torch.save(under("student.", state) | under("teacher.", state), path)
    with pytest.raises(InputError, match="holds this backbone twice"):
        SmallCNN(4, weights=str(path))


def test_a_run_starts_from_an_earlier_one_with_a_new_head_for_new_classes(toy, clinics, tmp_path):
    toy.train(tmp_path / "run", "MultiMatch")
    saved, start = weights(tmp_path / "run"), {"MODEL.INIT_WEIGHTS": str(tmp_path / "run")}
    assert same(toy.loop("MultiMatch", start).network.state_dict(), saved)
    for settings in (start, {"MODEL.BACKBONE.WEIGHTS": str(tmp_path / "run/model.safetensors")}):
        network = clinics.loop("MultiMatch", settings | {"TEST.NO_TEST": True}).network
        for layer in network.backbone.model[0][1].tasks:
            assert torch.equal(layer.running_mean, saved["backbone.model.0.1.tasks.3.running_mean"])
        assert network.head.class_weights.shape == (2, 32)
    with pytest.raises(InputError, match="has another backbone"):
        toy.loop("FixMatch", start | {"MODEL.BACKBONE.WIDTH": 8})


def test_a_transformer_sees_the_edges_of_any_size():
    images = torch.randn(1, 3, 32, 32, requires_grad=True)
    DinoV2Small((32, 32), pretrained=False)(images)[0, 0].backward()
    assert images.grad[..., -1, -1].any()


def test_a_backbone_that_cannot_take_the_size_is_refused_before_training(toy, monkeypatch):
    monkeypatch.setattr(timm.models.ResNet, "forward_features", lambda _, images: images.view(3, 160, 160))
    with pytest.raises(InputError, match=r"made for INPUT.SIZE \[160, 160\]"):
        toy.loop("Supervised", VIT | {"MODEL.BACKBONE": "test_resnet"})


@pytest.mark.parametrize("name", ["resnet18", "resnet50", "dinov2_small"])
def test_the_full_size_backbones_take_a_step(toy, name):
    loop = toy.loop("Supervised", {"MODEL.BACKBONE": {"NAME": name, "PRETRAINED": False}})
    last = [*loop.network.backbone.parameters()][-1]
    before = last.clone()
    assert loop.step()["loss/supervised"].isfinite() and not torch.equal(last, before)


def test_hub_names_are_backbones_and_an_unknown_name_points_to_timm():
    assert BACKBONE_REGISTRY.get("hf-hub:timm/resnet18.a1_in1k").factory.model_name.startswith("hf-hub:")
    with pytest.raises(InputError, match="timm"):
        BACKBONE_REGISTRY.get("resnet19")
