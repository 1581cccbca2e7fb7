import csv
import json
import re
from dataclasses import replace

import pytest
import torch
from toy import STEPS_PER_EPOCH, contents, same, weights, write_image

from dassl_ssdg import api
from dassl_ssdg.core.errors import DivergedError, InputError
from dassl_ssdg.data import source
from dassl_ssdg.engine.optimizer import rate_factor
from dassl_ssdg.modeling.moving_average import MovingAverage

KEEP_SOME = {"TRAINER.FILTERS.confidence.THRESHOLD": 0.17}
BEST = {"TEST.FINAL_MODEL": "best_val", "TRAIN.MAX_STEPS": 3 * STEPS_PER_EPOCH}
METHODS = [("MultiMatch", KEEP_SOME | BEST), ("MultiStyle-SSDG", BEST)]


def test_a_runs_folder(toy, tmp_path):
    state = torch.get_rng_state()
    result = toy.train(tmp_path, "MultiMatch")
    assert torch.equal(state, torch.get_rng_state())
    assert json.loads((tmp_path / "result.json").read_text()) == result
    assert (result["format"], result["steps"], result["precision"], result["style_engine"]) == (
        2,
        3,
        "fp32",
        "adain",
    )
    assert (result["split"]["labeled"], result["split"]["unlabeled"]) == (21, 63)
    assert set(result["test"]["fusions"]) == {"global", "avg", "avg_all", "max", "avg_logits"}
    assert result["pseudo_labels"]["all"]["count"] == 63
    rows = list(csv.DictReader((tmp_path / "predictions.csv").read_text().splitlines()))
    assert 100 * sum(row["label"] == row["prediction"] for row in rows) / 35 == pytest.approx(
        result["test"]["accuracy"]
    )
    closing = (tmp_path / "log.txt").read_text().partition("\nFinish training\n")[2]
    assert re.findall(r"\* accuracy: ([\d.]+)%", closing) == [f"{result['test']['accuracy']:.1f}"]
    assert any((tmp_path / "tensorboard").iterdir())


@pytest.mark.parametrize(("trainer", "settings"), METHODS)
def test_target_images_never_reach_the_weights(own_toy, tmp_path, trainer, settings):
    own_toy.train(tmp_path / "a", trainer, settings)
    for number, path in enumerate((own_toy.images / "sketch").rglob("*.png")):
        write_image(path, number)
    own_toy.train(tmp_path / "b", trainer, settings)
    assert same(weights(tmp_path / "a"), weights(tmp_path / "b"))
    assert (tmp_path / "a/predictions.csv").read_text() != (tmp_path / "b/predictions.csv").read_text()


@pytest.mark.parametrize(("trainer", "settings"), METHODS)
def test_hidden_labels_never_reach_the_weights(toy, tmp_path, monkeypatch, trainer, settings):
    first = toy.train(tmp_path / "a", trainer, settings)
    make_split = source.make_split

    def with_wrong_labels(*arguments):
        split = make_split(*arguments)
        return replace(
            split, unlabeled=[replace(each, label=int(each.label == 0)) for each in split.unlabeled]
        )

    monkeypatch.setattr(source, "make_split", with_wrong_labels)
    second = toy.train(tmp_path / "b", trainer, settings)
    assert same(weights(tmp_path / "a"), weights(tmp_path / "b"))
    assert first["pseudo_labels"]["all"] != second["pseudo_labels"]["all"]


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_seed_repeats_even_if_it_is_zero_and_config_yaml_alone_repeats_it(toy, tmp_path, precision):
    for name, seed in {"zero": 0, "one": 1}.items():
        result = toy.train(tmp_path / name, "StyleMatch", {"SEED": seed, "TRAIN.PRECISION": precision})
        assert (result["seed"], result["precision"]) == (seed, precision)
    again = api.make_config(
        config_file=tmp_path / "zero/config.yaml", overrides={"OUTPUT_DIR": tmp_path / "again"}
    )
    api.train(again, quiet=True)
    assert same(weights(tmp_path / "zero"), weights(tmp_path / "again"))
    assert not same(weights(tmp_path / "zero"), weights(tmp_path / "one"))
    assert {each.dtype for each in weights(tmp_path / "one").values()} == {torch.float32, torch.int64}


