import itertools
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from toy import keeping_some, same, trained

from dassl_ssdg.augmenters import randaugment
from dassl_ssdg.config import schema
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.registry import AUGMENTER_REGISTRY

NO_PSEUDO_LABELS = "no loss reads pseudo-labels"
NOTHING_TO_FILTER = "this run makes no pseudo-labels"
NEEDS_PSEUDO_LABELS = "needs pseudo-labels"
NO_LOCAL_TASKS = "there are no local tasks"
NOTHING_RESTYLED = "no view that this run reads is restyled"
UNUSED = "does not use it"
NO_BATCH_NORM = "no BatchNorm"
NO_TEXT_TOWER = "the backbone has no text tower"
NO_LINEAR_LAYER = "no linear layer"
REFUSALS = [
    NO_TEXT_TOWER,
    NO_LINEAR_LAYER,
    NO_BATCH_NORM,
    UNUSED,
    NO_PSEUDO_LABELS,
    NOTHING_TO_FILTER,
    NEEDS_PSEUDO_LABELS,
    NO_LOCAL_TASKS,
    NOTHING_RESTYLED,
]

PLACES = {key: slot.registry for key, slot in schema.SLOTS.items() if key != "DATASET"} | schema.SWITCHES
PLACES["TRAINER.VIEWS.weak"] = AUGMENTER_REGISTRY
del PLACES[schema.LOGGERS]
IN_EVERY_RUN = ("equal_domains", "all", "cross_entropy")
TESTED_APART = ("ZeroShot", "frozen", "clip_b16", "siglip_b16")  # no step, the cache's rules, or as clip_b32
TRANSFORMERS = {"dinov2_small", "clip_b32"}
LABELED_ONLY = [
    "Supervised",
    "RSC",
    "CrossGrad",
    "DDAIG",
    "DAEL",
    "FACT",
    "MLDG",
    "MASF",
    "MetaReg",
    "SNR",
    "FSDCL",
]
INSERTS = {
    "restitution": "snr",
    "stylized_consistency": "feature_stylization",
    "domain_contrastive": "feature_stylization",
}
# The members of a bundle meet each other part in one run, and each loss's gradient is still checked alone.
BUNDLES = {
    "augmenters": [entry.name for entry in AUGMENTER_REGISTRY],
    "losses on pseudo-labels": [
        *("style_consistency", "distillation", "soft_consistency", "fairness", "feature_noise"),
        *("domain_conformity", "domain_alignment", "proxy_contrastive"),
    ],
    "losses on labels": [
        *("entropy_minimization", "prototype_conformity", "semantic_alignment", "supervised_contrastive"),
        *("restyled_supervised", "co_teacher", "meta_regularization", *INSERTS),
    ],
}
BUNDLE_OF = {
    ("TRAINER.VIEWS.weak" if bundle == "augmenters" else "TRAINER.LOSSES", name): bundle
    for bundle, names in BUNDLES.items()
    for name in names
}
PARTS = dict.fromkeys(
    (place, BUNDLE_OF.get((place, entry.name), entry.name))
    for place, registry in PLACES.items()
    for entry in registry
    if entry.name not in (*IN_EVERY_RUN, *TESTED_APART)
)
PAIRS = [pair for pair in itertools.combinations(PARTS, 2) if not (pair[0][0] == pair[1][0] in schema.SLOTS)]


def settings_of(pair):
    settings = {}
    for place, name in [(place, each) for place, part in pair for each in BUNDLES.get(part, [part])]:
        settings |= {place: name} if place in schema.SLOTS else {f"{place}.{name}": "on"}
        settings |= {f"MODEL.INSERTS.{INSERTS[name]}": "on"} if name in INSERTS else {}
    if {"text", "lora"} & set(settings.values()):
        settings.setdefault("MODEL.BACKBONE", "clip_b32")
    if "MODEL.BACKBONE" in settings:
        settings["MODEL.BACKBONE.PRETRAINED"] = False
    return settings


