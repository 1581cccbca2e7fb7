"""A run is what it computes: a changed input is noticed and named, and a moved one is not."""

import importlib
import shutil
import zipfile

import pytest
import torch
from toy import same, weights, write_image

from dassl_ssdg import api
from dassl_ssdg.cli import main
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.user_code import code_digest
from dassl_ssdg.engine.identity import identify
from dassl_ssdg.engine.loop import Loop
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.modeling.backbones import SmallCNN

PLUGIN = """
from dassl_ssdg.extend import FILTER_REGISTRY, Filter

@FILTER_REGISTRY.register("mine")
class Mine(Filter):
    def forward(self, candidates):
        from my_tools.weights import weight
        return candidates.probabilities.amax(2) * weight()
"""


@pytest.fixture
def inputs(clinics, tmp_path):
    """Settings that name a weights file and a folder of styles."""
    torch.save(SmallCNN(4).model.state_dict(), clinics.root / "weights.pt")
    write_image(clinics.root / "styles/1.png", 1)
    return lambda root: {
        "DATASET.ROOT": root / "sheet.csv",
        "MODEL.BACKBONE.WEIGHTS": root / "weights.pt",
        "TRAINER.VIEWS.strong.restyle.SOURCE": root / "styles",
    }


def forbid_training(monkeypatch):
    monkeypatch.setattr(Loop, "step", lambda loop: pytest.fail("it trained"))


def swap_two_labels(clinics):
    clinics.edit(lambda row: row["path"].startswith("a/cat"), label="dog")
    clinics.edit(lambda row: row["path"].startswith("a/dog"), label="cat")


