from dataclasses import replace

import pytest
import torch
from toy import keeping_some, trained

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.data.cache import CACHE_VARIABLE
from dassl_ssdg.engine.identity import identify
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.modeling.lora import LoraLinear
from dassl_ssdg.modeling.views import StageView

VIT = {"MODEL.BACKBONE": {"NAME": "test_vit", "PRETRAINED": False}, "INPUT.SIZE": 32}
UNAUGMENTED = {"TRAINER.VIEWS": {"weak": [], "strong": []}, "TRAINER.FILTERS.confidence.THRESHOLD": 0}


def changed_by_training(loop):
    before = {name: each.clone() for name, each in loop.network.state_dict().items()}
    return [
        name
        for name, each in trained(loop).items()
        if name.startswith("backbone.") and not each.equal(before[name])
    ]


@pytest.mark.parametrize(
    ("tuning", "words", "count"),
    [
        ("norms", ("norm",), 2 * 13),
        ("lora", (".down", ".up"), 6 * 4),
        ({"NAME": "lora", "COUNT": 1, "LAYERS": "fc1"}, ("blocks.5.mlp.fc1.",), 2),
        ("frozen", (), 0),
    ],
)
def test_a_policy_trains_what_it_says(toy, tuning, words, count):
    names = changed_by_training(toy.loop("Supervised", VIT | {"MODEL.TUNING": tuning}))
    assert len(names) == count and all(any(word in name for word in words) for name in names)


def test_both_ways_to_freeze_are_one_run(toy):
    ways = [{"MODEL.TUNING": "frozen"}, {"MODEL.BACKBONE.FROZEN": True}]
    one, other = (identify(RunData(toy.config("FixMatch", each))) for each in ways)
    assert one == other


def test_lora_is_the_layer_with_its_merged_weight_and_needs_linear_layers(toy):
    layer, rows = LoraLinear(torch.nn.Linear(6, 5), 2, 0.5), torch.randn(3, 6)
    assert torch.equal(layer(rows), layer.base(rows))
    torch.nn.init.normal_(layer.up)
    torch.testing.assert_close(
        layer(rows), rows @ (layer.base.weight + 0.5 * layer.up @ layer.down).T + layer.bias
    )
    with pytest.raises(InputError, match="no linear layer"):
        toy.loop("Supervised", {"MODEL.TUNING": "lora"})


def count_images(layer):
    sizes = []
    layer.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    return sizes


@pytest.mark.parametrize("trainer", ["FixMatch", "DebiasPL"])
@pytest.mark.parametrize("threshold", [0, 1])
def test_skipping_rejected_images_changes_no_weight(toy, trainer, threshold):
    filters = {"TRAINER.FILTERS": {"confidence.THRESHOLD": threshold, "entropy.QUANTILE": 0.5}}
    loops = [toy.loop(trainer, VIT | filters) for _ in range(2)]
    loops[1].network.executor = replace(loops[1].network.executor, skips_unwanted=False)
    sizes = [count_images(loop.network.backbone.model.patch_embed) for loop in loops]
    torch.testing.assert_close(*(trained(loop, 3) for loop in loops), atol=1e-5, rtol=1e-4)
    kept = loops[0].tally.drain()["keep_rate"]
    assert sum(sizes[0]) < sum(sizes[1]) and (kept == 0 if threshold == 1 else 0 < kept < 100)


@pytest.mark.parametrize(
    "settings",
    [{}, VIT | {"TRAINER.LOSSES.fairness": True}, VIT | {"TRAINER.FEATURE_AUGMENTERS.mixstyle": True}],
)
def test_nothing_is_skipped_where_a_rejected_image_may_count(toy, settings):
    loop = toy.loop("FixMatch", settings)
    sizes = count_images(loop.network.backbone.get_submodule(loop.network.backbone.stages[0]))
    loop.step()
    assert sum(sizes) == 21 + 9 + 21


@pytest.mark.parametrize("backbone", [VIT, {}])
def test_the_last_stages_learn_the_same_from_the_cache(toy, backbone):
    settings = backbone | UNAUGMENTED | {"MODEL.TUNING": {"NAME": "last_stages", "COUNT": 2}}
    cached, plain = (
        toy.loop("FixMatch", settings),
        toy.loop("FixMatch", settings | {"MODEL.BACKBONE.DRAWS": 0}),
    )
    assert (
        isinstance(cached.trainer.views(cached.data.batch(0).labeled, "weak"), StageView) and not plain.cache
    )
    torch.testing.assert_close(trained(cached, 3), trained(plain, 3), atol=1e-5, rtol=1e-4)
    ours, theirs = (each.evaluator.outputs(each.data.test).by_fusion for each in (cached, plain))
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-4)


def test_the_fixed_stages_run_once_and_a_full_cache_changes_no_weight(toy, tmp_path, monkeypatch):
    settings = VIT | keeping_some("FixMatch") | {"MODEL.TUNING": "last_stages"}
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path))
    without_room = trained(toy.loop("FixMatch", settings | {"DATALOADER.STORE_GB": 0}))
    assert not any(path.stat().st_size for path in tmp_path.glob("stages/*.bin"))
    trained(toy.loop("FixMatch", settings))
    again = toy.loop("FixMatch", settings)
    sizes = count_images(again.network.backbone.model.patch_embed)
    torch.testing.assert_close(trained(again), without_room, atol=1e-6, rtol=1e-5)
    assert set(sizes) == {1}
