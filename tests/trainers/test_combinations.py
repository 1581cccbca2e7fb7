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
from dassl_ssdg.engine.assembly import build_trainer
from dassl_ssdg.engine.run_data import RunData

NO_PSEUDO_LABELS = "no loss reads pseudo-labels"
NOTHING_TO_FILTER = "this run makes no pseudo-labels"
NEEDS_PSEUDO_LABELS = "needs pseudo-labels"
NO_LOCAL_TASKS = "there are no local tasks"
NOTHING_RESTYLED = "no view that this run reads is restyled"
UNUSED = "does not use it"
NO_BATCH_NORM = "no BatchNorm"
NO_TEXT_TOWER = "the backbone has no text tower"
NO_LINEAR_LAYER = "no linear layer"
ROLE_REFUSALS = [
    UNUSED,
    NO_PSEUDO_LABELS,
    NOTHING_TO_FILTER,
    NEEDS_PSEUDO_LABELS,
    NO_LOCAL_TASKS,
    NOTHING_RESTYLED,
]
REFUSALS = [NO_TEXT_TOWER, NO_LINEAR_LAYER, NO_BATCH_NORM, *ROLE_REFUSALS]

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


def settings_of(parts):
    settings = {}
    for place, name in [(place, each) for place, part in parts for each in BUNDLES.get(part, [part])]:
        settings |= {place: name} if place in schema.SLOTS else {f"{place}.{name}": "on"}
        settings |= {f"MODEL.INSERTS.{INSERTS[name]}": "on"} if name in INSERTS else {}
    if {"text", "lora"} & set(settings.values()):
        settings.setdefault("MODEL.BACKBONE", "clip_b32")
    if "MODEL.BACKBONE" in settings:
        settings["MODEL.BACKBONE.PRETRAINED"] = False
    return settings


def possible_refusals(pair):
    """Only where the documented rules could apply: any other pair must train."""
    places, names = map(set, zip(*pair))
    messages = []
    if settings_of(pair).get("MODEL.BACKBONE") in TRANSFORMERS and names & {"MultiMatch", "independent_bn"}:
        messages += [NO_BATCH_NORM]
    if "MODEL.BACKBONE" in places and "clip_b32" not in names and names & {"text", "lora"}:
        messages += [NO_TEXT_TOWER, NO_LINEAR_LAYER]
    suits_any_trainer = any(each.startswith(("MODEL", "TRAINER.VIEWS")) for each in places)
    if "TRAINER" in places and suits_any_trainer and not ("DAEL" in names and "MODEL.HEAD" in places):
        return messages
    if names & {*LABELED_ONLY, "EntMin", "MeanTeacher", "local_global", "expert_consistency"}:
        messages += ROLE_REFUSALS
    return messages


def covering_groups(pairs, size=5):
    """Few groups that hold every one of the pairs, and no other pair."""
    partners = {part: set() for part in PARTS}
    for one, other in pairs:
        partners[one].add(other)
        partners[other].add(one)
    unmet = {part: set(others) for part, others in partners.items()}
    for one, other in pairs:
        if other not in unmet[one]:
            continue
        group = [one, other]
        while len(group) < size:
            gains = {part: len(unmet[part] & {*group}) for part in PARTS if partners[part] >= {*group}}
            if not any(gains.values()):
                break
            group.append(max(gains, key=gains.get))
        for part in group:
            unmet[part] -= {*group}
        yield group


# A step takes several times as long as a build, so most pairs take theirs in groups.
GROUPED = [pair for pair in PAIRS if pair[0][0] != pair[1][0] and not possible_refusals(pair)]
GROUPED.remove((("MODEL.NORM", "shared_bn"), ("MODEL.HEAD", "linear")))  # they leave MultiMatch no local task
GROUPED.remove((("TRAINER.STYLE_ENGINE", "adain_vgg"), ("TRAINER", "MultiStyle-SSDG")))  # they drop a filter
GROUPS = list(covering_groups(GROUPED))
MET_IN_GROUPS = {pair for group in GROUPS for pair in itertools.permutations(group, 2)}


def joined(parts):
    return "+".join(name for _, name in parts)


def recipe_of(parts):
    settings, names = settings_of(parts), {name for _, name in parts}
    trainer = settings.pop("TRAINER", "FixMatch")
    if "confidence" in names or keeping_some(trainer):
        settings.pop("TRAINER.FILTERS.confidence", None)
        settings["TRAINER.FILTERS.confidence.THRESHOLD"] = 0
    # With these, its first guesses lie far from any prototype.
    if trainer == "MultiStyle-SSDG" and names & {"local_global", "adain_vgg"}:
        settings["TRAINER.FILTERS.prototype_conformity"] = "off"
    return trainer, settings


@pytest.fixture
def quick_parts(parts, random_vgg, miniatures, monkeypatch):
    if ("TRAINER.VIEWS.weak", "augmenters") not in parts:  # RandAugment is slow, and meets every part there
        monkeypatch.setattr(randaugment, "apply_operations", lambda images, *_: images)


@pytest.mark.parametrize("parts", GROUPS, ids=joined)
def test_a_group_of_parts_trains(toy, parts, quick_parts):
    assert_it_trains(toy.loop(*recipe_of(parts)))


@pytest.mark.parametrize("parts", PAIRS, ids=joined)
def test_every_pair_of_parts_trains_or_is_a_documented_refusal(toy, parts, quick_parts):
    trainer, settings = recipe_of(parts)
    if parts in MET_IN_GROUPS:  # it must be accepted without the rest of its group too
        build_trainer(RunData(toy.config(trainer, settings)))
        return
    try:
        loop = toy.loop(trainer, settings)
    except InputError as error:
        assert any(message in str(error) for message in possible_refusals(parts)), error
        is_unread = trainer in ("CrossGrad", "DDAIG") or (
            settings.get("TRAINER.PSEUDO_LABELER") == "local_global" and trainer in [*LABELED_ONLY, "EntMin"]
        )
        if NO_LOCAL_TASKS not in str(error) or is_unread:
            return
        # It must still train with the other part, once it has its local tasks.
        keeps_norm = "MODEL.NORM" in settings or settings.get("MODEL.BACKBONE") in TRANSFORMERS
        settings |= {"MODEL.HEAD": "multi_task"} if keeps_norm else {"MODEL.NORM": "independent_bn"}
        loop = toy.loop(trainer, settings)
    assert_it_trains(loop)


def assert_it_trains(loop):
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
    return (guesses + 2 * each_class_in_turn(len(guesses))) / 3, features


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