def may_be_refused(names):
    """Only where the documented rules could apply: any other pair must train."""
    without_strong_views = {*LABELED_ONLY, "EntMin", "MeanTeacher"}
    return bool(names & without_strong_views) or bool(names & {"local_global", "expert_consistency"})


@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: "+".join(name for _, name in pair))
def test_every_pair_of_parts_trains_or_is_a_documented_refusal(
    toy, pair, random_vgg, miniatures, monkeypatch
):
    settings, (places, names) = settings_of(pair), map(set, zip(*pair))
    trainer = settings.pop("TRAINER", "FixMatch")
    if "augmenters" not in names:  # RandAugment is slow, and meets every part in that bundle
        monkeypatch.setattr(randaugment, "apply_operations", lambda images, *_: images)
    if "confidence" in names or keeping_some(trainer):
        settings.pop("TRAINER.FILTERS.confidence", None)
        settings["TRAINER.FILTERS.confidence.THRESHOLD"] = 0
    # With these, its first guesses lie far from any prototype.
    if trainer == "MultiStyle-SSDG" and names & {"local_global", "adain_vgg"}:
        settings["TRAINER.FILTERS.prototype_conformity"] = "off"
    try:
        loop = toy.loop(trainer, settings)
    except InputError as error:
        if NO_BATCH_NORM in str(error):
            assert settings["MODEL.BACKBONE"] in TRANSFORMERS and names & {"MultiMatch", "independent_bn"}
            return
        if NO_TEXT_TOWER in str(error) or NO_LINEAR_LAYER in str(error):
            assert "MODEL.BACKBONE" in places and "clip_b32" not in names
            return
        assert may_be_refused(names) and any(message in str(error) for message in REFUSALS), error
        if not (trainer == "DAEL" and "MODEL.HEAD" in places):
            assert not (
                "TRAINER" in places and any(each.startswith(("MODEL", "TRAINER.VIEWS")) for each in places)
            )
        is_unread = trainer in ("CrossGrad", "DDAIG") or (
            "local_global" in names and trainer in [*LABELED_ONLY, "EntMin"]
        )
        if NO_LOCAL_TASKS not in str(error) or is_unread:
            return
        # It must still train with the other part, once it has its local tasks.
        keeps_norm = "MODEL.NORM" in settings or settings.get("MODEL.BACKBONE") in TRANSFORMERS
        settings |= {"MODEL.HEAD": "multi_task"} if keeps_norm else {"MODEL.NORM": "independent_bn"}
        loop = toy.loop(trainer, settings)
    before = loop.network.head.class_weights.clone()
    assert all(value.isfinite() for value in loop.step().values())
    assert loop.network.head.class_weights.isfinite().all()
    assert not torch.equal(loop.network.head.class_weights, before)
    assert_every_loss_reaches_the_gradient(loop)
    ((_, fused),) = loop.evaluator.predict([loop.data.test.images.take(torch.arange(2))])
    assert fused[loop.evaluator.fusion].sum(1) == pytest.approx(1, abs=1e-4)


def each_class_in_turn(count):
    return torch.eye(7)[torch.arange(count) % 7]


def with_varied_classes(labeler, inputs, output):
    guesses, features = output
    return (guesses + each_class_in_turn(len(guesses))) / 2, features


def assert_every_loss_reaches_the_gradient(loop):
    """Labelers, filters, views and engines act only through a loss, so one that is 0 would not test them."""
    loop.seed(1)
    last_layer = [
        *[each for each in loop.network.backbone.parameters() if each.requires_grad][-1:],
        *loop.network.head.parameters(),
    ]
    last_layer += loop.network.inserts.parameters()
    losses = getattr(loop.trainer, "losses", {})
    # These two are 0 while all guesses are of one class, or are the student's own.
    if "proxy_contrastive" in losses or "soft_consistency" in losses:
        loop.trainer.pseudo_labeler.register_forward_hook(with_varied_classes)
    if "fairness" in losses:  # and this is constant while the student answers one class
        loop.network.head.register_forward_hook(
            lambda _, __, seen: replace(
                seen, logits=seen.logits / 10 + 5 * each_class_in_turn(len(seen.logits))
            )
        )
    _, losses = next(loop.trainer.updates(loop.data.batch(1)))
    for name, loss in losses.items():
        gradients = torch.autograd.grad(loss, last_layer, retain_graph=True, allow_unused=True)
        assert any(each is not None and each.any() for each in gradients), name