CHANGES = {
    "the training pictures": lambda data: [
        write_image(data.root / f"a/cat/{at}.png", at) for at in range(12)
    ],
    "the training labels": swap_two_labels,
    "the class names": lambda data: data.edit(lambda row: row["label"] == "dog", label="hound"),
    "MODEL.BACKBONE.WEIGHTS": lambda data: torch.save(
        SmallCNN(4).model.state_dict(), data.root / "weights.pt"
    ),
    "SOURCE names": lambda data: write_image(data.root / "styles/1.png", 2),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_changed_input_is_refused_by_name(clinics, inputs, tmp_path, name):
    clinics.train(tmp_path / "run", "MultiMatch", inputs(clinics.root))
    CHANGES[name](clinics)
    with pytest.raises(InputError, match=f"Since the run .*{name}.* changed"):
        clinics.train(tmp_path / "run", "MultiMatch", inputs(clinics.root))


def test_moved_inputs_and_another_column_name_change_nothing(clinics, inputs, tmp_path, monkeypatch):
    result = clinics.train(tmp_path / "run", "MultiMatch", inputs(clinics.root))
    moved = shutil.copytree(clinics.root, tmp_path / "moved")
    (moved / "sheet.csv").write_text((moved / "sheet.csv").read_text().replace("label", "dx"))
    forbid_training(monkeypatch)
    assert (
        clinics.train(tmp_path / "run", "MultiMatch", inputs(moved) | {"DATASET.LABEL_COLUMN": "dx"})
        == result
    )


@pytest.mark.parametrize("trainer", ["FreeMatch", "MeanTeacher", "MultiStyle-SSDG"])
def test_new_test_keys_and_corrected_metadata_only_score_again(clinics, tmp_path, monkeypatch, trainer):
    keys = {"TEST.GROUP_BY": "sex", "TEST.SHIFTS": "background"}
    clinics.train(tmp_path / "run", trainer, {"TEST.NO_TEST": True})
    (tmp_path / "run/checkpoint.pt").unlink()
    clinics.edit(lambda row: row["path"] == "c/cat/0.png", sex="x")
    fresh = clinics.train(tmp_path / "fresh", trainer, keys)
    forbid_training(monkeypatch)
    again = clinics.train(tmp_path / "run", trainer, keys)
    assert again | {"seconds_per_step": 0} == fresh | {"seconds_per_step": 0} and again["pseudo_labels"]
    clinics.edit(lambda row: row["sex"] == "x", sex="m")
    assert list(clinics.train(tmp_path / "run", trainer, keys)["test"]["groups"]["sex"]) == ["f", "m"]


def test_predict_follows_a_new_fusion_unless_validation_chose_by_the_old(clinics, tmp_path):
    clinics.train(tmp_path / "last", "MultiMatch")
    clinics.train(tmp_path / "last", "MultiMatch", {"TEST.FUSION": "max"})
    assert api.load_run(tmp_path / "last").deployed.fusion == "max"
    best = {"TEST.FINAL_MODEL": "best_val"}
    clinics.train(tmp_path / "best", "MultiMatch", best)
    with pytest.raises(InputError, match=r"TEST\.FUSION is \w+ there and max here"):
        clinics.train(tmp_path / "best", "MultiMatch", best | {"TEST.FUSION": "max"})


def test_a_plugins_code_counts_with_what_it_imports(clinics, tmp_path, monkeypatch, forgetting_plugins):
    helper = tmp_path / "my_tools/weights.py"
    helper.parent.mkdir()
    (tmp_path / "my_tools/__init__.py").touch()
    (tmp_path / "mine.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(tmp_path)

    def sources(trainer="FixMatch", settings=None):
        config = api.make_config(trainer, clinics.file, settings, plugins=[tmp_path / "mine.py"])
        return identify(RunData(config)).sources

    found = []
    for code in ("def weight(): return 1", "def weight():\n    return 1  # all", "def weight(): return 0"):
        helper.write_text(code)
        importlib.invalidate_caches()
        found.append(sources(settings={"TRAINER.FILTERS.mine": True})["the code of mine"])
    assert found[0] == found[1] != found[2]
    assert sources("Supervised") == identify(RunData(clinics.config("Supervised"))).sources
    (tmp_path / "mine.py").write_text(PLUGIN.replace("amax", "amin"))
    with pytest.raises(InputError, match="has changed since Python imported it"):
        sources(settings={"TRAINER.FILTERS.mine": True})


def test_a_notebooks_class_counts_with_the_functions_and_values_that_it_reads():
    def digest(factor="2", operator="*", more=""):
        names = {"__name__": "__main__"}
        code = f"FACTOR = {factor}\ndef scale(x): return x {operator} FACTOR\n{more}\n"
        exec(code + "class Mine:\n def forward(self, x): return scale(x)", names)
        return code_digest(names["Mine"])

    assert digest() == digest(more="SEEDS = [1, 2]")
    assert len({digest(), digest(factor="3"), digest(operator="+")}) == 3


def test_a_missing_model_is_made_again_and_damage_is_named(toy, tmp_path, capsys):
    toy.train(tmp_path)
    before, model, checkpoint = weights(tmp_path), tmp_path / "model.safetensors", tmp_path / "checkpoint.pt"
    before = {name: tensor.clone() for name, tensor in before.items()}
    model.unlink()
    toy.train(tmp_path)
    assert same(before, weights(tmp_path))
    model.write_bytes(model.read_bytes()[:-400] + bytes(400))
    with pytest.raises(InputError, match=r"model\.safetensors is damaged"):
        api.load_run(tmp_path)
    model.unlink()
    start = max(
        zipfile.ZipFile(checkpoint).infolist(), key=lambda each: each.file_size * ("/data/" in each.filename)
    )
    content = bytearray(checkpoint.read_bytes())
    content[start.header_offset + 500 : start.header_offset + 600] = bytes(100)
    checkpoint.write_bytes(content)
    assert main(["train", *toy.flags(tmp_path)]) == 2
    assert "checkpoint.pt is damaged" in capsys.readouterr().err


def test_the_best_epochs_pseudo_labels_are_scored_with_its_own_parts(toy, tmp_path):
    settings = {
        "OPTIM.LR_SCHEDULER": "constant",
        "TEST.FINAL_MODEL": "best_val",
        "TRAINER.FILTERS.prototype_conformity": True,
    }
    settings |= {"TRAINER.FILTERS.self_adaptive.DECAY": 0.7, "TRAINER.LOSSES.fairness": False}
    long = toy.train(tmp_path / "long", "FreeMatch", settings | {"TRAIN.MAX_STEPS": 500, "TRAIN.PATIENCE": 2})
    steps = long["epochs"][long["selection"]["epoch"] - 1]["step"]
    short = toy.train(tmp_path / "short", "FreeMatch", settings | {"TRAIN.MAX_STEPS": steps})
    assert steps < long["steps"] and long["pseudo_labels"] == short["pseudo_labels"]
