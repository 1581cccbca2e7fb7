"""Seeded float32 loss curves, which no refactoring may move. They are short, so they hold on any CPU.

After a change that moves one on purpose, run this file with REPIN=1, and say why in the commit.
"""

import json
import os
from pathlib import Path

import pytest
from toy import TRAINERS, keeping_some

PINNED = Path(__file__).with_name("loss_curves.json")
STEPS = 4
PINNED_WITH = {"MultiStyle-SSDG": {"TRAINER.LOSSES.semantic_alignment.WEIGHT": 0.5}}  # the paper's weight


def curves(toy, trainer):
    loop = toy.loop(
        trainer, keeping_some(trainer) | PINNED_WITH.get(trainer, {}) | {"TRAIN.MAX_STEPS": STEPS}
    )
    steps = [loop.step() for _ in range(STEPS)]
    names = sorted({name for step in steps for name in step if name.startswith("loss/")})
    return {name: [float(f"{step.get(name, 0):.6g}") for step in steps] for name in names}


@pytest.mark.parametrize("trainer", TRAINERS)
def test_the_loss_curve_is_as_pinned(toy, trainer):
    found = curves(toy, trainer)
    assert all(any(curve) for curve in found.values()), "a term that is always 0 pins nothing"
    if os.environ.get("REPIN"):
        pinned = sorted((json.loads(PINNED.read_text()) | {trainer: found}).items())
        lines = ",\n".join(f" {json.dumps(name)}: {json.dumps(each)}" for name, each in pinned)
        PINNED.write_text(f"{{\n{lines}\n}}\n")
    expected = json.loads(PINNED.read_text())[trainer]
    assert found == {name: pytest.approx(curve, rel=1e-3, abs=1e-6) for name, curve in expected.items()}


@pytest.mark.parametrize("trainer", ["Supervised", "FixMatch", "MultiMatch", "MultiStyle-SSDG"])
def test_training_beats_chance_on_an_unseen_domain(toy, tmp_path, trainer):
    """The toy's seven classes differ in brightness, so chance is 14%. A new style would be a new class."""
    settings = {
        "TRAIN.MAX_STEPS": 60,
        "TRAINER.STYLE_ENGINE": "none",
        "OPTIM.NAME": "adam",
        "OPTIM.LR": 0.01,
        "DATALOADER.TRAIN_X.BATCH_SIZE": 21,
    }
    assert toy.train(tmp_path, trainer, settings)["test"]["accuracy"] > 40
