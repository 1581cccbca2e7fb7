"""Files as version 0.1.0 wrote them, on the toy data. Every later version must open them whole.

The archive holds a finished run with its ONNX file, a study, and runs that were cut after step 6 of 8, each
beside the predictions that 0.1.0 reached when it was not cut.
"""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pandas
import pytest
from toy import contents

from dassl_ssdg import api
from dassl_ssdg.cli import main

CUT = ["multimatch", "freematch", "multistyle", "meanteacher", "debiaspl", "rsc", "ddaig"]


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("version_0.1.0.tar.xz"), tmp_path, filter="data")
    return tmp_path


def probabilities(table):
    table = table if isinstance(table, pandas.DataFrame) else pandas.read_csv(table)
    return table.filter(like="p_").to_numpy(float)


def assert_same_predictions(one, other):
    np.testing.assert_allclose(probabilities(one), probabilities(other), atol=2e-4)


def test_a_model_predicts_what_it_did(toy, stored):
    run = api.load_run(stored / "finished")
    assert_same_predictions(run.predict(toy.images / "sketch"), stored / "finished/predictions.csv")
    assert (
        run.result["test"]["accuracy"]
        == json.loads((stored / "finished/result.json").read_text())["test"]["accuracy"]
    )


def test_an_onnx_file_agrees_with_a_new_export_of_its_model(stored):
    assert main(["export", str(stored / "finished"), "--output", str(stored / "new.onnx")]) == 0
    images = {"images": np.random.default_rng(0).random((3, 3, 16, 16), np.float32)}
    old, new = (onnxruntime.InferenceSession(stored / name) for name in ("finished/model.onnx", "new.onnx"))
    np.testing.assert_allclose(old.run(None, images), new.run(None, images), atol=1e-5)
    assert old.get_modelmeta().custom_metadata_map.items() <= new.get_modelmeta().custom_metadata_map.items()


def test_a_model_is_scored_again(toy, stored):
    flags = ["--model-dir", stored / "finished", "--root", toy.root, "--output-dir", stored / "again"]
    assert main(["train", "--eval-only", *map(str, flags)]) == 0
    assert_same_predictions(stored / "again/predictions.csv", stored / "finished/predictions.csv")


def test_a_config_repeats_its_run(toy, stored):
    settings = {"DATASET.ROOT": toy.root, "OUTPUT_DIR": stored / "again"}
    api.train(api.make_config(config_file=stored / "finished/config.yaml", overrides=settings), quiet=True)
    assert_same_predictions(stored / "again/predictions.csv", stored / "finished/predictions.csv")


@pytest.mark.parametrize("name", CUT)
def test_a_cut_run_ends_as_it_would_have(toy, stored, name):
    run = stored / f"cut_{name}"
    assert main(["train", "--resume", str(run), "--root", str(toy.root)]) == 0
    assert "Resuming after step 6" in (run / "log.txt").read_text()
    assert_same_predictions(run / "predictions.csv", stored / f"cut_{name}.csv")
    result = json.loads((run / "result.json").read_text())
    assert result["identity"] is None and [each["epoch"] for each in result["epochs"]] == [1, 2]


def test_a_study_gives_its_table_again(stored):
    before = [pandas.read_csv(stored / "study" / name) for name in ("table.csv", "runs.csv")]
    assert main(["report", str(stored / "study")]) == 0
    assert "Unverified" in (stored / "study/table.md").read_text("utf-8")
    assert "Unverified" not in (stored / "study/table.old1.md").read_text("utf-8")
    for old, name in zip(before, ("table.csv", "runs.csv")):
        pandas.testing.assert_frame_equal(pandas.read_csv(stored / "study" / name)[old.columns], old)


def test_a_finished_run_is_left_alone_and_can_be_scored_under_new_keys(toy, stored):
    run, before = stored / "finished", contents(stored / "finished")
    command = ["train", "--resume", str(run), "--root", str(toy.root)]
    assert main(command) == 0 and contents(run) == before
    assert main([*command, "TEST.GROUP_BY", "domain"]) == 0
    assert "sketch" in json.loads((run / "result.json").read_text())["test"]["groups"]["domain"]
    assert_same_predictions(run / "predictions.csv", io.BytesIO(before[run / "predictions.csv"]))
