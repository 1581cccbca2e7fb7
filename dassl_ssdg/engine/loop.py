"""The training loop."""

import time
from contextlib import nullcontext
from dataclasses import asdict
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from dassl_ssdg.config import build_part, dump_config, switched_on
from dassl_ssdg.core.capabilities import UNRECORDED_PASSES, needs_of
from dassl_ssdg.core.errors import InputError, StoppedError, contract_error
from dassl_ssdg.core.part import begin_step, check_shape, named_parts
from dassl_ssdg.core.registry import LOGGER_REGISTRY
from dassl_ssdg.core.seeding import derive_seed
from dassl_ssdg.data.batch import Batch
from dassl_ssdg.engine import logs
from dassl_ssdg.engine.assembly import build_context
from dassl_ssdg.engine.checkpoint import save_checkpoint
from dassl_ssdg.engine.compilation import should_compile
from dassl_ssdg.engine.folder import RunFolder
from dassl_ssdg.engine.labeled_features import LabeledFeatures
from dassl_ssdg.engine.optimizer import build_optimizer, rate_factor
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.engine.selection import Selection
from dassl_ssdg.engine.soundness import Soundness, check_soundness
from dassl_ssdg.engine.train_state import Entry, TrainState
from dassl_ssdg.engine.weights import load_trainable, trainable_state
from dassl_ssdg.evaluation.evaluator import Evaluator, pixel_view
from dassl_ssdg.evaluation.pseudo_labels import PseudoLabelTally
from dassl_ssdg.feature_cache.cache import CachedFeatures, frozen_cache
from dassl_ssdg.feature_cache.cached_views import CachedViews
from dassl_ssdg.feature_cache.keys import weights_digest
from dassl_ssdg.feature_cache.stages import stage_cache
from dassl_ssdg.modeling.backbones import Backbone
from dassl_ssdg.modeling.model_file import Model, save_model
from dassl_ssdg.runtime import allocator, compiling, processes
from dassl_ssdg.runtime.device import choose_precision, seed_torch
from dassl_ssdg.runtime.executor import accelerate
from dassl_ssdg.runtime.sharding import keep_alike
from dassl_ssdg.runtime.signals import deferred_signals
from dassl_ssdg.trainers.base import Trainer


