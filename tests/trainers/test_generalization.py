"""The supervised baselines DAEL, FACT, MLDG, MASF, MetaReg, SNR and FSDCL, beside slow, obvious versions."""

import copy
import itertools
import math
from statistics import fmean

import pytest
import torch
import torch.nn.functional as F
from toy import keeping_some, same, trained

from dassl_ssdg.core.registry import HEAD_REGISTRY
from dassl_ssdg.data.batch import Batch
from dassl_ssdg.modeling.style_inserts import FeatureStylization, Restitution
from dassl_ssdg.runtime.parameters import with_parameters
from dassl_ssdg.trainers.meta_learning import class_alignment, semi_hard_triplets

PLAIN_SGD = {"OPTIM.MOMENTUM": 0, "OPTIM.WEIGHT_DECAY": 0, "OPTIM.LOSS_SCALE": 1}


def observe(toy, trainer, name, settings=None):
    """The loss, its evidence in the second step, and its value there before any weight."""
    loop, calls = toy.loop(trainer, settings), []
    loop.step()
    loop.seed(1)
    loss = loop.trainer.losses[name]
    loss.register_forward_hook(lambda _, inputs, output: calls.extend([inputs[0], output]))
    loop.trainer(loop.data.batch(1))
    return loss, *calls


def near(value):
    return pytest.approx(float(torch.as_tensor(value).detach()), rel=1e-3, abs=1e-7)


def kl(target, guess):
    return sum(p * math.log(p / q) for p, q in zip(target.tolist(), guess.tolist()))


@pytest.mark.parametrize("head", ["experts", "multi_task"])
def test_dael(toy, head):
    _, evidence, value = observe(toy, "DAEL", "expert_consistency", {"MODEL.HEAD": head})
    weak, strong = (evidence.labeled[name].prediction.features.overall for name in ("weak", "strong"))
    experts, terms = evidence.head.tasks, []
    for row, domain in enumerate(evidence.labeled["weak"].domains.tolist()):
        others = sum(experts[other](strong[row]).softmax(0) for other in range(3) if other != domain) / 2
        terms.append((others - experts[domain](weak[row]).softmax(0)).square().sum().item())
    assert value.item() == near(fmean(terms))


def test_daels_experts_learn_their_own_domain_and_are_tested_together(toy):
    _, evidence, value = observe(toy, "DAEL", "supervised")
    seen, experts = evidence.labeled["weak"], evidence.head.tasks
    features = seen.prediction.features.overall
    own = torch.stack([experts[domain](row) for domain, row in zip(seen.domains, features)])
    assert value.item() == near(F.cross_entropy(own, seen.classes))
    torch.testing.assert_close(
        seen.prediction.logits.softmax(1), sum(each(features).softmax(1) for each in experts) / 3
    )


def test_fact(toy):
    loss, evidence, value = observe(toy, "FACT", "co_teacher", {"TRAINER.LOSSES.co_teacher.TEMPERATURE": 0.5})
    plain, mixed = evidence.labeled["weak"], evidence.labeled["weak+style"]
    total = 0
    for student, other in ((plain, mixed), (mixed, plain)):
        pairs = zip(loss.teacher.network(other.view.pixels), student.prediction.logits)
        total += fmean(kl((2 * taught).softmax(0), (2 * guess).softmax(0)) for taught, guess in pairs)
    assert value.item() == near(total) and not torch.equal(plain.view.pixels, mixed.view.pixels)


def test_a_joined_view_starts_from_the_first_ones_very_pixels(toy):
    loop = toy.loop("FACT", {"TRAINER.VIEWS.style.restyle.STRENGTH": 0})
    views, sample = loop.trainer.views, loop.data.batch(0).labeled
    torch.testing.assert_close(views(sample, "weak+style").pixels, views(sample, "weak").pixels)


@pytest.mark.parametrize("head", [entry.name for entry in HEAD_REGISTRY])
def test_a_trial_step_sees_the_moved_class_weights_of_any_head(toy, head, miniature_towers):
    clip = {"MODEL.BACKBONE": {"NAME": "clip_b32", "PRETRAINED": False}} if head == "text" else {}
    head = toy.loop("FixMatch", {"MODEL.HEAD": head} | clip).network.head
    moved = {name: each + 1 for name, each in head.named_parameters()}
    twin = copy.deepcopy(head)
    twin.load_state_dict(moved, strict=False)
    torch.testing.assert_close(with_parameters(head, moved, lambda: head.class_weights), twin.class_weights)


