import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from dassl_ssdg.core.part import SharedState
from dassl_ssdg.modeling.outputs import Prediction
from dassl_ssdg.pseudo_labeling.candidates import Candidates, reduce_candidates
from dassl_ssdg.pseudo_labeling.filters import ConfidenceFilter, EntropyFilter, PrototypeConformityFilter
from dassl_ssdg.pseudo_labeling.labelers import LocalGlobal


@pytest.mark.parametrize(
    ("fusion", "expected"),
    [
        ("local", [[0.96, 0.04], [0.6, 0.4]]),
        ("max", [[0.96, 0.04], [0.1, 0.9]]),
        ("avg", [[0.58, 0.42], [0.35, 0.65]]),
    ],
)
def test_local_and_global_predictions_are_joined(fusion, expected):
    own, overall = torch.tensor([[0.96, 0.04], [0.6, 0.4]]), torch.tensor([[0.2, 0.8], [0.1, 0.9]])
    found = LocalGlobal(fusion).guess(Prediction(None, overall.log(), own.log()))
    torch.testing.assert_close(found, torch.tensor(expected))


def test_confidence_at_the_threshold_is_kept():
    probabilities = torch.tensor([[[0.75, 0.25], [0.26, 0.74]]])
    assert ConfidenceFilter(0.75)(Candidates(probabilities, None, None)).tolist() == [[1, 0]]


@pytest.mark.parametrize("quantile", [0.9, 0.3, 0])
def test_the_label_is_the_mean_of_the_views_under_the_entropy_threshold(quantile):
    probabilities = (2 * torch.randn(3, 8, 4)).softmax(2)
    entropies = [[-sum(p * math.log(p) for p in row) for row in view] for view in probabilities.tolist()]
    threshold = np.percentile(entropies, 100 * quantile)
    labels = reduce_candidates(probabilities, EntropyFilter(quantile)(Candidates(probabilities, None, None)))
    for image in range(8):
        left = [probabilities[view, image] for view in range(3) if entropies[view][image] < threshold]
        assert labels.weights[image] == bool(left)
        if left:
            torch.testing.assert_close(labels.soft[image], sum(left) / len(left))
    assert labels.soft.isfinite().all()


def test_conformity_is_the_distance_to_the_guessed_class_and_a_class_may_have_no_prototype():
    rule = PrototypeConformityFilter(SharedState(), num_classes=3, feature_dim=2, radius=1.1, least=0, most=1)
    labeled = SimpleNamespace(
        labels=torch.tensor([0, 0, 1]), features=torch.tensor([[4.0, 1], [2, -1], [0, 5]])
    )
    rule.prototypes.before_epoch(labeled)
    assert rule.prototypes.vectors.tolist() == [[1, 0], [0, 1], [0, 0]]
    # Distances: sqrt(0.8) to class 0, sqrt(1.6 + 1.6) to class 0, sqrt(0.4) to class 1, and no prototype.
    features = torch.tensor([[[30.0, 40], [-3, 4], [3, 4], [3, 4]]])
    assert rule(Candidates(torch.eye(3)[None, [0, 0, 1, 2]], features, None)).tolist() == [[1, 0, 1, 0]]


@pytest.mark.parametrize(("radius", "count"), [(1e-6, 2), (0.5, 6), (9, 19)])
def test_conformity_never_keeps_all_or_nothing(radius, count):
    rule = PrototypeConformityFilter(SharedState(), num_classes=1, feature_dim=2, radius=radius)
    rule.prototypes.before_epoch(SimpleNamespace(labels=torch.tensor([0]), features=torch.eye(1, 2)))
    angles = 0.08 * torch.arange(20, 0, -1)
    kept = rule(Candidates(torch.ones(1, 20, 1), torch.stack([angles.cos(), angles.sin()], 1)[None], None))
    assert kept[0].tolist() == [0] * (20 - count) + [1] * count
