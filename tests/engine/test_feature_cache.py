import copy
import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pandas
import pytest
import torch
from forked import Command
from toy import TRAINERS, same, trained, write_image

from dassl_ssdg import api
from dassl_ssdg.cli import main
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.registry import LOSS_REGISTRY
from dassl_ssdg.data.cache import CACHE_VARIABLE
from dassl_ssdg.engine.run import prepare
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.feature_cache import cache as feature_cache
from dassl_ssdg.modeling.backbones import SmallCNN

PLAIN_VIEWS = {"TRAINER.VIEWS": {"weak": [], "strong": [], "style": []}}
NEED_GRADIENTS = ["FBC-SA"]
FEATURE_LOSSES = [
    "prototype_conformity",
    "semantic_alignment",
    "supervised_contrastive",
    "domain_contrastive",
]
HEAD_LOSSES_ONLY = {"TRAINER.LOSSES": dict.fromkeys(FEATURE_LOSSES, False)}
RECIPES = [name for name in TRAINERS if name not in NEED_GRADIENTS]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "cache"))
    return tmp_path / "cache/features"


@pytest.fixture
def frozen(tmp_path):
    torch.save(SmallCNN(4).model.state_dict(), tmp_path / "weights.pt")
    return {"MODEL.BACKBONE": {"FROZEN": True, "WEIGHTS": str(tmp_path / "weights.pt"), "DRAWS": 2}}


@pytest.fixture
def computed(monkeypatch):
    """The number of images in each batch that the cache has sent through a backbone."""
    counts, compute = [], feature_cache.CachedFeatures._compute

    def counting(self, positions, size):
        counts.append(len(positions))
        return compute(self, positions, size)

    monkeypatch.setattr(feature_cache.CachedFeatures, "_compute", counting)
    return counts


def filled(loop):
    for features in loop.unfilled_features():
        features.fill()
    return loop


def everything(loop):
    return torch.cat([each.take(torch.arange(len(each.images))) for each in loop.cached_views.needed()])


@pytest.mark.parametrize("trainer", RECIPES)
def test_with_fixed_views_the_cache_trains_the_same_model(toy, frozen, trainer):
    settings = frozen | PLAIN_VIEWS | HEAD_LOSSES_ONLY
    settings |= {"MODEL.NORM": "shared_bn", "TRAINER.STYLE_ENGINE": "none"}
    cached, direct = (toy.loop(trainer, settings | {"MODEL.BACKBONE.DRAWS": each}) for each in (2, 0))
    torch.testing.assert_close(trained(cached, 3), trained(direct, 3))


@pytest.mark.parametrize("trainer", ["FixMatch", "MeanTeacher", "MultiStyle-SSDG"])
def test_once_it_is_filled_no_step_runs_the_backbone(toy, frozen, trainer):
    loop = toy.loop(trainer, frozen | HEAD_LOSSES_ONLY)
    loop.cache.of(loop.data.labeled.images).fill()  # for the prototypes
    filled(loop).network.backbone.model.register_forward_hook(lambda *_: pytest.fail("the backbone ran"))
    before = copy.deepcopy(loop.network.head.state_dict())
    trained(loop)
    assert not same(before, loop.network.head.state_dict())


def test_a_cached_view_holds_the_features_of_its_own_image_in_each_draw(toy, frozen):
    loop = toy.loop("FixMatch", frozen | {"TRAINER.VIEWS.weak": ["random_flip"], "MODEL.BACKBONE.DRAWS": 8})
    sample, network = loop.data.pool.sample(torch.arange(len(loop.data.pool))), loop.network
    both = [
        network.backbone((each - network.mean) / network.std)
        for each in (sample.pixels, sample.pixels.flip(3))
    ]
    found = []
    for step in range(2):
        loop.seed(step)
        features = loop.trainer.views(sample, "weak").features
        gaps, flipped = (torch.stack(both) - features).abs().amax(2).min(0)
        assert gaps.max() < 1e-5 and 0.25 < flipped.float().mean() < 0.75
        found.append(flipped)
    assert not torch.equal(*found)


def test_seeds_targets_and_trainers_share_each_feature(toy, frozen, computed, tmp_path):
    def study(name, trainers, seeds):
        targets = ["photo", "sketch"]
        options = {"trainers": trainers, "seeds": seeds, "targets": targets, "figures": False, "quiet": True}
        api.run_study(tmp_path / name, "", toy.file, frozen, **options)

    study("first", ["FixMatch"], [1])
    images, training_images = 4 * 7 * 5, 4 * 7 * 4
    assert training_images * 4 < sum(computed) <= images + training_images * 4  # two views, two draws
    computed.clear()
    study("second", ["Supervised", "FreeMatch"], [2, 3])
    assert not computed