@pytest.mark.parametrize("trainer", ["Supervised", "FixMatch"])
def test_mldg_against_a_copy_of_the_trainer_that_takes_the_step(toy, trainer):
    rule = {"TRAINER.UPDATE_RULE": {"NAME": "mldg", "INNER_LR": 0.1, "BETA": 0.5}}
    loop = toy.loop(trainer, PLAIN_SGD | rule | keeping_some(trainer))
    loop.seed(0)
    slow, batch = copy.deepcopy(loop.trainer), loop.data.batch(0)
    held_out, _ = slow.update_rule.hold_out(batch)
    start = [each.detach().clone() for each in slow.parameters()]

    def gradients(is_held_out):
        rows = [(each.domains == held_out) == is_held_out for each in (batch.labeled, batch.unlabeled)]
        part = Batch(batch.labeled.select(rows[0]), batch.labels[rows[0]], batch.unlabeled.select(rows[1]))
        return torch.autograd.grad(sum(slow(part).values()), list(slow.parameters())), slow.last_guesses

    first, _ = gradients(False)
    for parameter, gradient in zip(slow.parameters(), first):
        parameter.data -= 0.1 * gradient
    second, guesses = gradients(True)
    loop.step()
    expected = [at - 0.02 * (2 * one + 0.5 * other) / 3 for at, one, other in zip(start, first, second)]
    torch.testing.assert_close(list(loop.trainer.parameters()), expected, atol=1e-6, rtol=1e-4)
    if trainer == "FixMatch":
        torch.testing.assert_close(
            loop.trainer.last_guesses.soft[batch.unlabeled.domains == held_out], guesses.soft
        )


@pytest.mark.parametrize("seed", range(4))
def test_masfs_terms(seed):
    torch.manual_seed(seed)
    points, labels, domains = torch.randn(15, 4), torch.randint(4, (15,)), torch.arange(15) // 5
    total = 0
    for other, label in itertools.product((0, 2), range(4)):
        rows = [points[(domains == domain) & (labels == label)] for domain in (1, other)]
        if all(map(len, rows)):
            one, two = ((each.mean(0) / 2).softmax(0) for each in rows)
            total += (kl(one, two) + kl(two, one)) / 2 / 4 / 2
    assert class_alignment(points, labels, domains, 1).item() == near(total)
    distances, terms = torch.cdist(points, points).square(), []
    for anchor, positive in itertools.permutations(range(15), 2):
        if labels[anchor] == labels[positive]:
            near_by, negatives = (
                distances[anchor, positive],
                distances[anchor, labels != labels[anchor]].tolist(),
            )
            negative = min((each for each in negatives if each > near_by), default=max(negatives))
            terms.append(max(0, 1 + near_by.item() - negative))
    assert semi_hard_triplets(points, labels, 1).item() == near(fmean(terms))


def test_masf_without_its_terms_learns_from_all_but_the_held_out_domain(toy):
    loop = toy.loop("MASF", {"TRAINER.UPDATE_RULE": {"GLOBAL_WEIGHT": 0, "LOCAL_WEIGHT": 0}})
    loop.seed(0)
    slow, batch = copy.deepcopy(loop.trainer), loop.data.batch(0)
    held_out, _ = slow.update_rule.hold_out(batch)
    losses = [
        loop.trainer.update_rule(loop.trainer, batch),
        slow(batch.of_domains(lambda each: each != held_out)),
    ]
    gradients = [
        torch.autograd.grad(sum(terms.values()), list(each.network.parameters()))
        for terms, each in zip(losses, (loop.trainer, slow))
    ]
    torch.testing.assert_close(*gradients)


def test_metareg_against_a_second_derivative(toy):
    loss, evidence, _ = observe(toy, "MetaReg", "meta_regularization")
    loss.penalties.data.uniform_()
    seen, head = evidence.labeled["weak"], evidence.head.class_weights
    features = seen.prediction.features.overall.detach()

    def error(weights, domain):
        return F.cross_entropy(
            features[seen.domains == domain] @ weights.T, seen.classes[seen.domains == domain]
        )

    source, _, other = torch.randperm(3, generator=torch.Generator().manual_seed(5))
    probe = loss.probes[source]
    (step,) = torch.autograd.grad(
        error(probe, source) + (loss.penalties * probe.abs()).sum(), probe, create_graph=True
    )
    expected = [
        torch.autograd.grad(error(probe - 0.01 * step, other), loss.penalties)[0],
        torch.autograd.grad(sum(error(loss.probes[each], each) for each in range(3)) / 3, loss.probes)[0],
        loss.penalties * head.sign(),
    ]
    loss.random.manual_seed(5)
    torch.testing.assert_close(
        list(torch.autograd.grad(loss(evidence), [loss.penalties, loss.probes, head])), expected
    )


