import gc
import sys
from functools import cache

import pytest
import torch
from toy import Clinics, Toy

from dassl_ssdg.augmenters.style import vgg, vgg_weights
from dassl_ssdg.core import registry
from dassl_ssdg.core.seeding import derive_seed
from dassl_ssdg.data.cache import CACHE_VARIABLE
from dassl_ssdg.modeling import image_text
from dassl_ssdg.modeling.backbones import DinoV2Small, ResNet18, ResNet50


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(CACHE_VARIABLE, str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        # The networks are tiny, so threads only get in each other's way; child processes must agree.
        patch.setenv("OMP_NUM_THREADS", "1")
        torch.set_num_threads(1)
        gc.freeze()  # so that no collection walks the libraries and the collected tests
        yield


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """Shared by all tests, so never change it."""
    return Toy(tmp_path_factory.mktemp("toy"))


@pytest.fixture
def own_toy(tmp_path):
    return Toy(tmp_path / "data")


@pytest.fixture
def clinics(tmp_path):
    return Clinics(tmp_path / "data")


@pytest.fixture
def forgetting_plugins(monkeypatch):
    for each in vars(registry).values():
        if isinstance(each, registry.Registry):
            monkeypatch.setattr(each, "_entries", dict(each._entries))
    yield
    for name in [name for name in sys.modules if name.startswith("dassl_ssdg_plugin_")]:
        del sys.modules[name]


@pytest.fixture
def random_vgg(monkeypatch):
    monkeypatch.setattr(vgg, "read_convolutions", lambda path: random_convolutions(path.name))


@cache
def random_convolutions(name):
    return {
        index: (torch.randn(outputs, inputs, side, side) / (inputs * side**2) ** 0.5, torch.zeros(outputs))
        for index, (outputs, inputs, side) in vgg_weights.LAYOUTS[name].items()
    }


@pytest.fixture
def miniature_towers(monkeypatch):
    """A tiny image tower, and a text tower that gives each sentence a random direction."""

    def encode_text(backbone, texts, weights):
        draws = (torch.Generator().manual_seed(derive_seed(text)) for text in texts)
        rows = [torch.randn(backbone.feature_dim, generator=each) for each in draws]
        return torch.nn.functional.normalize(torch.stack(rows))

    monkeypatch.setattr(image_text.ImageTextBackbone, "encode_text", encode_text)
    for kind in image_text.ImageTextBackbone.__subclasses__():
        monkeypatch.setattr(kind, "model_name", "test_vit")


@pytest.fixture
def miniatures(monkeypatch, miniature_towers):
    """Networks of the same families. test_backbones.py trains the full-size ones."""
    for backbone, name in {
        ResNet18: "test_resnet",
        ResNet50: "test_byobnet",
        DinoV2Small: "test_vit",
    }.items():
        monkeypatch.setattr(backbone, "model_name", name)
