"""Each rule over several steps, beside a loop in plain numbers."""

import math
from statistics import fmean, pvariance, variance

import pytest
import torch

from dassl_ssdg.core.part import SharedState
from dassl_ssdg.modeling.outputs import Prediction
from dassl_ssdg.pseudo_labeling.candidates import Candidates
from dassl_ssdg.pseudo_labeling.debiasing import Debiased
from dassl_ssdg.pseudo_labeling.thresholds import CurriculumFilter, SelfAdaptiveFilter, SoftGaussianFilter
from dassl_ssdg.pseudo_labeling.uncertainty import UncertaintyFilter

CLASSES = range(3)


@pytest.fixture
def steps():
    """Six batches of 8 guesses, from a pool of 10."""
    return [
        ((2 * torch.randn(8, 3) + torch.tensor([1, 0, -1])).softmax(1), torch.randperm(10)[:8])
        for _ in range(6)
    ]


def weigh(rule, guesses, index):
    return rule(Candidates(guesses[None], None, index))[0].tolist()


def blend(old, new):
    return [0.7 * one + 0.3 * other for one, other in zip(old, new)]


def test_flexmatch(steps):
    rule, records, seen = CurriculumFilter(3, 10, 0.8), [None] * 10, set()
    for guesses, index in steps:
        learned = [records.count(each) / max(map(records.count, [*CLASSES, None])) for each in CLASSES]
        expected = []
        for row, image in zip(guesses.tolist(), index.tolist()):
            best = row.index(max(row))
            expected.append(max(row) >= 0.8 * learned[best] / (2 - learned[best]))
            records[image] = best if max(row) >= 0.8 else records[image]
        assert weigh(rule, guesses, index) == expected
        seen.update(expected)
    assert seen == {True, False}


def test_freematch(steps):
    rule, level, mean = SelfAdaptiveFilter(3, 6, 0.7), [1 / 3], [1 / 3] * 3
    for guesses, index in steps:
        rows = guesses.tolist()
        level, mean = blend(level, [fmean(map(max, rows))]), blend(mean, map(fmean, zip(*rows)))
        expected = [max(row) >= level[0] * mean[row.index(max(row))] / max(mean) for row in rows]
        assert weigh(rule, guesses, index) == expected
    assert 0 < sum(expected) < 8


def test_softmatch(steps):
    rule, prior, moments = SoftGaussianFilter(3, 6, 0.7), None, [1 / 3, 1]
    for guesses, index in steps:
        rows = guesses.tolist()
        seen = list(map(fmean, zip(*rows)))
        prior = blend(prior, seen) if prior else seen
        aligned = [[p * (1 / 3 + 1e-6) / (share + 1e-6) for p, share in zip(row, prior)] for row in rows]
        confidence = [max(row) / sum(row) for row in aligned]
        moments = blend(moments, [fmean(confidence), variance(confidence)])
        expected = [math.exp(-(min(each - moments[0], 0) ** 2) / (2 * moments[1] / 4)) for each in confidence]
        assert weigh(rule, guesses, index) == pytest.approx(expected, abs=1e-5)
    assert min(expected) < 0.95


def test_debiaspl(steps):
    labeler, bias = Debiased(SharedState(), 3, 6, 0.5, 0.7), [1 / 3] * 3
    for guesses, _ in steps:
        scaled = [[p / share**0.5 for p, share in zip(row, bias)] for row in guesses.tolist()]
        expected = torch.tensor([[each / sum(row) for each in row] for row in scaled])
        torch.testing.assert_close(labeler.guess(Prediction(None, guesses.log(), None)), expected)
        bias = blend(bias, guesses.mean(0).tolist())


def test_uplms_gate(toy):
    network = toy.loop().network
    rule, features, guesses = UncertaintyFilter(network, 0.5), 2.5 * torch.randn(20, 32), torch.rand(20, 7)
    rule.random.manual_seed(3)
    kept = torch.rand(10, 20, 32, generator=torch.Generator().manual_seed(3)) >= 0.2
    expected = []
    for image in range(20):
        logits = [
            network.head.linear(features[image] * mask[image] / 0.8)[guesses[image].argmax()].item()
            for mask in kept
        ]
        expected.append(1 - math.tanh(pvariance(logits)) >= 0.5)
    assert rule(Candidates(guesses[None], features[None], None))[0].tolist() == expected
    assert 0 < sum(expected) < 20


def test_the_teacher_is_the_students_mean_and_then_its_moving_average(toy):
    loop, history = toy.loop("MeanTeacher", {"TRAINER.PSEUDO_LABELER.DECAY": 0.6}), []
    for _ in range(3):
        loop.step()
        history.append(loop.network.head.class_weights.detach().clone())
    expected = 0.6 * (history[0] + history[1]) / 2 + 0.4 * history[2]
    torch.testing.assert_close(loop.trainer.pseudo_labeler.teacher.network.head.class_weights, expected)


@pytest.mark.parametrize(
    ("given", "steps", "decay"), [(None, 4000, 0.999), (None, 200, 0.99), (None, 1, 0), (0.5, 9, 0.5)]
)
def test_running_means_keep_pace_with_a_short_run(given, steps, decay):
    assert SelfAdaptiveFilter(3, steps, given).decay == pytest.approx(decay)
