import numpy as np
import pytest
import torch
from scipy import optimize, special, stats
from sklearn import metrics

from dassl_ssdg.evaluation import intervals
from dassl_ssdg.evaluation.calibrating import fit_calibration, fit_temperature, threshold
from dassl_ssdg.evaluation.metrics import calibration_error, full_scores
from dassl_ssdg.modeling.calibration import scaled

CLASSES = ["a", "b", "c", "absent"]
THRESHOLDS = [0.3, 0.5, 0.2, None]


def made_up(seed, count=150):
    """Rounded, so that scores tie."""
    random = np.random.default_rng(seed)
    labels = random.choice(3, count, p=[0.6, 0.25, 0.15])
    logits = (random.normal(size=(count, 4)) + 1.5 * np.eye(4)[labels]).round()
    return labels, special.softmax(logits, 1).astype(np.float32), random.integers(0, count // 3, count)


def by_scikit_learn(labels, probabilities, label):
    truth, guess, above = (
        labels == label,
        probabilities.argmax(1) == label,
        probabilities[:, label] > THRESHOLDS[label],
    )
    return {
        "sensitivity": metrics.recall_score(truth, guess),
        "specificity": metrics.recall_score(~truth, ~guess),
        "auc": metrics.roc_auc_score(truth, probabilities[:, label]),
        "sensitivity_at_threshold": metrics.recall_score(truth, above),
        "specificity_at_threshold": metrics.recall_score(~truth, ~above),
    }


@pytest.mark.parametrize("seed", range(3))
def test_each_classs_scores_are_scikit_learns(seed):
    labels, probabilities, _ = made_up(seed)
    per_class = full_scores(labels, probabilities, CLASSES, THRESHOLDS)["per_class"]
    assert list(per_class) == CLASSES[:3]
    for label, scores in enumerate(per_class.values()):
        for name, expected in by_scikit_learn(labels, probabilities, label).items():
            assert scores[name] == pytest.approx(100 * expected), name


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_the_intervals_are_scipys_over_whole_groups(monkeypatch):
    labels, probabilities, groups = made_up(0)
    names = np.unique(groups.astype(str))
    monkeypatch.setattr(intervals, "MAX_DRAWS_AT_ONCE", 16 * len(labels))
    found = intervals.bootstrap_intervals(labels, probabilities, groups.astype(str), CLASSES, THRESHOLDS, 40)

    def statistic(drawn):
        rows = np.concatenate([np.flatnonzero(groups.astype(str) == names[each]) for each in drawn])
        truth, guess = labels[rows], probabilities[rows].argmax(1)
        overall = metrics.accuracy_score(truth, guess), metrics.balanced_accuracy_score(truth, guess)
        return 100 * np.array([*overall, *by_scikit_learn(truth, probabilities[rows], 2).values()])

    options = {"n_resamples": 40, "batch": 16, "method": "percentile", "vectorized": False}
    rng = np.random.default_rng(intervals.SEED)
    expected = stats.bootstrap([np.arange(len(names))], statistic, rng=rng, **options).confidence_interval
    ours = [found["accuracy"], found["balanced_accuracy"], *found["per_class"]["c"].values()]
    np.testing.assert_allclose(
        [[each["low"], each["high"]] for each in ours], np.transpose(expected), rtol=1e-6
    )
    assert found["groups"] == len(names)


def test_a_single_class_has_a_sensitivity_and_nothing_that_needs_another():
    labels, probabilities = np.zeros(30, int), made_up(0, 30)[1]
    scores = full_scores(labels, probabilities, CLASSES, THRESHOLDS)
    bounds = intervals.bootstrap_intervals(
        labels, probabilities, list(map(str, range(30))), CLASSES, THRESHOLDS, 20
    )
    assert scores["auc"] is None and "specificity" not in scores["per_class"]["a"]
    assert set(bounds["per_class"]["a"]) == {"sensitivity", "sensitivity_at_threshold"}


@pytest.mark.parametrize("specificity", [0.5, 0.9, 0.95])
def test_a_threshold_is_the_most_sensitive_one_with_that_specificity(specificity):
    labels, probabilities, _ = made_up(1)
    truth, scores = labels == 1, probabilities[:, 1]
    false_alarms, hits, _ = metrics.roc_curve(truth, scores, drop_intermediate=False)
    above = scores > threshold(scores[~truth], specificity)
    assert (~above[~truth]).mean() >= specificity
    assert above[truth].mean() == pytest.approx(hits[false_alarms <= 1 - specificity + 1e-9].max())


@pytest.mark.parametrize("excess", [0.4, 4.0])
def test_the_temperature_has_the_least_log_loss_and_undoes_an_excess_of_confidence(excess):
    logits = 2 * torch.randn(4000, 5)
    labels, probabilities = logits.softmax(1).multinomial(1)[:, 0], (excess * logits).softmax(1)
    best = optimize.minimize_scalar(
        lambda each: torch.nn.functional.cross_entropy(excess * logits.double() / each, labels).item(),
        bounds=(0.1, 10),
    )
    temperature = fit_temperature(labels.numpy(), probabilities.numpy())
    assert temperature == pytest.approx(best.x, rel=0.01) and temperature == pytest.approx(excess, rel=0.1)
    before, after = (
        calibration_error(labels.numpy(), scaled(probabilities, each).numpy()) for each in (1, temperature)
    )
    assert after < before / 4


def test_a_validation_set_with_no_mistake_does_not_make_the_model_certain():
    labels = np.arange(40) % 2
    probabilities = np.float32([[0.8, 0.2], [0.2, 0.8]])[labels]
    (temperature,) = fit_calibration(labels, {"global": probabilities}, 0.9, True).temperatures.values()
    assert 0.9 < scaled(torch.from_numpy(probabilities), temperature).max() < 0.99
    assert not fit_calibration(labels[:6], {"global": probabilities[:6]}, 0.9, True).temperatures