def test_a_finished_run_is_left_alone_and_another_run_is_refused(own_toy, tmp_path):
    result, before = own_toy.train(tmp_path / "run"), contents(tmp_path / "run")
    assert own_toy.train(tmp_path / "run") == result
    with pytest.raises(InputError, match=r"OPTIM.LR is 0.02 there and 0.1 here"):
        own_toy.train(tmp_path / "run", settings={"OPTIM.LR": 0.1})
    write_image(own_toy.images / "photo/dog/0.png", 99)
    with pytest.raises(InputError, match=r"training pictures.* changed"):
        own_toy.train(tmp_path / "run")
    assert contents(tmp_path / "run") == before


def test_selection_never_falls_back_to_the_test_set(own_toy):
    for path in own_toy.lists.glob("*crossval*"):
        path.write_text("")
    with pytest.raises(InputError, match="need a validation set"):
        own_toy.loop(settings=BEST | {"DATASET.VAL_PERCENT": 0})


def test_early_stopping_tests_the_best_epochs_model(toy, tmp_path):
    settings = BEST | {"TRAIN.MAX_STEPS": 500, "TRAIN.PATIENCE": 2, "TRAIN.CHECKPOINT_FREQ": 1}
    result = toy.train(tmp_path, "Supervised", settings)
    scores = [epoch["val"]["accuracy"] for epoch in result["epochs"]]
    best = scores.index(max(scores)) + 1
    assert (result["selection"]["epoch"], result["steps"]) == (best, (best + 2) * STEPS_PER_EPOCH)
    assert result["val"]["accuracy"] == max(scores)
    kept = (tmp_path / f"model-epoch-{best}.safetensors").replace(tmp_path / "best.safetensors")
    final = weights(tmp_path)
    kept.replace(tmp_path / "model.safetensors")
    assert same(final, weights(tmp_path))


def test_a_loss_that_is_not_finite_stops_the_run_and_is_named(toy, tmp_path):
    with pytest.raises(DivergedError, match="loss/supervised is inf at step 1"):
        toy.train(tmp_path, settings={"TRAINER.LOSSES.supervised.WEIGHT": 3e38})
    assert not (tmp_path / "result.json").exists() and not (tmp_path / "checkpoint.pt").exists()


def test_one_length_drives_every_rate(toy):
    loop = toy.loop(settings={"OPTIM.HEAD_LR": 0.1, "OPTIM.MAX_EPOCH": 2})
    rates = [loop.step() and [group["lr"] for group in loop.optimizer.param_groups] for _ in range(10)]
    assert rates == [pytest.approx([0.02, 0.1])] * 5 + [pytest.approx([0.01, 0.05])] * 5
    cfg = toy.config(settings={"TRAIN.MAX_STEPS": 4, "OPTIM.WARMUP": 0.5})
    assert [rate_factor(cfg, step, 5, 4) for step in range(3)] == pytest.approx([0.5, 0.8536, 0.5], abs=1e-4)


def test_the_moving_average_starts_as_a_plain_mean(toy):
    network = toy.loop().network
    average = MovingAverage(network, 0.6, with_buffers=True)
    for value, expected in [(2, 2), (4, 3), (13, 7)]:
        for each in (network.head.linear.bias, network.backbone.model[0][1].tasks[0].running_mean):
            each.data.fill_(value)
        average.after_step()
        assert average.network.head.linear.bias[0].item() == pytest.approx(expected)
        assert average.network.backbone.model[0][1].tasks[0].running_mean[0].item() == pytest.approx(expected)