class Loop:
    """A trainer's steps. All that a step depends on is its number and what `state` returns."""

    def __init__(self, data: RunData, trainer: Trainer) -> None:
        self.cfg, self.data, self.trainer, self.network = data.cfg, data, trainer.train(), trainer.network
        self.set_precision(choose_precision(self.cfg.TRAIN.PRECISION, data.device))
        self.optimizer = build_optimizer(self.cfg, trainer)
        self.cache = frozen_cache(self.network, self.cfg) or stage_cache(self.network, self.cfg)
        self.cached_views = CachedViews(trainer, self.cache, data.labeled, data.pool) if self.cache else None
        inputs = self.cache.view if self.cache else pixel_view
        self.evaluator = Evaluator(self.network, data.dataset.classes, self.cfg, inputs)
        self.tally = PseudoLabelTally(len(data.dataset.classes)).to(data.device)
        self.train_state = TrainState()
        self.selection = Selection(self.cfg, trainer)
        self._parts, nodes = dict(named_parts(trainer)), switched_on(self.cfg.TRAIN.LOGGERS)
        self._backbones = [each for each in trainer.modules() if isinstance(each, Backbone)]
        self.loggers = [build_part(LOGGER_REGISTRY, node, {}) for node in nodes.values()]

    def set_precision(self, precision: str) -> None:
        can_record = not any(UNRECORDED_PASSES in needs_of(part) for _, part in named_parts(self.trainer))
        accelerate(self.trainer, self.data.device, precision, self.cfg.TRAIN.CUDA_GRAPHS and can_record)
        self.precision, self.compiles = precision, should_compile(self.data, self.network)

    def state(self) -> dict[str, Any]:
        holders = {name: getattr(self, name).state_dict() for name in ("optimizer", "tally", "selection")}
        trainer = {"trainer": trainable_state(self.trainer), "frozen": self._frozen_weights}
        return holders | trainer | {"precision": self.precision, "train_state": asdict(self.train_state)}

    def restore(self, state: dict[str, Any]) -> None:
        if state["frozen"] != self._frozen_weights:
            raise InputError(
                "The frozen backbone has changed since this run began. Restore its weights, or choose "
                "another --output-dir."
            )
        load_trainable(self.trainer, state["trainer"])
        for name in ("optimizer", "tally", "selection"):
            getattr(self, name).load_state_dict(state[name])
        self.train_state = TrainState(**state["train_state"])
        self.set_precision(state["precision"])

    @cached_property
    def soundness(self) -> Soundness:
        return check_soundness(self.data)

    @cached_property
    def _frozen_weights(self) -> str:
        """A checkpoint names a frozen backbone's weights, and does not hold them."""
        if not self.network.frozen:
            return ""
        return self.cache.weights if self.cache else weights_digest(self.network.backbone)

    def unfilled_features(self) -> list[CachedFeatures]:
        """What the steps and the validation between them need from the cache, and it lacks."""
        if not (self.cache and self.cached_views):
            return []
        needed = [*self.cached_views.needed(), self.cache.of(self.data.val.images)]
        return [features for features in dict.fromkeys(needed) if features.missing()]

    @property
    def epoch(self) -> int:
        """The number, from 1, of the last step's epoch."""
        return -(-self.train_state.step // self.data.steps_per_epoch)

    @property
    def finished(self) -> bool:
        return self.train_state.stopped_early or self.train_state.step >= self.data.total_steps

    def run(self, folder: RunFolder, log: logs.RunLog) -> None:
        """Trains to the end, and leaves the network with the weights that are to be tested."""
        progress, train = self.train_state, self.cfg.TRAIN
        pending: list[dict[str, Tensor]] = []
        allocator.before_training()
        with deferred_signals() as signals, log.progress_bar(progress, self.data.total_steps) as bar:
            while not self.finished:
                started = time.perf_counter()
                pending.append(self.step())
                allocator.keep_large_buffers_if_affordable()
                ends_epoch = self.finished or progress.step % self.data.steps_per_epoch == 0
                reports = self.finished or progress.step % train.PRINT_FREQ == 0
                saves = self.finished or (
                    progress.step % train.CHECKPOINT_STEPS == 0 if train.CHECKPOINT_STEPS else ends_epoch
                )
                # Reading a value waits for a GPU, so there it is put off until one is needed.
                if ends_epoch or reports or saves or self.data.device.type == "cpu":
                    progress.settle(pending)
                progress.step_seconds.append(time.perf_counter() - started)
                bar.update()
                if reports:
                    self._report(log)
                if ends_epoch:
                    self._end_epoch(folder, log)
                # A signal that comes during the save waits for the next step.
                stopping = processes.largest(signals[0] if signals else 0)
                if saves or stopping or self.finished:
                    progress.settle(pending)
                    if processes.is_first():
                        save_checkpoint(self.state(), folder.checkpoint)
                if stopping:
                    raise StoppedError(f"Saved at step {progress.step}. The same command resumes.", stopping)
        self.selection.apply()

    def step(self) -> dict[str, Tensor]:
        """One step of training. Returns its losses and statistics, still on the device."""
        step, data = self.train_state.step, self.data
        self.seed(step)
        if not (self.trainer.training and self.network.training):
            self.trainer.train()
        if step % data.steps_per_epoch == 0:
            size = self.cfg.DATALOADER.TRAIN_X.BATCH_SIZE
            labeled = LabeledFeatures(data.labeled, self.network, size, self.evaluator.inputs)
            with torch.no_grad():
                for part in self._parts.values():
                    part.before_epoch(labeled)
        for group in self.optimizer.param_groups:
            group["lr"] = group["base_lr"] * rate_factor(
                self.cfg, step, data.steps_per_epoch, data.total_steps
            )
        with compiling.compiled_passes() if self.compiles else nullcontext():
            at_once = self.cfg.OPTIM.ACCUMULATE == 1
            values = self._learn_from(data.batch(step)) if at_once else self._accumulate(step)
        with torch.no_grad():
            for part in self._parts.values():
                part.after_step()
        self.selection.after_step()
        self.train_state.step += 1
        return values | {
            name: value for part in self._parts.values() for name, value in part.statistics.items()
        }

    def seed(self, step: int | str) -> None:
        seed_torch(derive_seed(self.cfg.SEED, step), self.data.device)
        begin_step(self._parts, self.cfg.SEED, step, self.train_state.step / max(1, self.data.total_steps))

    def _learn_from(self, batch: Batch) -> dict[str, Tensor]:
        """Each update is a step of the optimiser, unless gradients are accumulated."""
        values: dict[str, Tensor] = {}
        for module, losses in self.trainer.updates(batch):
            if not isinstance(losses, dict) or not losses:
                raise contract_error(self.trainer, "it must return a dict of named losses")
            total = torch.stack([check_shape(self.trainer, loss, ()) for loss in losses.values()]).sum()
            total = total * (self.data.loss_scale / self.cfg.OPTIM.ACCUMULATE)
            if module is self.trainer:
                total.backward()
            else:
                total.backward(inputs=[each for each in module.parameters() if each.requires_grad])
            if self.cfg.OPTIM.ACCUMULATE == 1:
                self._step_optimizer()
            values |= {f"loss/{name}": loss.detach() for name, loss in losses.items()}
        if self.trainer.last_guesses:
            self.tally.add(self.trainer.last_guesses, self.data.pool.labels[batch.unlabeled.index])
        return values

    def _accumulate(self, step: int) -> dict[str, Tensor]:
        count, rows = self.cfg.OPTIM.ACCUMULATE, []
        for turn in range(count):
            self.seed(f"{step} {turn}")
            rows.append(self._learn_from(self.data.batch(step * count + turn)))
        self._step_optimizer()
        return {name: torch.stack([row[name] for row in rows if name in row]).mean() for name in rows[0]}

    def _step_optimizer(self) -> None:
        keep_alike(self.trainer, self._backbones)
        if self.cfg.OPTIM.GRAD_CLIP:
            parameters = (each for group in self.optimizer.param_groups for each in group["params"])
            torch.nn.utils.clip_grad_norm_(parameters, self.cfg.OPTIM.GRAD_CLIP)
        self.optimizer.step()
        self.optimizer.zero_grad()

    def _entry(self, kind: str, first_row: int) -> Entry:
        entry = {
            "kind": kind,
            "step": self.train_state.step,
            "epoch": self.epoch,
            "train": self.train_state.means(first_row),
        }
        self.train_state.entries.append(entry)
        return entry

    def _report(self, log: logs.RunLog) -> None:
        progress, total = self.train_state, self.data.total_steps
        entry = self._entry("step", progress.reported_rows)
        entry["lr"] = self.optimizer.param_groups[0]["lr"]
        progress.reported_rows = len(progress.rows)
        log.record(entry, logs.step_line(entry, total, (total - progress.step) * progress.seconds_per_step))

    def _end_epoch(self, folder: RunFolder, log: logs.RunLog) -> None:
        progress, cfg = self.train_state, self.cfg
        entry = self._entry("epoch", 0)
        progress.rows, progress.reported_rows = [], 0
        entry["pseudo_labels"] = self.tally.drain()
        with self.selection.candidate():
            entry["val"] = None
            if len(self.data.val):
                outputs = self.evaluator.outputs(self.data.val)
                entry["val"] = self.evaluator.brief(outputs)
                self.selection.consider(entry["val"], outputs, self.epoch)
            if cfg.TRAIN.CHECKPOINT_FREQ and self.epoch % cfg.TRAIN.CHECKPOINT_FREQ == 0:
                save_model(self.model("epoch", self.epoch), folder.epoch_model(self.epoch), folder.backbones)
        progress.stopped_early = self.selection.has_lost_patience(self.epoch)
        log.record(entry, logs.epoch_line(entry, -(-self.data.total_steps // self.data.steps_per_epoch)))

    def model(self, rule: str, epoch: int) -> Model:
        """The network as it is now, with the record of how it came about."""
        selection = {"rule": rule, "epoch": epoch, "stopped_early": self.train_state.stopped_early}
        training = {
            "steps": self.train_state.step,
            "precision": self.precision,
            "processes": processes.count(),
            "loss_scale": self.data.loss_scale,
            "style_engine": self.cfg.TRAINER.STYLE_ENGINE.NAME if self.trainer.uses_style_engine else "none",
            "selection": selection
            | ({"metric": self.cfg.TEST.SELECTION_METRIC} if rule.startswith("best") else {}),
            "seconds_per_step": self.train_state.seconds_per_step,
            "split": self.data.split.summary(),
            "test_images_seen_in_training": self.soundness.overlap,
        }
        return self.model_with(training)

    def model_with(self, training: dict[str, Any]) -> Model:
        context, text, depth = (
            build_context(self.data),
            dump_config(self.cfg),
            self.data.test_geometry.bit_depth,
        )
        return Model(self.network, context, self.cfg, text, training, depth, self.soundness.seen)
