import pytest
import torch
import torchvision
from toy import trained

from dassl_ssdg.errors import InputError
from dassl_ssdg.modeling.backbones import DinoV2Small, ResNet18

VIT = {"MODEL.BACKBONE": "test_vit", "MODEL.BACKBONE.PRETRAINED": False, "INPUT.SIZE": 32}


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