@pytest.mark.parametrize(
    "change",
    [
        {"INPUT.SIZE": 20},
        {"INPUT.PIXEL_MEAN": [0.1, 0.2, 0.3]},
        {"TRAINER.VIEWS.strong.cutout.SIZE": 6},
        {"TRAIN.PRECISION": "bf16"},
        {"MODEL.BACKBONE.DRAWS": 3},
        {"MODEL.BACKBONE.WEIGHTS": "", "SEED": 2},
        {"TRAINER.STYLE_ENGINE": "fourier", "TRAINER.VIEWS.strong.restyle.SOURCE": "artistic"},
    ],
    ids=str,
)
def test_nothing_stale_is_read_after_a_change(toy, frozen, change, tmp_path, monkeypatch):
    filled(toy.loop("FixMatch", frozen))
    after_another = everything(toy.loop("FixMatch", frozen | change))
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "empty"))
    torch.testing.assert_close(after_another, everything(toy.loop("FixMatch", frozen | change)))


def test_a_changed_image_or_weights_file_is_noticed(own_toy, frozen, computed, tmp_path):
    first = filled(own_toy.loop("FixMatch", frozen))
    write_image(own_toy.images / first.data.pool.records[0].path, 99)
    computed.clear()
    filled(own_toy.loop("FixMatch", frozen))
    assert computed == [1] * 4
    torch.save(SmallCNN(4).model.state_dict(), tmp_path / "weights.pt")
    second = own_toy.loop("FixMatch", frozen)
    assert len(second.unfilled_features()) == len(second.cached_views.needed()) + 1
    with pytest.raises(InputError, match="frozen backbone has changed"):
        second.restore(first.state())


def test_an_edited_plug_in_is_noticed(toy, frozen, tmp_path):
    source = """
from dassl_ssdg.extend import AUGMENTER_REGISTRY, Augmenter

@AUGMENTER_REGISTRY.register("dim")
class Dim(Augmenter):
    cacheable = True

    def forward(self, images, domains):
        return images * {}
"""
    pairs = ["MODEL.BACKBONE.FROZEN", "on", "TRAINER.VIEWS.weak", "dim", "--plugin", str(tmp_path / "dim.py")]
    for factor in (0.5, 0.25):
        (tmp_path / "dim.py").write_text(source.format(factor))
        command = Command("train", *toy.flags(tmp_path / str(factor), "Supervised"), *pairs)
        assert "Computing the frozen" in command.output()


def test_a_fill_that_was_cut_off_goes_on(toy, frozen, cache, computed):
    whole = everything(toy.loop("FixMatch", frozen))
    total, files = sum(computed), list(cache.rglob("*.bin"))
    record = 4 * 32 + 20
    for file in files:
        file.write_bytes(file.read_bytes()[: 10 * record + 7])
    computed.clear()
    torch.testing.assert_close(everything(toy.loop("FixMatch", frozen)), whole)
    assert sum(computed) == total - 10 * len(files)


def test_runs_that_fill_at_once_get_what_one_would(toy, frozen, tmp_path, monkeypatch):
    monkeypatch.setattr(feature_cache, "MAX_BATCH", 4)
    with ThreadPoolExecutor(2) as threads:
        together = list(threads.map(everything, [toy.loop("FixMatch", frozen) for _ in range(2)]))
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "empty"))
    torch.testing.assert_close(together, [everything(toy.loop("FixMatch", frozen))] * 2)


@pytest.mark.parametrize("trainer", ["FixMatch", "MeanTeacher", "UPLM"])
def test_resuming_is_exact_and_the_checkpoint_holds_no_backbone(toy, frozen, trainer):
    whole, resumed = toy.loop(trainer, frozen), toy.loop(trainer, frozen)
    trained(whole, 1)
    state = copy.deepcopy(whole.state())
    assert not any("backbone" in name for name in [*state["trainer"], *state["selection"]["average"]])
    resumed.restore(state)
    assert same(trained(whole), trained(resumed))


