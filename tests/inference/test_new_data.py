import csv
import json
import shutil

import numpy as np
import pytest
import torch
from toy import Clinics, contents, write_image

import dassl_ssdg
from dassl_ssdg.cli import main
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.data.records import Record
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.inference.mistakes import grad_cam
from dassl_ssdg.inference.suggest import doubtful_labels, worth_labeling
from dassl_ssdg.reports.metadata import subsets

SCRIPT = "<script>x</script>"
SETTINGS = {"DATASET": {"LABELS_PER_CLASS": 2, "VAL_PERCENT": 0.45}, "TEST": {"BOOTSTRAP": 50, "PAGE": True}}


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    clinics = Clinics(tmp_path_factory.mktemp("clinics"))
    clinics.edit(lambda row: row["path"] == "c/cat/0.png", sex=SCRIPT, label="dog")
    clinics.edit(lambda row: row["path"] == "c/dog/0.png", sex="=1+1", label="cat")
    folder = tmp_path_factory.mktemp("run")
    clinics.train(folder, "FixMatch", SETTINGS | {"TRAIN.MAX_STEPS": 20})
    return clinics, folder


def test_a_model_file_alone_repeats_its_runs_scores(trained, tmp_path):
    clinics, folder = trained
    model, sheet = shutil.copy(folder / "model.safetensors", tmp_path), str(clinics.root / "sheet.csv")
    assert main(["evaluate", model, sheet, "--target-domains", "c", "--output-dir", str(tmp_path / "e")]) == 0
    own, again = (json.loads((each / "result.json").read_text())["test"] for each in (folder, tmp_path / "e"))
    assert (
        again == own
        and own["temperature"] != 1
        and "sensitivity_at_threshold" in own["intervals"]["per_class"]["cat"]
    )
    assert (tmp_path / "e/predictions.csv").read_bytes() == (folder / "predictions.csv").read_bytes()
    assert main(["report", str(tmp_path / "e"), "--no-figures", "--metrics", "class.cat.auc.low"]) == 0
    assert (
        f"{own['intervals']['per_class']['cat']['auc']['low']:.2f}" in (tmp_path / "e/table.md").read_text()
    )


def test_predictions_keep_the_sheets_columns_and_the_page_keeps_text_as_text(trained):
    _, folder = trained
    rows, page = rows_of(folder / "predictions.csv"), (folder / "page.html").read_text()
    assert list(rows[0]) == [
        "path",
        "label",
        "prediction",
        "confidence",
        "domain",
        "p_cat",
        "p_dog",
        "split",
        "sex",
    ]
    assert {row["sex"] for row in rows} == {"f", "m", SCRIPT, "'=1+1"}
    assert SCRIPT not in page and "&lt;script&gt;" in page
    assert (
        page.count("data:image/jpeg")
        == 2 * min(12, sum(row["label"] != row["prediction"] for row in rows))
        > 0
    )
    val = rows_of(folder / "val_predictions.csv")
    assert len(val) == 20 and {row["domain"] for row in val} == {"a", "b"}


def test_a_folder_of_one_class_is_scored_in_the_models_terms(trained, tmp_path):
    for number in range(3):
        write_image(tmp_path / f"new/Dog/{number}.png", number, 150)
    result = dassl_ssdg.evaluate(trained[1], tmp_path / "new", tmp_path / "e", quiet=True)
    assert list(result["test"]["per_class"]) == ["dog"] and result["test"]["auc"] is None
    assert (tmp_path / "e/page.html").exists()


def test_an_unknown_class_a_training_image_and_a_used_folder_are_refused(trained, tmp_path):
    clinics, folder = trained
    write_image(tmp_path / "new/puppy/0.png", 99)
    before = contents(folder)
    for data, output, settings, message in [
        (tmp_path / "new", tmp_path / "e", {}, "no class 'puppy'"),
        (clinics.root / "sheet.csv", tmp_path / "e", {}, "inflate"),
        (clinics.root / "sheet.csv", folder, {"DATASET.TARGET_DOMAINS": "c"}, "another run"),
        (tmp_path / "new", tmp_path / "e", {"INPUT.SIZE": 32}, "its own config"),
    ]:
        with pytest.raises(InputError, match=message):
            dassl_ssdg.evaluate(folder, data, output, settings)
    assert contents(folder) == before and not (tmp_path / "e").exists()
    renamed = {"DATASET.MERGE_CLASSES": "{dog: puppy}", "TEST.PAGE": False}
    assert (
        dassl_ssdg.evaluate(folder, tmp_path / "new", tmp_path / "e", renamed, quiet=True)["test"]["count"]
        == 1
    )


