"""Each baseline's loss, on the evidence of a real step, beside a loop over its images."""

import math
from statistics import fmean

import pytest
import torch
import torch.nn.functional as F

SOME_KEPT = {"TRAINER.FILTERS.confidence.THRESHOLD": 0.18}


def observe(toy, trainer, name, settings=None):
    """The loss, the evidence that it was given in a step with no update, and the value that it returned."""
    loop, calls = toy.loop(trainer, {"OPTIM.LR": 1e-30} | (settings or {})), []
    loss = loop.trainer.losses[name]
    loss.register_forward_hook(lambda _, inputs, output: calls.extend([inputs[0], output.item()]))
    loop.step()
    return loss, *calls


def near(value):
    return pytest.approx(float(torch.as_tensor(value).detach()), rel=1e-4, abs=1e-6)


def test_entropy_minimization(toy):
    _, evidence, value = observe(toy, "EntMin", "entropy_minimization")
    rows = evidence.unlabeled["weak"].logits.softmax(1).tolist()
    assert len(rows) == 12 and value == near(fmean(-sum(p * math.log(p + 1e-5) for p in row) for row in rows))


def test_soft_consistency_and_its_ramp(toy):
    loss, evidence, _ = observe(toy, "MeanTeacher", "soft_consistency")
    seen = evidence.pseudo_labeled["weak"]
    seen.soft.copy_(torch.rand_like(seen.soft))
    pairs = zip(seen.prediction.logits.softmax(1).tolist(), seen.soft.tolist())
    assert loss(evidence).item() == near(fmean(sum((p - q) ** 2 for p, q in zip(*pair)) for pair in pairs))
    loss.progress = 0.125 * 2 / 5
    assert loss.current_weight == near(math.exp(-5 * (1 - 2 / 5) ** 2))


def test_adaptive_margin(toy):
    loss, evidence, value = observe(
        toy, "DebiasPL", "adaptive_margin", SOME_KEPT | {"TRAINER.PSEUDO_LABELER.DECAY": 0}
    )
    seen = evidence.pseudo_labeled["strong"]
    shifted = seen.prediction.logits + 0.5 * loss.bias.mean.log()
    terms = [
        -row.log_softmax(0)[label] * kept for row, label, kept in zip(shifted, seen.classes, seen.weights)
    ]
    assert value > 0 and value == near(sum(terms) / 21)


@pytest.mark.parametrize("kept", [[1, 0, 1] * 7, [0] * 21])
def test_fairness(toy, kept):
    loss, evidence, _ = observe(toy, "FreeMatch", "fairness", {"TRAINER.LOSSES.fairness.DECAY": 0})
    seen = evidence.pseudo_labeled["strong"]
    seen.weights.copy_(torch.tensor(kept))

    def per_pick(rows):
        picks = [row.index(max(row)) for row in rows]
        ratios = [
            fmean(column) / (picks.count(each) / len(rows)) if each in picks else 0
            for each, column in enumerate(zip(*rows))
        ]
        return [ratio / sum(ratios) for ratio in ratios]

    strong = [row for row, weight in zip(seen.prediction.logits.softmax(1).tolist(), kept) if weight]
    terms = zip(per_pick(seen.soft.tolist()), per_pick(strong)) if strong else ()
    assert loss(evidence).item() == near(sum(wanted * math.log(found + 1e-12) for wanted, found in terms))


@pytest.mark.parametrize("name", ["domain_conformity", "domain_alignment"])
def test_fbc_sa(toy, name):
    loss, evidence, value = observe(toy, "FBC-SA", name, SOME_KEPT)
    seen, vectors, partners = (
        evidence.pseudo_labeled["weak"],
        loss.prototypes.vectors,
        loss.prototypes.partners(),
    )
    assert (partners != torch.arange(3)).all() and vectors.norm(dim=2).allclose(torch.ones(3, 7))
    random, total = torch.Generator().manual_seed(loss.random.initial_seed()), 0
    for domain in range(3):
        depth = int(torch.randint(2, 4, (), generator=random))
        for row in range(7 * domain, 7 * domain + 7):
            unit = F.normalize(seen.prediction.features.overall[row], dim=0)
            own, other = vectors[domain] @ unit, vectors[partners[domain]] @ unit
            ranked = sorted(own.tolist(), reverse=True)
            conformity = -(own.log_softmax(0) + other.log_softmax(0))[seen.classes[row]]
            alignment = 2 - ranked[0] - other[own.argmax()] + fmean(ranked[1:depth])
            total += seen.weights[row] * (conformity if name == "domain_conformity" else alignment) / 7
    assert value > 0 and value == near(total / 3)


def test_upcsc(toy):
    loss, evidence, value = observe(toy, "UPCSC", "proxy_contrastive", SOME_KEPT)
    proxies, samples = F.normalize(loss.project_classes(evidence.head.class_weights)), []
    for seen in evidence.pseudo_labeled.values():
        for row in (
            row for row in range(21) if row % 7 >= 3
        ):  # each domain has 3 labelled images, then 4 others
            soft = seen.soft[row].tolist()
            shares = (
                {soft.index(max(soft)): 1}
                if seen.weights[row]
                else {at: p for at, p in enumerate(soft) if p > 1 / 7}
            )
            samples.append(
                (F.normalize(loss.project_features(seen.prediction.features.overall[row]), dim=0), shares)
            )
    terms = []
    for unit, shares in samples:
        positive = (unit @ sum(share * proxies[each] for each, share in shares.items())).exp()
        negatives = [
            (unit @ other).exp()
            for other, its in samples
            if shares.keys().isdisjoint(its) and unit @ other >= 1e-6
        ]
        terms.append(-(positive / (positive + sum(negatives))).log())
    assert value == near(sum(terms) / 24)


@pytest.mark.parametrize("by_position", [True, False])
def test_rsc(toy, by_position):
    loss, evidence, _ = observe(toy, "RSC", "self_challenging")
    maps, classes, linear = torch.rand(10, 32, 3, 3), torch.arange(10) % 7, evidence.head.linear
    masks, harms = [], []
    for planes, label in zip(maps, classes):
        mask, slopes = torch.ones(32, 9), linear.weight[label].detach()
        if by_position:
            mask[:, (slopes @ planes.flatten(1)).argsort()[-3:]] = 0
        else:
            mask[slopes.argsort()[-10:]] = 0
        masks.append(mask.view(32, 3, 3))
        before, after = (
            linear(each.mean((1, 2))).softmax(0)[label].item() for each in (planes, planes * masks[-1])
        )
        harms.append(max(before - after - 1e-4, 0))
    expected = [
        mask if harm > sorted(harms)[-4] else torch.ones_like(mask) for mask, harm in zip(masks, harms)
    ]
    assert sum(not mask.all() for mask in expected) == 3
    assert torch.equal(loss.mask(maps, classes, by_position), torch.stack(expected))
