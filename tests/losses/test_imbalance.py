import math

import pytest
import torch

from dassl_ssdg.data.sampler import ClassSampler, DomainSampler
from dassl_ssdg.engine.class_shares import class_shares
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.losses.criteria import ClassWeights, Focal, LogitAdjustment
from dassl_ssdg.pseudo_labeling.aligners import DomainPriors

SHARES = torch.tensor([0.7, 0.2, 0.1])


def probability(logits, label):
    return math.exp(logits[label]) / sum(map(math.exp, logits))


FORMULAS = [
    (ClassWeights(SHARES), lambda z, y: -math.log(probability(z, y)) / (3 * SHARES[y].item())),
    (Focal(1.5), lambda z, y: -((1 - probability(z, y)) ** 1.5) * math.log(probability(z, y))),
    (
        LogitAdjustment(SHARES, 0.5),
        lambda z, y: (
            -math.log(probability([each + 0.5 * math.log(share) for each, share in zip(z, SHARES)], y))
        ),
    ),
]


@pytest.mark.parametrize(("criterion", "formula"), FORMULAS)
def test_a_criterion_is_its_formula(criterion, formula):
    logits, labels = torch.randn(12, 3), torch.arange(12) % 3
    expected = list(map(formula, logits.tolist(), labels.tolist()))
    assert criterion(logits, labels).tolist() == pytest.approx(expected, rel=1e-4)


def test_the_focal_loss_has_a_gradient_where_the_model_is_certain():
    logits = torch.tensor([[200.0, 0.0]], requires_grad=True)
    Focal(0.5)(logits, torch.tensor([0])).sum().backward()
    assert logits.grad.isfinite().all()


@pytest.mark.parametrize("kind", [ClassWeights, LogitAdjustment])
def test_without_evidence_the_best_logits_are_equal_and_a_class_with_no_label_is_last(kind):
    criterion, logits = kind(torch.tensor([0.7, 0.2, 0.1, 0.0])), torch.zeros(4, requires_grad=True)
    optimizer = torch.optim.SGD([logits], 2.0)
    for _ in range(200):
        optimizer.zero_grad()
        (criterion(logits.expand(3, 4), torch.arange(3)) @ SHARES).backward()
        optimizer.step()
    assert logits[:3].max() - logits[:3].min() < 0.05 and logits[3] < logits[0] - 2


@pytest.mark.parametrize("seed", range(3))
def test_a_samplers_chances_are_what_it_draws(seed):
    torch.manual_seed(seed)
    domains, labels = (torch.arange(90) >= 30).long(), SHARES.multinomial(90, True)
    balanced = ClassSampler(domains, labels, 21, seed)
    for sampler in (DomainSampler(domains, 21, seed), balanced):
        drawn = torch.cat([sampler.positions(step) for step in range(300)])
        expected = labels.bincount(sampler.chances())
        assert (labels[drawn].bincount() / len(drawn)).tolist() == pytest.approx(expected.tolist(), abs=0.02)
        assert domains[sampler.positions(5)].tolist() == [0] * 11 + [1] * 10
    for domain in (0, 1):
        shares = labels[domains == domain].bincount(balanced.chances()[domains == domain])
        assert shares[shares > 0].std() < 1e-6
    assert torch.equal(balanced.positions(7), ClassSampler(domains, labels, 21, seed).positions(7))


@pytest.mark.parametrize("bias", [[0, 0, 0], [3, 0, 0]])
def test_aligned_guesses_keep_each_domains_own_shares(bias):
    shares, domains = torch.tensor([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]), torch.arange(64) // 32
    aligner = DomainPriors(shares)
    means = [
        aligner((2 * torch.randn(1, 64, 3) + torch.tensor(bias)).softmax(2), domains).view(2, 32, 3).mean(1)
        for _ in range(400)
    ]
    torch.testing.assert_close(torch.stack(means[200:]).mean(0), shares, atol=0.02, rtol=0)


def test_class_shares_are_of_the_batches_and_of_no_hidden_label(clinics):
    clinics.edit(lambda row: row["path"].startswith("a/dog") and row["sex"] == "f", label="")
    settings = {"DATASET.VAL_PERCENT": 0, "DATALOADER.TRAIN_X.BATCH_SIZE": 8}
    shares = class_shares(RunData(clinics.config("FixMatch", settings)))
    assert shares["class_shares"].tolist() == pytest.approx([(2 / 3 + 1 / 2) / 2, (1 / 3 + 1 / 2) / 2])
    assert 0.6 < shares["domain_class_shares"][0, 0] < 2 / 3
    balanced = class_shares(
        RunData(clinics.config("FixMatch", settings | {"DATALOADER.SAMPLER": "balanced_classes"}))
    )
    assert balanced["class_shares"].tolist() == pytest.approx([0.5, 0.5])
