import csv

import numpy as np
import pytest
import torch

from dassl_ssdg.data.records import NO_LABEL
from dassl_ssdg.evaluation.metrics import full_scores
from dassl_ssdg.evaluation.pseudo_labels import PseudoLabelTally
from dassl_ssdg.evaluation.shifts import odd_backgrounds, shifted_batches
from dassl_ssdg.files import write_csv
from dassl_ssdg.pseudo_labeling.candidates import PseudoLabels


def test_scores_on_worked_numbers_with_a_class_that_is_absent():
    probabilities = np.array([[0.9, 0.1, 0], [0.9, 0.1, 0], [0.3, 0.7, 0], [0.45, 0.55, 0]])
    scores = full_scores(np.array([0, 0, 0, 1]), probabilities, "abc")
    expected = {
        "accuracy": 75,
        "balanced_accuracy": 100 * (2 / 3 + 1) / 2,
        "macro_precision": 100 * (1 + 1 / 2) / 2,
        "macro_f1": 100 * (4 / 5 + 2 / 3) / 2,
        "auc": 100 * 2 / 3,
        "calibration_error": 100 * (2 * 0.1 + 0.7 + 0.45) / 4,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert scores["confusion"] == [[2, 1, 0], [0, 1, 0], [0, 0, 0]] and list(scores["per_class"]) == [
        "a",
        "b",
    ]
    assert full_scores(np.zeros(4, int), probabilities, "abc")["auc"] is None


def test_pseudo_label_quality_before_and_after_the_filters():
    tally = PseudoLabelTally(2)
    guesses = PseudoLabels(torch.eye(2)[[0, 1, 1, 0, 1]], torch.tensor([1, 0, 0.5, 0, 1]))
    tally.add(guesses, torch.tensor([0, 0, 1, 1, NO_LABEL]))
    quality = tally.drain()
    assert (quality["keep_rate"], quality["all"]["macro_f1"], quality["kept"]["macro_f1"]) == (60, 50, 100)
    assert tally.drain() is None


@pytest.mark.parametrize("shift", ["style", "corruption"])
def test_every_method_meets_the_same_shifted_images(toy, shift):
    sets = [
        toy.loop(trainer, {"SEED": seed}).data.test.images
        for trainer, seed in [("FixMatch", 1), ("StyleMatch", 2)]
    ]
    one, other = (torch.cat(list(shifted_batches(images, shift))) for images in sets)
    assert torch.equal(one, other)
    assert (one != sets[0].take(torch.arange(35))).flatten(1).any(1).all()


def test_the_background_shift_is_the_third_with_the_oddest_borders(toy):
    data = toy.loop().data
    # Toy images grow lighter with their class, so the first and the last class lie farthest from the mean.
    labels = data.test.labels[odd_backgrounds(data.test.images, [data.pool.images])].tolist()
    assert len(labels) == 12 and labels.count(0) == labels.count(6) == 5


def test_shifts_and_groups_reach_the_result(toy, tmp_path):
    test = toy.train(
        tmp_path, settings={"TEST.SHIFTS": "style,corruption,background", "TEST.GROUP_BY": "domain"}
    )["test"]
    assert {name: each["count"] for name, each in test["shifts"].items()} == {
        "style": 35,
        "corruption": 35,
        "background": 12,
    }
    assert test["groups"]["domain"]["sketch"]["accuracy"] == test["accuracy"]


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(tmp_path / "a.csv", [["=1+1", "@a", "a,b", -1.5, "-1", "-1+A1"]])
    assert list(csv.reader((tmp_path / "a.csv").read_text().splitlines())) == [
        ["'=1+1", "'@a", "a,b", "-1.5", "-1", "'-1+A1"]
    ]
