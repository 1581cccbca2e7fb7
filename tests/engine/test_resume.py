import json
import os
import signal
import time

import pytest
from filelock import FileLock
from forked import Command
from toy import same, weights

from dassl_ssdg.cli import main
from dassl_ssdg.core.errors import InputError, StoppedError
from dassl_ssdg.engine.loop import Loop

STATEFUL = {
    "TRAIN.MAX_STEPS": 200,
    "TRAIN.PATIENCE": 2,
    "TRAIN.PRINT_FREQ": 3,
    "TEST.FINAL_MODEL": "best_val",
    "TRAINER.AVERAGING": "ema",
    "OPTIM.NAME": "adam",
}


def assert_same_run(one, other):
    assert same(weights(one), weights(other))
    for name in ("metrics.jsonl", "predictions.csv"):
        assert (one / name).read_text() == (other / name).read_text()
    results = [
        json.loads((folder / "result.json").read_text()) | {"seconds_per_step": 0} for folder in (one, other)
    ]
    assert results[0] == results[1]


@pytest.mark.parametrize("trainer", ["StyleMatch", "MultiStyle-SSDG"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_first_and_resuming_is_exact(toy, tmp_path, monkeypatch, trainer, number):
    whole = toy.train(tmp_path / "whole", trainer, STATEFUL)
    assert whole["selection"]["stopped_early"]
    step = Loop.step

    def interrupted_step(loop):
        if loop.train_state.step in (1, 4, 12, whole["steps"] - 1):
            os.kill(os.getpid(), number)
        return step(loop)

    monkeypatch.setattr(Loop, "step", interrupted_step)
    for saved in (2, 5, 13, whole["steps"]):
        with pytest.raises(StoppedError, match=f"step {saved}\\."):
            toy.train(tmp_path / "cut", trainer, STATEFUL)
    toy.train(tmp_path / "cut", trainer, STATEFUL)
    assert_same_run(tmp_path / "whole", tmp_path / "cut")


def test_a_killed_run_equals_an_unbroken_one(toy, tmp_path):
    pairs = [
        "TRAIN.MAX_STEPS",
        "60",
        "TRAIN.CHECKPOINT_STEPS",
        "7",
        "TRAINER.FILTERS.confidence.THRESHOLD",
        "0.2",
    ]
    cut = tmp_path / "cut"
    process, log = Command("train", *toy.flags(cut, "MultiMatch"), *pairs), cut / "log.txt"
    while process.poll() is None and not (log.exists() and "epoch [2/" in log.read_text()):
        time.sleep(0.01)
    process.send_signal(signal.SIGKILL)
    assert process.wait() == -signal.SIGKILL
    assert (cut / "checkpoint.pt").exists() and not (cut / "result.json").exists()
    assert main(["train", "--resume", str(cut)]) == 0
    assert "Resuming after step" in (cut / "log.txt").read_text()
    assert main(["train", *toy.flags(tmp_path / "whole", "MultiMatch"), *pairs]) == 0
    assert_same_run(tmp_path / "whole", cut)


def test_a_folder_that_another_process_holds_is_refused(toy, tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="Another process"):
        toy.train(tmp_path)


def test_a_damaged_checkpoint_is_named_and_kept(toy, tmp_path):
    toy.train(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    (tmp_path / "checkpoint.pt").write_bytes(b"PK")
    with pytest.raises(InputError, match=r"checkpoint\.pt is damaged"):
        toy.train(tmp_path)
    assert (tmp_path / "checkpoint.pt").read_bytes() == b"PK"
