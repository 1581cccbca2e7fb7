import csv
import json

import numpy as np
import pytest
import torch
from sklearn import metrics

from dassl_ssdg.core.files import write_csv
from dassl_ssdg.data.records import NO_LABEL
from dassl_ssdg.evaluation.metrics import full_scores
from dassl_ssdg.evaluation.pseudo_labels import PseudoLabelTally
from dassl_ssdg.evaluation.shifts import odd_backgrounds, shifted_batches
from dassl_ssdg.modeling.fusion import task_shares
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


@pytest.mark.parametrize("seed", range(5))
def test_scores_agree_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    labels, probabilities = (
        random.integers(5, size=60),
        random.dirichlet(np.ones(6), 60).round(1),
    )  # with ties
    scores, guesses = full_scores(labels, probabilities, "abcdef"), probabilities.argmax(1)
    expected = metrics.precision_recall_fscore_support(
        labels, guesses, labels=range(5), average="macro", zero_division=0
    )
    assert [scores[f"macro_{name}"] / 100 for name in ("precision", "recall", "f1")] == pytest.approx(
        expected[:3]
    )
    assert scores["auc"] / 100 == pytest.approx(
        metrics.roc_auc_score(np.eye(5)[labels], probabilities[:, :5])
    )
    assert scores["confusion"] == metrics.confusion_matrix(labels, guesses, labels=range(6)).tolist()


@pytest.mark.parametrize("trainer", ["MultiMatch", "MultiStyle-SSDG"])
@pytest.mark.parametrize("fusion", ["global", "avg", "avg_all", "max", "avg_logits"])
def test_the_tasks_shares_rebuild_the_fusion_and_reach_the_result(toy, trainer, fusion):
    loop = toy.loop(trainer, {"TEST.FUSION": fusion})
    loop.step()
    ((prediction, fused),) = loop.evaluator.predict([loop.data.test.images.take(torch.arange(35))])
    logits, shares = (
        torch.cat([prediction.per_task, prediction.logits[None]]),
        task_shares(prediction, fusion),
    )
    if fusion != "avg_logits":
        np.testing.assert_allclose((shares[..., None] * logits.softmax(2)).sum(0), fused[fusion], atol=1e-6)
    elif trainer == "MultiMatch":
        np.testing.assert_allclose((shares[..., None] * logits).sum(0).softmax(1), fused[fusion], atol=1e-6)
    for scores, own, share in zip(
        loop.evaluator.score(loop.evaluator.outputs(loop.data.test))["tasks"], logits, shares, strict=True
    ):
        expected = [own.argmax(1) == loop.data.test.labels, own.softmax(1).amax(1), share]
        found = [scores[name] for name in ("accuracy", "confidence", "fusion_share")]
        assert found == pytest.approx([100 * each.float().mean().item() for each in expected], abs=1e-3)


def test_nothing_in_a_result_or_a_checkpoint_grows_with_the_square_of_the_classes():
    scores = full_scores(np.arange(10), np.eye(10, 20_000, dtype=np.float32), list(map(str, range(20_000))))
    assert scores["accuracy"] == 100 and len(json.dumps(scores)) < 2000
    assert PseudoLabelTally(20_000).counts.numel() < 200_000


def test_a_lone_filters_own_scores_are_those_of_the_kept_pseudo_labels(toy, tmp_path):
    quality = toy.train(
        tmp_path, "FixMatch", {"TRAINER.FILTERS": {"confidence": False, "entropy.QUANTILE": 0.4}}
    )["pseudo_labels"]
    expected = [quality["keep_rate"], quality["all"]["accuracy"], quality["kept"]["accuracy"]]
    assert list(quality["filters"]["entropy"].values()) == pytest.approx(expected) and 0 < expected[0] < 100