@pytest.mark.parametrize("message", REFUSALS)
def test_the_refusals_are_documented(message):
    assert message in (Path(__file__).parents[2] / "docs/combining.md").read_text("utf-8")


FOUR_PARTS = {
    "MODEL.NORM.NAME": "independent-BN",
    "MODEL.HEAD.NAME": "attention-fusion",
    "TRAINER.FILTERS.entropy": "on",
    "TRAINER.FILTERS.prototype_conformity": "on",
}


@pytest.mark.parametrize("dropped", FOUR_PARTS)
def test_dropping_any_of_the_four_founding_parts_changes_the_model(toy, dropped):
    whole = FOUR_PARTS | {"TRAINER.FILTERS.confidence": "off"}
    fewer = {key: value for key, value in whole.items() if key != dropped}
    first_layers = [
        trained(toy.loop("FixMatch", each))["backbone.model.0.0.weight"] for each in (whole, fewer)
    ]
    assert not torch.equal(*first_layers)


def test_stylematchs_variants_differ_and_v4_is_fixmatch(toy):
    keep_all = {"TRAINER.FILTERS.confidence.THRESHOLD": 0}
    no_style = {"TRAINER.LOSSES.style_consistency": "off"}
    variants = [{}, {"TRAINER.LOSSES.consistency": "off"}, no_style, no_style | {"MODEL.HEAD": "linear"}]
    models = [trained(toy.loop("StyleMatch", keep_all | variant)) for variant in variants]
    assert not any(same(*pair) for pair in itertools.combinations(models, 2))
    assert same(models[3], trained(toy.loop("FixMatch", keep_all)))


def test_a_part_with_no_weight_leaves_every_other_draw_as_it_was(toy):
    keep_all = {"TRAINER.FILTERS.confidence.THRESHOLD": 0}
    idle = {
        "TRAINER.LOSSES.supervised_contrastive.WEIGHT": 0,
        "TRAINER.LOSSES.prototype_conformity.WEIGHT": 0,
    }
    assert same(trained(toy.loop("StyleMatch", keep_all)), trained(toy.loop("StyleMatch", keep_all | idle)))


@pytest.mark.parametrize("trainer", ["FixMatch", "StyleMatch", "MultiMatch", "MultiStyle-SSDG"])
def test_one_source_domain_trains(toy, trainer, tmp_path):
    assert toy.train(tmp_path, trainer, {"DATASET.SOURCE_DOMAINS": "photo"})["test"]["count"] == 35


@pytest.mark.parametrize(
    ("trainer", "settings"),
    [
        ("FixMatch", {"TEST.FUSION": "max"}),
        ("FixMatch", {"TRAINER.TASKS": "domains"}),
        ("FixMatch", {"TRAINER.VIEWS.extra": "cutout"}),
        ("FixMatch", {"TRAINER.EMA_DECAY": 0.5}),
        ("FixMatch", {"TRAINER.STYLED_DOMAINS.STRENGTH": 1}),
        ("FixMatch", {"OPTIM.NAME": "adam", "OPTIM.SGD_NESTEROV": True}),
        ("FixMatch", {"TEST.SELECTION_METRIC": "macro_f1"}),
    ],
)
def test_a_setting_with_no_effect_is_refused(toy, trainer, settings):
    with pytest.raises(InputError, match="would have no effect"):
        toy.loop(trainer, settings)