def test_the_saved_model_is_whole(toy, frozen, tmp_path):
    toy.train(tmp_path / "run", "UPLM", frozen)
    (tmp_path / "weights.pt").unlink()
    scored = pandas.read_csv(tmp_path / "run/predictions.csv")
    predicted = api.load_run(tmp_path / "run").predict(*(toy.images / path for path in scored.path))
    assert list(predicted.confidence) == pytest.approx(list(scored.confidence), abs=1e-5)
    assert main(["export", str(tmp_path / "run"), "--output", str(tmp_path / "model.onnx")]) == 0


@pytest.mark.parametrize(
    ("trainer", "settings", "cause"),
    [
        ("RSC", {}, "SelfChallengingLoss"),
        ("FixMatch", {"TRAINER.FEATURE_AUGMENTERS.mixstyle": True}, "MixStyle"),
        ("StyleMatch", {}, "style view at every step, since restyle"),
    ],
)
def test_what_cannot_be_cached_runs_the_backbone_and_says_so(toy, frozen, tmp_path, trainer, settings, cause):
    toy.train(tmp_path / "run", trainer, frozen | settings)
    assert cause in (tmp_path / "run/log.txt").read_text()


@pytest.mark.parametrize("trainer", [*NEED_GRADIENTS, "MultiMatch", "MultiStyle-SSDG"])
def test_what_needs_gradients_in_the_backbone_is_refused(toy, frozen, trainer):
    with pytest.raises(InputError, match=r"FROZEN off"):
        toy.loop(trainer, frozen)


def test_a_dry_run_fills_nothing(toy, tmp_path, computed, capsys):
    flags = [*toy.flags(tmp_path / "study"), "--drop-each-part", "--dry-run", "MODEL.BACKBONE.FROZEN", "on"]
    assert main(["ablate", *flags]) == 0
    assert "needs features" in capsys.readouterr().out and not computed


@pytest.mark.parametrize("name", [entry.name for entry in LOSS_REGISTRY])
def test_a_loss_is_refused_exactly_if_it_could_not_move_the_head(toy, frozen, name):
    settings = {f"TRAINER.LOSSES.{name}": True, "TRAINER.FILTERS.confidence.THRESHOLD": 0}
    settings |= {"MODEL.INSERTS": {"snr": True, "feature_stylization": True}, "MODEL.HEAD": "multi_task"}
    loop = toy.loop("StyleMatch", settings)
    loop.step()
    loss = loop.trainer(loop.data.batch(1))[name]
    beside_the_backbone = [*loop.network.head.parameters(), *loop.network.inserts.parameters()]
    reached = beside_the_backbone if name == "restitution" else list(loop.network.head.parameters())
    gradients = torch.autograd.grad(loss, reached, allow_unused=True)
    with (
        nullcontext()
        if any(each is not None for each in gradients)
        else pytest.raises(InputError, match=name)
    ):
        toy.loop("StyleMatch", settings | frozen)


@pytest.mark.parametrize("trainer", RECIPES)
def test_the_bundled_config_lies_over_any_recipe_and_leaves_little_uncached(toy, trainer):
    cfg = api.make_config(
        trainer, toy.file, {"MODEL.BACKBONE": "small_cnn", "INPUT.SIZE": 16}, "frozen_dinov2"
    )
    loop = prepare(RunData(cfg))
    assert all(value.isfinite() for value in loop.step().values())
    is_cached = loop.cached_views and not loop.cached_views.notes
    assert bool(is_cached) == (trainer not in ("RSC", "CrossGrad", "DDAIG", "SNR", "FSDCL"))


@pytest.mark.parametrize("moment", [1, 3, 20])
def test_deleting_the_cache_during_a_fill_changes_no_feature(toy, frozen, cache, monkeypatch, moment):
    monkeypatch.setattr(feature_cache, "MAX_BATCH", 8)
    expected, calls = everything(toy.loop("FixMatch", frozen)), itertools.count()
    shutil.rmtree(cache)
    loop = toy.loop("FixMatch", frozen)
    loop.network.backbone.model.register_forward_pre_hook(
        lambda *_: shutil.rmtree(cache.parent) if next(calls) == moment else None
    )
    torch.testing.assert_close(everything(loop), expected)
    assert next(calls) > moment


def test_one_stylised_domain_is_painted_as_it_is_among_all(toy):
    styled, images = toy.loop("MultiStyle-SSDG").trainer.views.styled, torch.rand(2, 3, 16, 16)
    every, one = (styled.random.manual_seed(3) and styled(images, only) for only in (0, 2))
    assert torch.equal(one[2], every[2]) and not torch.equal(one[2], images) and one[1] is images
