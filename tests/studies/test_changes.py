"""A study's table never holds a stale run or another study's, and no command destroys a user's file."""

import csv
import os
import shutil

import pytest
from forked import Command
from toy import write_image

from dassl_ssdg import api
from dassl_ssdg.cli import main
from dassl_ssdg.core.errors import InputError


@pytest.fixture
def ablate(clinics, tmp_path, capsys):
    def call(text="", trainers="Supervised", folder="out", status=0):
        flags = [
            "--dataset-config-file",
            str(clinics.file),
            "--output-dir",
            str(tmp_path / folder),
            "--no-figures",
        ]
        assert main(["ablate", "--trainers", *trainers.split(), *flags, *text.split()]) == status
        return "".join(capsys.readouterr())

    return call


def table(folder):
    with (folder / "table.csv").open(encoding="utf-8") as file:
        return sorted(
            (row["study"], row["row"], row.get("c mean"), row.get("c n")) for row in csv.DictReader(file)
        )


def test_changed_pictures_are_trained_again_and_leave_every_table(clinics, ablate, tmp_path):
    ablate(trainers="Supervised FixMatch")
    for number in range(12):
        write_image(clinics.root / f"a/cat/{number}.png", number, 150)
    said = ablate("--seeds 1 2")
    assert (
        "2 of 2 runs to train" in said
        and "1 of the runs are trained again, since the training pictures" in said
    )
    ablate("--seeds 1 2", folder="fresh")
    assert [row for row in table(tmp_path / "out") if row[2]] == table(tmp_path / "fresh")
    assert "Since this study ran, the training pictures" in (tmp_path / "out/table.md").read_text("utf-8")


def test_changed_test_images_or_keys_are_only_scored_again(clinics, ablate, tmp_path):
    ablate("TRAIN.MAX_STEPS 20")
    clinics.edit(lambda row: row["path"].startswith("c/cat"), label="dog")
    said = ablate("TRAIN.MAX_STEPS 20")
    assert "0 of 1 runs to train" in said and "only scored again, since the test set changed" in said
    assert table(tmp_path / "out")[0][2] == "50.0"
    assert "0 of 1 runs to train" in ablate(
        "TRAIN.MAX_STEPS 20 TEST.SHIFTS corruption --metrics corruption.accuracy"
    )
    assert [path.read_text().count("Finish") for path in tmp_path.glob("out/runs/*/log.txt")] == [1]
    assert all(api.load_run(folder).result["test"] for folder in tmp_path.glob("out/runs/*/scores-*"))


def test_an_edited_plugin_is_trained_again_and_a_moved_project_is_not(clinics, tmp_path):
    code = "from dassl_ssdg.extend import *\n@FILTER_REGISTRY.register()\nclass Mine(Filter):\n"
    code += "    def forward(self, candidates): return candidates.probabilities[..., 0] * 0 + {}"
    command = "ablate --trainers SoftMatch --dataset-config-file toy.yaml --root sheet.csv"
    command += " --output-dir out --no-figures --plugin mine.py --metrics keep_rate TRAINER.FILTERS.mine on"
    for weight in (0, 1):
        (clinics.root / "mine.py").write_text(code.format(weight))
        said = Command(*command.split(), cwd=clinics.root).output()
        assert [row[2] for row in table(clinics.root / "out")] == [f"{100.0 * weight}"]
    assert "since the code of Mine changed" in said
    moved = clinics.root.rename(tmp_path / "moved")
    assert Command(*command.split(), cwd=moved).output().startswith("0 of 1")
    assert len(table(moved / "out")) == 1


def test_studies_that_differ_in_seeds_keep_their_tables_until_one_covers_both(clinics, ablate, tmp_path):
    for seed in (1, 2, 1):
        runs = api.run_study(
            tmp_path / "out", "", clinics.file, trainers=["Supervised"], seeds=[seed], figures=False
        )
        assert list(runs.seed) == [seed]
    assert [row[0] for row in table(tmp_path / "out")] == [
        f"Supervised (toy); seeds {seed}" for seed in (1, 2)
    ]
    assert "0 of 2" in ablate("--seeds 1 2")
    assert [row[3] for row in table(tmp_path / "out")] == ["2"]


