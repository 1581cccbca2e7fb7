"""A step's few large passes, against a plain network that takes one domain and one view at a time."""

import copy

import pytest
import torch
import torch.nn.functional as F

from dassl_ssdg.modeling.norms import GroupedLayer
from dassl_ssdg.runtime import executor

THRESHOLD = 0.24
DOMAINS = range(3)


class Plain:
    """Ordinary networks over a copy of the weights, one for each task."""

    def __init__(self, network):
        self.network = copy.deepcopy(network)

    def __call__(self, images, task=-1):
        features = (images - self.network.mean) / self.network.std
        for convolution, norm, _ in self.network.backbone.model:
            assert isinstance(norm, GroupedLayer)
            features = norm.tasks[task if len(norm.tasks) > 1 else 0](convolution(features)).relu()
        return features.mean((2, 3))

    def classify(self, features, task=-1):
        head = self.network.head
        return (head.tasks[task] if head.per_task else head.linear)(features)


def masked(logits, guesses):
    confidence, classes = guesses.max(1)
    return (F.cross_entropy(logits, classes, reduction="none") * (confidence >= THRESHOLD)).mean()


def begin(toy, trainer, settings):
    loop = toy.loop(trainer, {"TRAINER.FILTERS.confidence.THRESHOLD": THRESHOLD} | settings)
    with torch.no_grad():  # tasks start out equal, which would hide a mix-up
        for parameter in loop.network.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    loop.seed(0)
    loop.trainer.train()
    batch = loop.data.batch(0)

    def view(sample, name):
        return loop.trainer.views(sample, name).pixels.chunk(3)

    return loop, batch, view, Plain(loop.network)


def compare(loop, batch, plain, expected):
    """`expected` holds the terms as they reach the optimiser: for FixMatch, the benchmark's sums."""
    losses = {name: loop.data.loss_scale * loss for name, loss in loop.trainer(batch).items()}
    assert 0 < loop.trainer.statistics["kept/confidence"] < 1
    torch.testing.assert_close(losses, expected)
    for terms in (losses, expected):
        sum(terms.values()).backward()
    gradients = [
        {name: each.grad for name, each in net.named_parameters()} for net in (loop.network, plain.network)
    ]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)
    torch.testing.assert_close(loop.network.state_dict(), plain.network.state_dict())


@pytest.mark.parametrize("style_view", [False, True])
@pytest.mark.parametrize("pass_pixels", [10**9, 1])
def test_fixmatch(toy, style_view, pass_pixels, monkeypatch):
    monkeypatch.setattr(executor, "CPU_PASS_PIXELS", pass_pixels)
    styled = {"TRAINER.LOSSES.style_consistency": "on", "TRAINER.STYLE_ENGINE": "fourier"}
    loop, batch, view, plain = begin(toy, "FixMatch", styled if style_view else {})

    def logits(name):
        pairs = zip(view(batch.labeled, name), view(batch.unlabeled, name))
        return [plain.classify(plain(torch.cat(pair))) for pair in pairs]

    guesses = [each.detach().softmax(1) for each in logits("weak")]
    labeled = [plain.classify(plain(images)) for images in view(batch.labeled, "weak")]
    expected = {"supervised": sum(map(F.cross_entropy, labeled, batch.labels.chunk(3)))}
    expected["consistency"] = sum(map(masked, logits("strong"), guesses))
    if style_view:
        expected["style_consistency"] = sum(map(masked, logits("style"), guesses))
    compare(loop, batch, plain, expected)
    torch.testing.assert_close(loop.trainer.last_guesses.soft, torch.cat([each[3:] for each in guesses]))


@pytest.mark.parametrize(
    "variant", [{}, {"MODEL.NORM": "shared_bn"}, {"MODEL.HEAD": "linear"}], ids=["whole", "SBN", "SC"]
)
def test_multimatch(toy, variant):
    loop, batch, view, plain = begin(toy, "MultiMatch", variant)

    def logits(sample, name):
        blocks = view(sample, name)
        overall = plain(torch.cat(blocks))
        own = overall.chunk(3) if "MODEL.NORM" in variant else [plain(blocks[task], task) for task in DOMAINS]
        return [plain.classify(own[task], task) for task in DOMAINS], plain.classify(overall)

    own, overall = logits(batch.unlabeled, "weak")
    guesses = torch.maximum(torch.cat(own).softmax(1), overall.softmax(1)).detach()
    own, overall = logits(batch.labeled, "weak")
    supervised = sum(map(F.cross_entropy, own, batch.labels.chunk(3))) + F.cross_entropy(
        overall, batch.labels
    )
    own, overall = logits(batch.unlabeled, "strong")
    consistency = sum(map(masked, own, guesses.chunk(3))) + masked(overall, guesses)
    compare(loop, batch, plain, {"supervised": supervised * 3 / 4, "consistency": consistency * 3 / 4})


def test_at_test_time_every_task_sees_every_image(toy):
    loop, batch, _, _ = begin(toy, "MultiMatch", {})
    loop.step()
    plain, images = Plain(loop.network.eval()), batch.unlabeled.pixels
    guesses = [plain.classify(plain(images, task), task).softmax(1) for task in range(4)]
    torch.testing.assert_close(loop.network.probabilities(images)["avg_all"], sum(guesses) / 4)
