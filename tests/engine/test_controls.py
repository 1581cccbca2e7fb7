"""Clipping, accumulation, schedules, decay, smoothing, tuning policies, declared needs and loggers."""

import sys

import pytest
import torch
import torch.nn.functional as F
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toy import TRAINERS, trained

from dassl_ssdg import api
from dassl_ssdg.config import ConfigSources
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.registry import HEAD_REGISTRY, LOSS_REGISTRY
from dassl_ssdg.engine.optimizer import rate_factor
from dassl_ssdg.extend import Head, Loss
from dassl_ssdg.studies import requests
from dassl_ssdg.studies.checking import check_plan
from dassl_ssdg.studies.plan import make_plan

PLAIN_SGD = {"OPTIM.MOMENTUM": 0, "OPTIM.WEIGHT_DECAY": 0, "OPTIM.LR": 1}


def vector(loop):
    return torch.nn.utils.parameters_to_vector(
        each.contiguous() for each in loop.network.parameters()
    ).detach()


def change(loop):
    before = vector(loop)
    loop.step()
    return vector(loop) - before


def test_clipping_shortens_the_whole_gradient(toy):
    free, clipped = (
        change(toy.loop("Supervised", PLAIN_SGD | {"OPTIM.GRAD_CLIP": each})) for each in (None, 0.5)
    )
    assert free.norm() > 0.5
    torch.testing.assert_close(clipped, free * 0.5 / free.norm())


def test_accumulation_takes_the_mean_gradient_of_consecutive_batches(toy):
    settings = PLAIN_SGD | {"TRAINER.VIEWS.weak": []}
    loop, slow = toy.loop("Supervised", settings | {"OPTIM.ACCUMULATE": 2}), toy.loop("Supervised", settings)
    loss = sum(3 * slow.trainer(slow.data.batch(number))["supervised"] for number in (0, 1)) / 2
    gradients = torch.autograd.grad(loss, list(slow.network.parameters()))
    torch.testing.assert_close(change(loop), -torch.cat([each.flatten() for each in gradients]))
    assert (loop.data.steps_per_epoch, slow.data.steps_per_epoch) == (2, 5)


def test_the_step_schedule(toy):
    cfg = toy.config(settings={"OPTIM": {"LR_SCHEDULER": "step", "MILESTONES": [0.5, 0.8], "GAMMA": 0.5}})
    assert [rate_factor(cfg, step, 5, 10) for step in range(10)] == [1] * 5 + [0.5] * 3 + [0.25] * 2


def test_norms_and_biases_can_be_spared_the_decay(toy):
    loop = toy.loop(
        "Supervised", PLAIN_SGD | {"OPTIM.WEIGHT_DECAY": 0.1, "OPTIM.DECAY_NORMS_AND_BIASES": False}
    )
    decays = torch.cat(
        [0.1 * each.detach().flatten() * (each.ndim > 1) for each in loop.network.parameters()]
    )
    torch.testing.assert_close(change(loop), change(toy.loop("Supervised", PLAIN_SGD)) - decays)


@pytest.mark.parametrize("trainer", ["Supervised", "CrossGrad"])
def test_label_smoothing_reaches_recipes_and_classes(toy, trainer):
    loop = toy.loop(trainer, {"TRAINER.CRITERION.LABEL_SMOOTHING": 0.3})
    view, labels = loop.trainer.labeled_view(loop.data.batch(0))
    targets = 0.7 * F.one_hot(labels, 7) + 0.3 / 7
    expected = -(targets * loop.network(view.pixels).log_softmax(1)).sum(1).mean()
    torch.testing.assert_close(loop.trainer.supervised_loss(view, labels), expected)


def test_timms_optimisers(toy):
    assert change(
        toy.loop("Supervised", {"OPTIM.NAME": "lion", "OPTIM.WEIGHT_DECAY": 0})
    ).abs().max() == pytest.approx(0.02, abs=1e-6)
    with pytest.raises(InputError, match="Did you mean adam"):
        toy.loop("Supervised", {"OPTIM.NAME": "adamm"})


