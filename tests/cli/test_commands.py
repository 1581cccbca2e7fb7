import configparser
import json
import subprocess
import sys
from pathlib import Path

import pytest
from forked import Command
from PIL import Image

from dassl_ssdg.cli import main

CHECKOUT = Path(__file__).parents[2]


def test_dassls_flags_and_pairs_in_any_order(toy, tmp_path):
    words = "--seed 0 --head stochastic --transforms random_crop normalize"
    words += " TRAIN.MAX_STEPS 1 --target-domains Photo OPTIM.LR=0.1"
    assert main(["train", *toy.flags(tmp_path), *words.split()]) == 0
    config = json.loads((tmp_path / "result.json").read_text())["config"]
    assert (config["SEED"], config["TRAIN.MAX_STEPS"], config["OPTIM.LR"]) == (0, 1, 0.1)
    assert config["DATASET.SOURCE_DOMAINS"] == ["art_painting", "cartoon", "sketch"]
    assert config["TRAINER.VIEWS.weak"] == [{"NAME": "random_crop", "PADDING": 4}]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("OPTIM.LRR 1", "OPTIM.LR"),
        ("--trainer MultiMach", "Did you mean MultiMatch"),
        ("--backbone resnet19", "Unknown backbone"),
        ("--target-domains foto", "Unknown domain"),
        ("--source-domains sketch photo", "both a source and a target"),
        ("--root nowhere", "There is no folder"),
        ("DATASET.NUM_LABELED 5000", "label budget"),
        ("TEST.GROUP_BY clinic", "no column 'clinic'"),
        ("--plugin nowhere.py", "nowhere.py"),
        ("--eval-only", "--model-dir"),
        ("--trainer MultiStyle-SSDG TRAINER.STYLED_DOMAINS.BANKS nowhere", "Style bank 'nowhere'"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(toy, tmp_path, capsys, words, message):
    assert main(["train", *toy.flags(tmp_path / "run"), *words.split()]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_broken_test_image_is_named_before_training(own_toy, tmp_path, capsys):
    (own_toy.images / "sketch/dog/4.png").write_text("not an image")
    assert main(["train", *own_toy.flags(tmp_path / "run")]) == 2
    assert "sketch/dog/4.png" in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_a_folder_with_another_programs_log_is_refused(toy, tmp_path):
    (tmp_path / "log.txt").write_text("mine")
    assert main(["train", *toy.flags(tmp_path)]) == 2
    assert (tmp_path / "log.txt").read_text() == "mine"


def test_no_train_only_checks(toy, tmp_path, capsys):
    assert main(["train", *toy.flags(tmp_path / "run"), "--no-train"]) == 0
    assert "21 labelled" in capsys.readouterr().out and not (tmp_path / "run").exists()


@pytest.mark.parametrize(("trainer", "rows"), [("Supervised", 2), ("StyleMatch", 4), ("MultiStyle-SSDG", 5)])
def test_the_preview_has_a_row_for_each_view_that_is_read(toy, tmp_path, trainer, rows):
    assert (
        main(["data", "preview", *toy.flags("", trainer)[:4], "--output", str(tmp_path / "views.png")]) == 0
    )
    with Image.open(tmp_path / "views.png") as picture:
        assert picture.height == rows * 98 + 2


def test_the_reference_page_is_the_output_of_components():
    listed = Command("components").output()
    assert listed == (CHECKOUT / "docs/reference.md").read_text("utf-8"), "run `make reference`"


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", CHECKOUT / "tools/train.py", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--dataset-config-file" in done.stdout and "torch" not in done.stderr


def test_every_package_is_installed():
    setup = configparser.ConfigParser()
    setup.read(CHECKOUT / "setup.cfg")
    found = {
        ".".join(path.parent.relative_to(CHECKOUT).parts)
        for path in CHECKOUT.glob("dassl_ssdg/**/__init__.py")
    }
    assert set(setup["options"]["packages"].split()) == found | {"dassl_ssdg.bundled"}