def test_report_keeps_two_datasets_with_the_same_names_apart(clinics, tmp_path):
    clinics.train(tmp_path / "runs/1")
    write_image(clinics.root / "a/cat/0.png", 99)
    clinics.train(tmp_path / "runs/2", settings={"SEED": 2})
    assert main(["report", str(tmp_path / "runs"), "--no-figures"]) == 0
    assert [row[3] for row in table(tmp_path / "runs")] == ["1", "1"]
    assert "Unequal data" in (tmp_path / "runs/table.md").read_text("utf-8")


def test_the_datas_notes_reach_the_terminal_and_the_report(clinics, ablate, tmp_path):
    clinics.edit(lambda row: row["path"].endswith("/0.png"), label="unlabeled")
    said = ablate()
    assert said.index("'unlabeled' is read as no label") < said.index("[1/1]")
    assert "is read as no label" in (tmp_path / "out/report.html").read_text("utf-8")


def test_rows_with_another_loss_scale_are_noted_and_by_default_there_are_none(ablate):
    assert "Unequal" not in ablate(trainers="Supervised FixMatch MultiMatch MultiStyle-SSDG")
    assert "Unequal loss scale" in ablate("TRAINER.REDUCTION sum", trainers="Supervised FixMatch")


def test_a_finished_run_keeps_no_checkpoint_and_shares_its_frozen_backbone(clinics, ablate, tmp_path):
    ablate("MODEL.BACKBONE.FROZEN on MODEL.BACKBONE.WIDTH 32", trainers="Supervised FixMatch")
    (backbone,), run = tmp_path.glob("out/backbones/*.safetensors"), next(tmp_path.glob("out/runs/*"))
    assert sum(path.stat().st_size for path in run.rglob("*")) < backbone.stat().st_size / 10
    expected = api.load_run(run).predict(clinics.root / "c")
    assert main(["export", str(run), "--output", str(tmp_path / "whole.safetensors")]) == 0
    assert api.load_run(tmp_path / "whole.safetensors").predict(clinics.root / "c").equals(expected)
    with pytest.raises(InputError, match="shares its backbone"):
        api.load_run(shutil.copy(run / "model.safetensors", tmp_path / "alone.safetensors"))
    backbone.unlink()
    said = ablate("MODEL.BACKBONE.FROZEN on MODEL.BACKBONE.WIDTH 32")
    assert "their model file is missing" in said and backbone.exists()


def test_a_users_file_or_edit_is_never_replaced(clinics, ablate, tmp_path):
    manifest = shutil.copy(clinics.root / "sheet.csv", clinics.root / "table.csv")
    assert "did not write it" in ablate(f"--root {manifest}", folder="data", status=2)
    assert manifest.read_text().startswith("path,") and not (clinics.root / "runs").exists()
    ablate()
    (run,), picture = tmp_path.glob("out/runs/*"), clinics.root / "a/cat/0.png"
    commands = {
        tmp_path / "out/table.tex": ["report", tmp_path / "out", "--no-figures"],
        tmp_path / "p.csv": ["predict", run, picture, "--output", tmp_path / "p.csv"],
        tmp_path / "m.safetensors": ["export", run, "--output", tmp_path / "m.safetensors"],
        tmp_path / "v.png": ["data", "preview", *clinics.flags("")[:4], "--output", tmp_path / "v.png"],
    }
    for path, words in commands.items():
        assert [main(list(map(str, words))) for _ in range(2)] == [0, 0]
        path.write_bytes(path.read_bytes() + b"checked")
        assert main(list(map(str, words))) == 2 and path.read_bytes().endswith(b"checked")


@pytest.mark.skipif(os.name != "posix", reason="needs a umask and a limit on files' sizes")
def test_files_follow_the_umask_and_a_full_disk_gets_a_message(clinics, tmp_path):
    clinics.train(tmp_path / "run")
    assert len({path.stat().st_mode for path in tmp_path.glob("run/[a-z]*.*")}) == 1
    done = Command(
        "train", "MODEL.BACKBONE.WIDTH", 16, *clinics.flags(tmp_path / "full"), max_file_bytes=51_200
    )
    assert done.wait() == 2 and "checkpoint.pt: File too large" in done.stderr