def test_a_model_merges_new_labels_as_it_did_in_training(toy, tmp_path):
    changes = {"MERGE_CLASSES": "{dog: dog, other: rest}", "DROP_CLASSES": "person"}
    own = toy.train(tmp_path / "run", "Supervised", {"DATASET": changes})["test"]
    again = dassl_ssdg.evaluate(tmp_path / "run", toy.images / "sketch", tmp_path / "e", quiet=True)["test"]
    assert again["confusion"] == own["confusion"] and again["count"] == 30


def test_numbers_fall_into_ranges_and_ids_are_left_out():
    ages = [*map(str, range(5, 85, 2)), "", "unknown", "7,5"]
    records = [
        Record(str(row), row % 2, "a", metadata={"age": age, "name": f"x{row}", "dx": str(row % 2)})
        for row, age in enumerate(ages)
    ]
    found = subsets(records)
    assert list(found) == ["age"]
    assert list(found["age"]) == [*(f"{low} to under {low + 20}" for low in range(0, 100, 20)), "(unknown)"]
    assert found["age"]["0 to under 20"] == [*range(8), 42]


@pytest.mark.parametrize("backbone", ["small_cnn", "test_vit"])
def test_the_heat_lies_on_what_decides(toy, backbone):
    settings = {"INPUT.SIZE": 64, "MODEL.BACKBONE": {"NAME": backbone, "PRETRAINED": False}}
    network, blank = toy.loop("Supervised", settings).network.eval(), torch.zeros(1, 3, 64, 64)
    blank += network.mean
    marked = blank.clone()
    marked[..., :16, 48:] += 0.02 * torch.randn(3, 16, 16)
    with torch.no_grad():
        for name, parameter in network.backbone.named_parameters():
            parameter *= "pos_embed" not in name  # or the places themselves would be evidence
        with_mark, without = network.backbone((torch.cat([marked, blank]) - network.mean) / network.std)
        network.head.linear.weight.zero_()[0] = with_mark - without
    heat = grad_cam(network, marked, 0)
    assert heat[:24, 40:].max() == 1 and heat[:16, 48:].mean() > 2 * heat[32:, :32].mean()


def test_suggested_labels_come_back_without_moving_any_image(trained, tmp_path):
    clinics, folder = trained
    sheet, before = tmp_path / "next.csv", RunData(clinics.config("FixMatch", SETTINGS)).split
    assert main(["suggest", str(folder), "--count", "6", "--output", str(sheet)]) == 0
    rows = rows_of(sheet)
    assert len({row["path"] for row in rows} & {each.path for each in before.unlabeled}) == 6
    assert {row["label"] for row in rows} == {""} and {row["domain"] for row in rows} == {"a", "b"}
    with_sheet = SETTINGS | {"DATASET.EXTRA_LABELS": [str(sheet)]}
    with pytest.raises(InputError, match="no label yet"):
        RunData(clinics.config("FixMatch", with_sheet))
    corrected = before.labeled[0]
    sheet.write_text(
        "".join(["Path;Label\n", *(f"{row['path']}; DOG\n" for row in rows[:5]), f"{corrected.path};dog\n"])
    )
    assert main(["suggest", str(folder), "--output", str(sheet)]) == 2
    after = RunData(clinics.config("FixMatch", with_sheet)).split
    assert (after.val, after.test, corrected.label) == (before.val, before.test, 0)
    assert {each.path: each.label for each in after.labeled if each not in before.labeled} == dict.fromkeys(
        [corrected.path, *(row["path"] for row in rows[:5])], 1
    )
    assert len(after.unlabeled) == len(before.unlabeled) - 5


def test_suggestions_favour_rare_classes_and_take_one_of_a_group():
    random, labels = np.random.default_rng(0), np.repeat([0, 1, 2], [160, 20, 20])
    records = [Record(str(row), -1, "ab"[row // 2 % 2], group=str(row // 2)) for row in range(200)]
    labeled = [Record("", label, "a") for label in [0] * 30 + [1, 2]]
    rows = list(worth_labeling(random.normal(size=(200, 8)), 0.7 * np.eye(3)[labels] + 0.1, records, labeled))
    assert sorted(row // 2 for row in rows) == list(range(100))
    assert np.bincount(labels[rows[:12]]).tolist() == [0, 6, 6]
    assert 4 <= sum(records[row].domain == "a" for row in rows[:12]) <= 8


def test_swapped_labels_look_wrong(trained):
    labels = np.arange(90) % 3
    features = np.random.default_rng(0).normal(size=(90, 3)) + 8 * np.eye(3)[labels]
    labels[[4, 50]] = 0
    found = doubtful_labels(features, [Record(str(row), label, "a") for row, label in enumerate(labels)])
    assert sorted(each[:2] for each in found) == [(4, 1), (50, 2)]
    assert "likelier_label" in dassl_ssdg.suggest(trained[1], 5, wrong=True)
