import json

import pytest
from toy import contents

from dassl_ssdg.cli import main


def evaluate(run, *more):
    return main(["train", "--eval-only", "--model-dir", str(run), *map(str, more)])


@pytest.mark.parametrize("trainer", ["StyleMatch", "MultiMatch", "MultiStyle-SSDG"])
def test_evaluation_repeats_the_runs_own_test_and_replaces_nothing(toy, tmp_path, trainer):
    result, before = toy.train(tmp_path, trainer, {"TRAINER.AVERAGING": "ema"}), contents(tmp_path)
    assert evaluate(tmp_path, *toy.flags(tmp_path, trainer)) == 0
    (folder,) = tmp_path.glob("eval-*")
    assert json.loads((folder / "result.json").read_text())["test"] == result["test"]
    assert (folder / "predictions.csv").read_bytes() == before[tmp_path / "predictions.csv"]
    assert before.items() <= contents(tmp_path).items()


@pytest.fixture(scope="module")
def run(toy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    settings = {"DATASET.SOURCE_DOMAINS": "photo,cartoon", "TEST.NO_TEST": True, "TRAIN.CHECKPOINT_FREQ": 1}
    assert toy.train(folder, "MultiMatch", settings)["test"] is None
    return folder


def test_another_unseen_domain_fusion_and_epoch(run, tmp_path):
    more = [
        "--target-domains",
        "art_painting",
        "TEST.FUSION",
        "max",
        "--load-epoch",
        1,
        "--output-dir",
        tmp_path,
    ]
    assert evaluate(run, *more) == 0
    result = json.loads((tmp_path / "result.json").read_text())
    assert (result["target_domains"], result["test"]["fusion"]) == (["art_painting"], "max")


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--target-domains", "photo"], "both a source and a target"),
        (
            ["--source-domains", "sketch", "--target-domains", "photo"],
            "was trained with DATASET.SOURCE_DOMAINS",
        ),
        (["--trainer", "FixMatch"], "was trained with TRAINER.NAME"),
        (["--load-epoch", "9"], "There is no model"),
    ],
)
def test_refusals(run, more, message, capsys):
    assert evaluate(run, *more) == 2
    assert message in capsys.readouterr().err