def test_snrs_module():
    layer, features = Restitution(6, 2), 3 * torch.randn(4, 6, 5, 3) + 1
    for parameter in (layer.weight, layer.bias):
        parameter.data.normal_()
    normalised = F.instance_norm(features, weight=layer.weight, bias=layer.bias)
    residue = features - normalised
    share = layer.gate(residue.mean((2, 3)))[..., None, None]
    maps = torch.stack([normalised, normalised + share * residue, normalised + (1 - share) * residue])
    torch.testing.assert_close(layer(features), (maps[1], maps.mean((3, 4))), atol=1e-5, rtol=1e-4)


def test_snrs_loss(toy):
    loss, evidence, value = observe(toy, "SNR", "restitution")
    seen, total = evidence.labeled["weak"], 0
    for stage, classify in enumerate(loss.classifiers, 1):
        pooled = seen.prediction.features.side_outputs[f"snr.{stage}"]
        plain, useful, harmful = (
            torch.distributions.Categorical(logits=classify(each)).entropy().mean() for each in pooled
        )
        total += F.softplus(useful - plain) + F.softplus(plain - harmful)
    assert value.item() == near(total + F.cross_entropy(classify(pooled[1]), seen.classes))


def test_fsdcls_stylisation():
    insert, features = FeatureStylization([4], (1,), 2.0), torch.randn(3, 4, 4, 6)
    assert insert(features, 1, "weak")[0] is features
    insert.random.manual_seed(1)
    found, random = insert(features, 1, "weak+stylized")[0], torch.Generator().manual_seed(1)
    low = features.view(3, 4, 2, 2, 3, 2).mean((3, 5)).repeat_interleave(2, 2).repeat_interleave(2, 3)
    means, deviations = (
        torch.stack([read(low[:, each]) for each in range(4)]) for read in (torch.mean, torch.std)
    )
    drawn = [
        each.mean() + 2 * each.std() * torch.randn(3, 4, generator=random) for each in (means, deviations)
    ]
    for image, channel in itertools.product(range(3), range(4)):
        styled = (low[image, channel] - means[channel]) / deviations[channel] * drawn[1][image, channel]
        expected = styled + drawn[0][image, channel] + (features - low)[image, channel]
        torch.testing.assert_close(found[image, channel], expected, atol=1e-4, rtol=1e-4)


def test_fsdcls_losses(toy):
    loss, evidence, value = observe(toy, "FSDCL", "domain_contrastive")
    views = [evidence.labeled[name] for name in loss.labeled_views]
    rows = [
        each for seen in views for each in zip(seen.prediction.features.overall, seen.classes, seen.domains)
    ]
    terms = []
    for anchor in rows:
        others = [
            (math.exp(F.cosine_similarity(anchor[0], each[0], 0).item() / 0.15), each)
            for each in rows
            if each is not anchor
        ]
        positives = sum(score for score, each in others if each[1] == anchor[1])
        terms.append(
            -math.log(
                positives
                / sum(score for score, each in others if each[1] == anchor[1] or each[2] == anchor[2])
            )
        )
    assert value.item() == near(fmean(terms))
    _, evidence, value = observe(toy, "FSDCL", "stylized_consistency")
    clean, stylized = (evidence.labeled[name].prediction.logits.softmax(1) for name in loss.labeled_views)
    assert value.item() == near(fmean(map(kl, F.normalize(clean.sqrt(), 1), stylized)) / 7)


def test_feature_noise(toy):
    settings = keeping_some("FixMatch") | {"TRAINER.LOSSES.feature_noise.DEVIATION": 0.5}
    loss, evidence, value = observe(toy, "FixMatch", "feature_noise", settings)
    seen = evidence.pseudo_labeled["weak"]
    gain, shift = 0.5 * torch.randn(
        2, 21, 32, generator=torch.Generator().manual_seed(loss.random.initial_seed())
    )
    logits = evidence.head.linear(seen.prediction.features.overall * (1 + gain) + shift)
    assert value > 0 and value.item() == near(
        (F.cross_entropy(logits, seen.classes, reduction="none") * seen.weights).mean()
    )


def test_snrs_modules_in_multimatch_change_what_it_learns(toy):
    plain, with_snr = (trained(toy.loop("MultiMatch", {"MODEL.INSERTS.snr": each})) for each in (False, True))
    assert not same(plain, {name: with_snr[name] for name in plain})