def test_with_the_last_stages_the_others_keep_weights_and_statistics_and_stay_out_of_checkpoints(toy):
    loop = toy.loop("MeanTeacher", {"MODEL.TUNING": {"NAME": "last_stages", "COUNT": 2}})
    before = {name: tensor.clone() for name, tensor in loop.network.state_dict().items()}
    moved = {name for name, tensor in trained(loop).items() if not torch.equal(tensor, before[name])}
    assert {name.split(".")[2] for name in moved if name.startswith("backbone")} == {"2", "3"}
    assert not any("model.0." in name or "model.1." in name for name in loop.state()["trainer"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"MODEL.BACKBONE.FROZEN": True, "OPTIM.HEAD_LR": 0.1}, r"OPTIM\.LR would have no effect"),
        (
            {"TRAINER.VIEWS.strong.restyle.STRENGTH": 0.9},
            "STRENGTH would have no effect: there is no style engine",
        ),
        ({"OPTIM.GAMMA": 0.5}, "GAMMA would have no effect"),
        ({"TRAINER.LOSSES.restitution": True}, r"restitution .* MODEL\.INSERTS\.snr on"),
    ],
)
def test_unused_settings_and_unmet_needs_are_refused(toy, settings, message):
    with pytest.raises(InputError, match=message):
        toy.loop("FixMatch", settings)


@pytest.mark.parametrize("overlay", ["", "frozen_dinov2"])
@pytest.mark.parametrize("trainer", TRAINERS)
def test_every_row_without_a_part_can_be_built(toy, tmp_path, trainer, overlay):
    settings = {"TRAINER.NAME": trainer, "MODEL.BACKBONE": "small_cnn", "INPUT.SIZE": 16}
    plan = make_plan(requests.drop_each_part(ConfigSources(str(toy.file), [overlay], [settings])), tmp_path)
    if overlay and trainer == "FBC-SA":  # without its two losses it would be FixMatch under another name
        with pytest.raises(InputError, match="the backbone is frozen"):
            check_plan(plan)
        return
    assert len(check_plan(plan).steps) == len(plan.layout.rows)
    full, *others = plan.layout.rows
    assert all(
        row.name == "without all" or row.name.removeprefix("without ") in set(full.parts) - set(row.parts)
        for row in others
    )


def test_a_saved_model_gets_its_build_arguments_and_needs_no_training_part(toy, tmp_path, forgetting_plugins):
    @HEAD_REGISTRY.register("prior")
    class PriorHead(Head):
        def __init__(self, feature_dim, class_names, class_counts, num_domains):
            super().__init__()
            self.linear = torch.nn.Linear(feature_dim, len(class_names))
            self.given = class_names[0], class_counts, num_domains

        def classify(self, features, task, purpose):
            return self.linear(features)

    @LOSS_REGISTRY.register("small_logits")
    class SmallLogits(Loss):
        labeled_views = ("weak",)

        def forward(self, evidence):
            return evidence.labeled["weak"].prediction.logits.square().mean()

    toy.train(tmp_path, "Supervised", {"MODEL.HEAD": "prior", "TRAINER.LOSSES.small_logits": True})
    del LOSS_REGISTRY._entries["smalllogits"]
    run = api.load_run(tmp_path)
    assert (
        run.model.network.head.given == ("dog", [3] * 7, 3) and len(run.predict(toy.images / "photo")) == 35
    )


def test_tensorboard_has_the_steps_and_the_final_scores_and_loggers_rename_no_run(toy, tmp_path):
    result = toy.train(tmp_path)
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert events.Scalars("final/test/accuracy")[0].value == pytest.approx(result["test"]["accuracy"])
    assert events.Scalars("step/train/loss/supervised")[0].step == 3
    assert toy.train(tmp_path, settings={"TRAIN.LOGGERS.tensorboard": False}) == result


def test_mlflow_offline(toy, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    import mlflow

    address = (tmp_path / "store").as_uri()
    result = toy.train(tmp_path / "run", settings={"TRAIN.LOGGERS.mlflow.TRACKING_URI": address})
    client = mlflow.MlflowClient(address)
    (run,) = client.search_runs([client.get_experiment_by_name("dassl_ssdg").experiment_id])
    assert run.data.metrics["final/test/accuracy"] == result["test"]["accuracy"]
    assert (run.data.params["OPTIM.LR"], run.info.status) == ("0.02", "FINISHED")


def test_wandb_offline(toy, tmp_path, monkeypatch):
    for name in ("WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    toy.train(tmp_path / "run", settings={"TRAIN.LOGGERS.wandb.OFFLINE": True})
    sys.modules["wandb"].teardown()
    (path,) = tmp_path.glob("run/wandb/offline-run-*/*.wandb")
    assert b"final/test/accuracy" in path.read_bytes() and b"step/train/loss/supervised" in path.read_bytes()


def test_a_missing_logger_is_refused_before_anything_is_written(toy, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    with pytest.raises(InputError, match=r"dassl_ssdg\[wandb\]"):
        toy.train(tmp_path / "run", settings={"TRAIN.LOGGERS.wandb": True})
    assert not (tmp_path / "run").exists()
