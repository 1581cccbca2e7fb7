"""Two processes over loopback. They take seconds to start, so one start trains many runs."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from toy import TRAINERS, keeping_some, same, weights

CHECKOUT = Path(__file__).parents[2]
BATCHES = {"DATALOADER": {"TRAIN_X.BATCH_SIZE": 15, "TRAIN_U.BATCH_SIZE": 12}, "TEST.PSEUDO_LABELS": False}
VIT = {
    "MODEL": {"BACKBONE": {"NAME": "test_vit", "PRETRAINED": False}, "NORM.NAME": "shared_bn"},
    "INPUT.SIZE": 32,
}
SHORT = {"TRAIN.MAX_STEPS": 2, "OPTIM.LR": 0.003, "TRAIN.LOGGERS.tensorboard": False}
WITHOUT_BATCH_NORM = {
    "FreeMatch": ("FreeMatch", {"TEST.PSEUDO_LABELS": True}),
    "MultiStyle-SSDG": ("MultiStyle-SSDG", {}),
    "MLDG": ("MLDG", {}),
    "CrossGrad": ("CrossGrad", {}),
    "SNR": ("SNR", {}),
    "mixstyle": ("FixMatch", {"TRAINER.FEATURE_AUGMENTERS.mixstyle": True}),
    "lora": ("FixMatch", {"MODEL.TUNING": {"NAME": "lora", "COUNT": 2}}),
    "plug-in": ("Mixup", {"PLUGINS": [str(CHECKOUT / "examples/mixup_trainer.py")]}),
}
WITH_BATCH_NORM = [name for name in TRAINERS if name not in WITHOUT_BATCH_NORM]


def launch(toy, folder, runs, **variables):
    """Without torchrun, which would itself end the other process when one dies."""
    listed = [
        [trainer, str(toy.file), settings | {"OUTPUT_DIR": str(folder / name)}]
        for name, (trainer, settings) in runs.items()
    ]
    (folder / "runs.json").write_text(json.dumps(listed))
    with socket.create_server(("127.0.0.1", 0)) as free:
        place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "WORLD_SIZE": "2"}
    command = [sys.executable, Path(__file__).with_name("two_processes.py"), folder / "runs.json"]
    started = [
        subprocess.Popen(
            command, env=os.environ | place | variables | {"RANK": rank}, stderr=subprocess.PIPE, text=True
        )
        for rank in "01"
    ]
    try:
        return [(each.communicate(timeout=240)[1], each.returncode) for each in started]
    finally:
        for each in started:
            each.kill()


def test_two_processes_train_every_recipe_as_one_does_and_resume_after_a_death(
    toy, tmp_path, forgetting_plugins
):
    exact = {
        name: (trainer, BATCHES | VIT | SHORT | ({} if "PLUGINS" in own else keeping_some(trainer)) | own)
        for name, (trainer, own) in WITHOUT_BATCH_NORM.items()
    }
    others = {f"bn-{name}": (name, BATCHES | SHORT | keeping_some(name)) for name in WITH_BATCH_NORM}
    resumed = (
        "MultiMatch",
        BATCHES | keeping_some("MultiMatch") | {"SEED": 7, "TRAIN": {"MAX_STEPS": 4, "CHECKPOINT_STEPS": 1}},
    )
    (error, status), (_, killed) = launch(toy, tmp_path, exact | others | {"cut": resumed}, KILL_SEED="7")
    assert (status, killed) == (1, -9) and "The same command resumes" in error, error
    assert (tmp_path / "cut/checkpoint.pt").exists() and not (tmp_path / "cut/result.json").exists()
    for name in others:
        assert json.loads((tmp_path / name / "result.json").read_text())["processes"] == 2

    for name, (trainer, settings) in exact.items():
        alone = toy.train(tmp_path / "alone" / name, trainer, settings)
        together = json.loads((tmp_path / name / "result.json").read_text())
        torch.testing.assert_close(
            weights(tmp_path / name), weights(tmp_path / "alone" / name), atol=2e-6, rtol=1e-4
        )
        assert (
            together["test"]["auc"] == pytest.approx(alone["test"]["auc"], abs=0.5)
            and alone["processes"] == 1
        )

    outcomes = launch(toy, tmp_path, {"cut": resumed, "whole": resumed})
    assert [status for _, status in outcomes] == [0, 0], outcomes
    assert same(weights(tmp_path / "cut"), weights(tmp_path / "whole"))
    assert (tmp_path / "cut/log.txt").read_text().count("Resuming after step 2") == 1
