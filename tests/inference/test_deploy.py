import csv
import json
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from toy import write_image

from dassl_ssdg import load_run
from dassl_ssdg.cli import main
from dassl_ssdg.core.registry import HEAD_REGISTRY, NORM_REGISTRY
from dassl_ssdg.data.images import Geometry, load_image
from dassl_ssdg.inference.deployed import folded
from dassl_ssdg.modeling.image_text import ImageTextBackbone


def read(path):
    rows = list(csv.DictReader(path.read_text().splitlines()))
    return rows, np.array(
        [[float(cell) for name, cell in row.items() if name.startswith("p_")] for row in rows]
    )


CLIP = {"BACKBONE": {"NAME": "clip_b32", "PRETRAINED": False}, "HEAD": "text"}
MODELS = [
    {"HEAD": head.name, "NORM": norm.name}
    for head in HEAD_REGISTRY
    for norm in NORM_REGISTRY
    if head.name != "text"
]
MODELS += [{"INSERTS": {"snr": True, "feature_stylization": True}}, CLIP | {"TUNING": "lora"}]


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_predict_and_onnx_give_the_runs_own_predictions(toy, tmp_path, model, miniature_towers, monkeypatch):
    result = toy.train(tmp_path, "FixMatch", {"MODEL": model, "TRAIN.MAX_STEPS": 8})
    assert result["test"]["temperature"] != 1
    monkeypatch.setattr(ImageTextBackbone, "encode_text", None)
    own, expected = read(tmp_path / "predictions.csv")
    assert (
        main(["predict", str(tmp_path), str(toy.images / "sketch"), "--output", str(tmp_path / "p.csv")]) == 0
    )
    rows, found = read(tmp_path / "p.csv")
    assert [row["prediction"] for row in rows] == [row["prediction"] for row in own]
    np.testing.assert_allclose(found, expected, atol=1e-5)

    assert main(["export", str(tmp_path / "model.safetensors")]) == 0
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    metadata = session.get_modelmeta().custom_metadata_map
    steps = json.loads(metadata["preprocessing"])
    pixels = [
        load_image(toy.images / row["path"], Geometry(steps["height"], steps["width"], steps["fit"]))
        for row in own
    ]
    (exported,) = session.run(
        None, {"images": np.stack(pixels).transpose(0, 3, 1, 2).astype(np.float32) / 255}
    )
    np.testing.assert_allclose(exported, expected, atol=1e-5)
    assert json.loads(metadata["classes"])[0] == "dog"


@pytest.mark.parametrize("backbone", ["resnet18", "test_efficientnet"])
@pytest.mark.parametrize(("fusion", "copies"), [("global", 1), ("max", 4)])
def test_every_batchnorm_is_folded_and_only_the_tasks_that_are_read_are_kept(
    toy, tmp_path, backbone, fusion, copies
):
    settings = {
        "MODEL.BACKBONE": {"NAME": backbone, "PRETRAINED": False},
        "TEST.FUSION": fusion,
        "TRAIN.MAX_STEPS": 1,
        "TEST.CALIBRATE": False,
    }
    toy.train(tmp_path, "MultiMatch", settings | {"TEST.NO_TEST": True, "USE_CUDA": False})
    run, images = load_run(tmp_path), torch.rand(2, 3, 16, 16)
    deployed = run.deployed.cpu()
    assert len(deployed.backbones) == copies
    assert not any(isinstance(layer, torch.nn.BatchNorm2d) for layer in deployed.modules())
    torch.testing.assert_close(
        deployed(images), run.model.network.probabilities(images)[fusion], atol=1e-5, rtol=1e-3
    )


def test_the_tasks_share_their_convolutions_in_onnx_and_int8_is_checked(toy, tmp_path, capsys):
    wide = {"MODEL.BACKBONE.WIDTH": 32, "TRAIN.MAX_STEPS": 2}
    toy.train(tmp_path, "MultiMatch", wide)
    assert main(["export", str(tmp_path)]) == 0
    assert (tmp_path / "model.onnx").stat().st_size < 1.5 * (tmp_path / "model.safetensors").stat().st_size
    assert main(["export", str(tmp_path), "--int8", "--tolerance", "-101"]) == 2
    assert (
        "On 21 validation images" in capsys.readouterr().err and not (tmp_path / "model.int8.onnx").exists()
    )
    assert main(["export", str(tmp_path), "--int8", "--tolerance", "100"]) == 0
    sessions = [onnxruntime.InferenceSession(tmp_path / name) for name in ("model.onnx", "model.int8.onnx")]
    images = np.float32(
        [load_image(path, Geometry(16, 16, "crop")) for path in toy.images.glob("photo/*/0.png")]
    )
    plain, small = (each.run(None, {"images": images.transpose(0, 3, 1, 2) / 255})[0] for each in sessions)
    assert 0 < abs(plain - small).max() < 0.03
    assert len({str(sorted(each.get_modelmeta().custom_metadata_map["classes"])) for each in sessions}) == 1


def test_a_convolution_that_two_layers_read_is_not_folded():
    class Shortcut(torch.nn.Sequential):
        def forward(self, images):
            features = self[0](images)
            return self[1](features) + features

    network = Shortcut(torch.nn.Conv2d(3, 4, 1), torch.nn.BatchNorm2d(4)).eval()
    network[1].running_mean += 1
    assert folded(network, torch.randn(2, 3, 4, 4)) is network


@pytest.fixture(scope="module")
def run(toy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    toy.train(folder)
    return folder


def test_an_unreadable_image_is_reported_and_the_rest_are_kept(toy, run, tmp_path, capsys):
    (tmp_path / "bad.png").write_text("no image")
    (tmp_path / "list.csv").write_text(f"Path;note\nbad.png;\n{toy.images / 'photo/dog/0.png'};\ngone.png;\n")
    inputs = [str(tmp_path / "list.csv"), str(toy.images / "photo/dog/1.png")]
    assert main(["predict", str(run), *inputs, "--output", str(tmp_path / "p.csv")]) == 1
    assert [row["path"][-5:] for row in read(tmp_path / "p.csv")[0]] == ["0.png", "1.png"]
    error = capsys.readouterr().err
    assert "bad.png" in error and "gone.png" in error


def test_predict_replaces_nothing_but_predictions(toy, run):
    before = (run / "predictions.csv").read_bytes()
    assert (
        main(["predict", str(run), str(toy.images / "photo"), "--output", str(run / "predictions.csv")]) == 2
    )
    assert (run / "predictions.csv").read_bytes() == before


def test_a_pickle_is_never_loaded_as_a_model(run, capsys):
    assert main(["export", str(run / "checkpoint.pt")]) == 2
    assert "Cannot read the model" in capsys.readouterr().err


def test_a_missing_extra_says_what_to_install(run, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert main(["export", str(run)]) == 2
    assert "dassl_ssdg[onnx]" in capsys.readouterr().err


def test_predict_says_what_it_passed_over(toy, run, tmp_path, capsys):
    write_image(tmp_path / "new/1.jpg", 0)
    (tmp_path / "new/2.NEF").touch()
    assert main(["predict", str(run), str(tmp_path / "new"), "--output", str(tmp_path / "p.csv")]) == 0
    assert "1 .nef" in capsys.readouterr().out
    with pytest.warns(UserWarning, match=r"1 \.nef"):
        load_run(run).predict(tmp_path / "new")
