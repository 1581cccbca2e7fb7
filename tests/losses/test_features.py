import itertools
import math
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F

from dassl_ssdg.core.part import SharedState
from dassl_ssdg.losses.classification import ConsistencyLoss
from dassl_ssdg.losses.features import (
    PrototypeConformityLoss,
    SemanticAlignmentLoss,
    SupervisedContrastiveLoss,
)

CASES = {
    "mixed": ([0, 0, 1, 1, 1, 2], [1, 1, 1, 0, 1, 1]),
    "nothing kept": ([0, 0, 1, 1, 1, 2], [0, 0, 0, 0, 0, 0]),
    "one kept": ([0, 0, 1, 1, 1, 2], [0, 1, 0, 0, 0, 0]),
    "no positive pair": ([0, 1, 2, 0, 1, 2], [1, 1, 1, 0, 0, 0]),
}


@pytest.fixture(params=CASES.values(), ids=CASES)
def case(request):
    classes, weights = request.param
    kept = [row for row, weight in enumerate(weights) if weight]
    return torch.randn(6, 4, requires_grad=True), torch.tensor(classes), torch.tensor(weights).float(), kept


def check(loss, case, terms):
    features, classes, weights, _ = case
    value = loss.compare(features, classes, weights)
    assert value.item() == pytest.approx(sum(terms) / len(terms) if terms else 0, rel=1e-4, abs=1e-6)
    (gradient,) = torch.autograd.grad(value, features)
    assert gradient.isfinite().all() and not gradient[weights == 0].any()


def test_conformity_passes_over_a_class_with_no_label(case):
    features, classes, _, kept = case
    loss, anchors = PrototypeConformityLoss(SharedState(), 3, 4), torch.randn(2, 4)
    loss.prototypes.before_epoch(SimpleNamespace(labels=torch.tensor([0, 1]), features=anchors))
    unit, centres = F.normalize(features), F.normalize(anchors)
    check(
        loss,
        case,
        [(unit[row] - centres[classes[row]]).square().sum().item() for row in kept if classes[row] < 2],
    )


def test_alignment(case):
    features, classes, _, kept = case
    pairs = [(one, other) for one, other in itertools.combinations(kept, 2) if classes[one] == classes[other]]
    unit = F.normalize(features)
    check(
        SemanticAlignmentLoss(),
        case,
        [(unit[one] - unit[other]).square().sum().item() for one, other in pairs],
    )


def test_supervised_contrastive(case):
    features, classes, _, kept = case
    loss = SupervisedContrastiveLoss(4)
    unit, terms = F.normalize(loss.project(features)), []
    for anchor in kept:
        scores = {row: math.exp((unit[anchor] @ unit[row]).item() / 0.1) for row in kept if row != anchor}
        shares = [
            score / sum(scores.values()) for row, score in scores.items() if classes[row] == classes[anchor]
        ]
        terms += [-sum(map(math.log, shares)) / len(shares)] if shares else []
    check(loss, case, terms)


@pytest.mark.parametrize(("progress", "weight"), [(0, 0), (0.1, 1), (0.2, 2), (0.9, 2)])
def test_the_ramp_is_a_fraction_of_the_run(progress, weight):
    loss = ConsistencyLoss(weight=2, ramp_up=0.2)
    loss.progress = progress
    assert loss.current_weight == pytest.approx(weight)
