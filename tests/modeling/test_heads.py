import math

import pytest
import torch
import torch.nn.functional as F

from dassl_ssdg.modeling.experts import AttentionFusionHead
from dassl_ssdg.modeling.fusion import fuse
from dassl_ssdg.modeling.heads import GLOBAL, StochasticHead
from dassl_ssdg.modeling.outputs import Features, Prediction
from dassl_ssdg.modeling.views import Tasks


def test_the_fusions_on_worked_numbers():
    local = torch.tensor([[[0.6, 0.4], [0.3, 0.7]], [[0.1, 0.9], [0.55, 0.45]]])
    overall = torch.tensor([[0.8, 0.2], [0.95, 0.05]])
    expected = {
        "global": [[0.8, 0.2], [0.95, 0.05]],
        "avg": [[0.45, 0.55], [0.625, 0.375]],
        "avg_all": [[0.5, 0.5], [0.6, 0.4]],
        "max": [[0.1, 0.9], [0.95, 0.05]],
    }
    geometric = (local.prod(0).sqrt() * overall).sqrt()
    expected["avg_logits"] = (geometric / geometric.sum(1, keepdim=True)).tolist()
    found = fuse(Prediction(None, overall.log(), None, local.log()))
    torch.testing.assert_close(found, {name: torch.tensor(rows) for name, rows in expected.items()})


@pytest.mark.parametrize("purpose", ["train", "pseudo_label", "test"])
def test_the_stochastic_head_is_a_cosine_with_noise_only_in_training(purpose):
    head, features = StochasticHead(5, 3), torch.randn(4, 5)
    head.random.manual_seed(1)
    noise = torch.randn(3, 5, generator=torch.Generator().manual_seed(1)) * (purpose == "train")
    weights = head.mean + math.log(1 + math.exp(-4)) * noise
    expected = [
        [(row @ each / row.norm() / each.norm()).item() / 0.05 for each in weights] for row in features
    ]
    torch.testing.assert_close(head.classify(features, GLOBAL, purpose), torch.tensor(expected))


@pytest.fixture
def attended():
    head, rows = AttentionFusionHead(5, 3, Tasks("styles", "ab")), torch.randn(4, 5)
    task_slices = [(0, slice(0, 2)), (1, slice(2, 4))]
    return (
        head,
        rows,
        head(Features(rows, [slice(0, 4)], task_slices, rows, rows.expand(2, -1, -1), None), "train"),
    )


def test_attention_fusion_agrees_with_a_loop(attended):
    head, rows, prediction = attended
    labels, kept = torch.tensor([0, 2, 1, 1]), torch.tensor([1.0, 0, 1, 1])
    own, fused, weighted = [], [], []
    for image, row in enumerate(rows):
        shares = head.attend(row).exp() / head.attend(row).exp().sum()
        guesses = [task(row).softmax(0) for task in head.tasks]
        mixture = sum(share * guess for share, guess in zip(shares, guesses))
        torch.testing.assert_close(prediction.logits[image].softmax(0), mixture)
        own.append(-guesses[image // 2][labels[image]].log())
        fused.append(-mixture[labels[image]].log())
        weighted.append(
            kept[image] * sum(-share * guess[labels[image]].log() for share, guess in zip(shares, guesses))
        )
    expected = torch.stack([sum(own[:2]) / 2, sum(own[2:]) / 2, sum(fused) / 4])
    torch.testing.assert_close(head.labeled_terms(prediction, labels), expected)
    torch.testing.assert_close(head.unlabeled_terms(prediction, labels, kept).mean(), sum(weighted) / 4)


def test_the_attention_learns_only_from_the_fused_loss(attended):
    head, _, prediction = attended
    labels = torch.tensor([0, 2, 1, 1])
    head.unlabeled_terms(prediction, labels, torch.ones(4)).sum().backward(retain_graph=True)
    assert head.attend[0].weight.grad is None
    F.cross_entropy(prediction.logits, labels).backward()
    assert head.attend[0].weight.grad.any()
