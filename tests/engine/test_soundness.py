"""Leaks, and data that cannot teach or judge, are refused or set aside with a note."""

import json
import os
import shutil

import pytest
from toy import write_image

from dassl_ssdg.cli import main
from dassl_ssdg.core.errors import InputError

BEST = {"TEST.FINAL_MODEL": "best_val"}


def notes(clinics, settings=None):
    return " ".join(clinics.loop("FixMatch", settings).soundness.notes)


def test_a_class_with_no_training_label(clinics):
    clinics.edit(lambda row: row["domain"] == "c" and row["label"] == "dog", label="hound")
    with pytest.raises(InputError, match="No training image is labelled 'hound'"):
        notes(clinics)
    assert "'hound'" in notes(clinics, {"DATASET.ALLOW_MISSING_CLASSES": True})


def test_a_validation_set_that_lacks_a_class_may_not_select(clinics):
    clinics.edit(lambda row: row["path"].startswith("a/cat/1"), split="val")
    notes(clinics)
    with pytest.raises(InputError, match="has no image of 'dog'"):
        notes(clinics, BEST)


def test_images_that_are_in_no_set_are_counted(clinics):
    clinics.edit(lambda row: row["path"] in ("a/cat/1.png", "a/cat/2.png"), split="test")
    clinics.edit(lambda row: row["path"] == "c/cat/1.png", label="")
    assert "Set aside 2 source images marked for testing" in notes(clinics)
    assert "Set aside 1 unlabelled images marked" in notes(clinics)


def test_one_image_never_fills_a_domains_share_of_the_batch(clinics):
    clinics.edit(lambda row: row["path"] == "a/cat/0.png", label="")
    data = clinics.loop().data
    assert len(data.batch(0).unlabeled.index.unique()) == 12
    clinics.edit(lambda row: row["domain"] == "a" and row["path"] != "a/cat/1.png", label="")
    with pytest.raises(InputError, match="'a' has only 1 labelled training images, so each would be 50%"):
        clinics.loop()


def test_validation_copies(clinics):
    clinics.edit(lambda row: row["path"][-6:] in ("/0.png", "/1.png") and row["domain"] == "a", split="val")
    shutil.copy(clinics.root / "b/cat/5.png", clinics.root / "a/cat/0.png")
    assert "Set aside 1 validation images" in notes(clinics) and len(clinics.loop().data.val) == 3
    shutil.copy(clinics.root / "c/cat/5.png", clinics.root / "a/cat/0.png")
    with pytest.raises(InputError, match="1 test images are identical to validation images"):
        notes(clinics)


def test_a_style_folder_may_not_hold_the_target(clinics, tmp_path):
    settings = {"TRAINER.VIEWS.strong.restyle.SOURCE": str(tmp_path / "styles"), "TEST.NO_TEST": True}
    write_image(tmp_path / "styles/art.png", 0)
    clinics.loop("MultiMatch", settings)
    shutil.copy(clinics.root / "c/dog/3.png", tmp_path / "styles/other.png")
    with pytest.raises(InputError, match=r"1 test or target images, such as .*other\.png"):
        clinics.loop("MultiMatch", settings)


def test_a_patient_column_keeps_patients_on_one_side_without_being_named(clinics):
    for number, row in enumerate(clinics.rows):
        row["Patient ID"] = f"P{number // 3}"
    clinics.edit(lambda row: False)
    split = clinics.loop(settings={"DATASET.TARGET_DOMAINS": [], "DATASET.VAL_PERCENT": 0.3}).data.split
    sides = [{each.column("patient_id") for each in part} for part in (split.labeled, split.val, split.test)]
    assert all(sides) and sum(map(len, sides)) == len(set.union(*sides))
    for number, row in enumerate(clinics.rows):
        row["Patient ID"] = f"P{number % 12}"
    clinics.edit(lambda row: False)
    with pytest.raises(InputError, match="put the domain's name before them"):
        clinics.loop()


def test_no_model_is_scored_on_what_it_or_its_predecessor_learned_from(clinics, tmp_path, capsys):
    clinics.train(tmp_path / "run")
    with pytest.raises(InputError, match=r"identical to images that .*run/model\.safetensors was trained on"):
        clinics.loop(settings={"MODEL.INIT_WEIGHTS": str(tmp_path / "run"), "DATASET.TARGET_DOMAINS": "a"})
    clinics.edit(lambda row: row["path"].startswith("a/cat/1"), domain="c")
    assert main(["train", "--eval-only", "--model-dir", str(tmp_path / "run")]) == 2
    assert "that the model was trained or selected on" in capsys.readouterr().err


def test_names_in_any_bytes_or_script_reach_the_figures(toy, tmp_path, recwarn):
    for number in range(48):
        domain, name = (
            [b"h\xf4pital", "東京".encode()][number % 2],
            [b"b\xe9nin", "悪性".encode()][number // 2 % 2],
        )
        write_image(
            tmp_path / "data" / os.fsdecode(b"/".join([domain, name, b"\xff%d.png" % number])), number
        )
    flags = [
        "--dataset-config-file",
        str(toy.file),
        "--root",
        str(tmp_path / "data"),
        "--output-dir",
        str(tmp_path / "out"),
    ]
    assert (
        main(
            [
                "ablate",
                "--trainers",
                "MultiMatch",
                *flags,
                "DATASET.NAME",
                "folder",
                "DATASET.TARGET_DOMAINS",
                "[]",
            ]
        )
        == 0
    )
    (figure,) = tmp_path.glob("out/figures/*/confusions.svg")
    assert "悪性" in figure.read_text("utf-8") and "b\\xe9nin" in figure.read_text("utf-8")
    result = json.loads(next(tmp_path.glob("out/runs/*/result.json")).read_text())
    assert result["classes"] == ["b\\xe9nin", "悪性"] and not any(
        "Glyph" in str(each.message) for each in recwarn
    )
