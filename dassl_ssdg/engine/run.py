"""A run from start to end: check everything, claim the folder, train, score, write the result."""

import json
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from dassl_ssdg.config import flat_values, schema
from dassl_ssdg.core.errors import file_errors
from dassl_ssdg.core.files import atomic_path, check_output, read_json, write_json
from dassl_ssdg.core.formats import PARTS_VERSION, read_version
from dassl_ssdg.engine.assembly import build_trainer
from dassl_ssdg.engine.checkpoint import load_checkpoint
from dassl_ssdg.engine.folder import Result, RunFolder
from dassl_ssdg.engine.identity import Identity, identify
from dassl_ssdg.engine.logs import RunLog, result_lines
from dassl_ssdg.engine.loop import Loop
from dassl_ssdg.engine.request import Request
from dassl_ssdg.engine.results import calibrate, score_model, score_pool
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.engine.weights import trainable_state
from dassl_ssdg.evaluation.predictions_file import PREDICTIONS_MARK
from dassl_ssdg.modeling.model_file import Model, Tensors, read_model, read_tensors, save_model, tensor_bytes
from dassl_ssdg.runtime import processes
from dassl_ssdg.runtime.device import isolated
from dassl_ssdg.trainers.base import Trainer


def prepare(data: RunData) -> Loop:
    """Builds the run and opens its images, so that any refusal comes before anything is written."""
    loop = Loop(data, build_trainer(data))
    _ = data.batch(0), data.val, data.test, loop.soundness
    return loop


def folder_of(data: RunData) -> RunFolder:
    named = data.cfg.OUTPUT_DIR
    return RunFolder(Path(named).expanduser() if named else Path("output") / identify(data).folder_name())


def check(data: RunData) -> str:
    """Makes every check that training would, writes no run, and returns a description of it."""
    with isolated(data.device):
        loop = prepare(data)
    folder_of(data).check(identify(data), data.split)
    return describe(loop)


def train(data: RunData, resume: Path | None = None, quiet: bool = False) -> Result:
    """Trains, or goes on from the folder's checkpoint (or else `resume`'s).

    A finished run is left alone, or scored again if only its test keys or what it is scored on have changed.
    """
    folder, earlier = folder_of(data), RunFolder(resume) if resume else None
    with file_errors(), isolated(data.device):
        # Opening the images first saves decoding them twice.
        loop = None if folder.split.exists() else prepare(data)
        identity = identify(data)
        for each in filter(None, (folder, earlier)):
            each.check(identity, data.split)
        if not is_finished(folder, identity, data):
            loop = loop or prepare(data)
            with folder.locked():
                folder.check(identity, data.split)
                if not is_finished(folder, identity, data):  # another process may have finished it meanwhile
                    return finish(loop, identity, folder, folder, earlier, quiet)
    result: Result = read_json(folder.result)
    if not quiet:
        print(f"The run in {folder.path} is already finished.\n{result_lines(result)}")
    return result


def is_finished(folder: RunFolder, identity: Identity, data: RunData) -> bool:
    if not (folder.result.exists() and folder.is_trained):
        return False
    result = read_json(folder.result)
    if "scoring" in result:
        return bool(result["scoring"] == identity.scoring)
    values = flat_values(data.cfg)  # version 1 recorded only the keys
    stated = result.get("config", {})
    return all(stated.get(key, values[key]) == values[key] for key in schema.TEST_KEYS)


def describe(loop: Loop) -> str:
    data, split, cfg = loop.data, loop.data.split, loop.cfg
    sizes = f"{len(split.labeled):,} labelled ({split.label_origin}), {len(split.unlabeled):,} unlabelled"
    lines = [
        f"{cfg.TRAINER.NAME} on {cfg.DATASET.NAME} ({', '.join(data.sources)}), seed {cfg.SEED}",
        f"Images: {sizes}, {len(data.val):,} validation, {len(split.test):,} test ({split.test_origin})",
        f"Steps: {data.total_steps:,}, {data.steps_per_epoch:,} an epoch",
    ]
    return "\n".join([*lines, *loop.soundness.notes])


def finish(
    loop: Loop,
    identity: Identity,
    folder: RunFolder,
    scores: RunFolder,
    earlier: RunFolder | None,
    quiet: bool,
) -> Result:
    """Trains the run in `folder` unless it has its model, and scores it into `scores`. Hold its lock."""
    data, cfg, log = loop.data, loop.cfg, RunLog(scores, quiet, loop.loggers)
    for path in (scores.predictions, scores.val_predictions):
        check_output(path, PREDICTIONS_MARK)
    if scores is folder:
        folder.begin(cfg, None if earlier and not earlier.identity.exists() else identity, data.split)
    scores.path.mkdir(exist_ok=True)
    model, has_its_parts = None, True
    if folder.is_trained:
        log.say(f"Scoring the model in {folder.path} again")
        model, has_its_parts = _restore_model(loop, folder)
    elif saved := [each.checkpoint for each in (folder, earlier) if each and each.checkpoint.exists()]:
        loop.restore(load_checkpoint(saved[0], data.device))
    if model is None:
        processes.call_helpers(lambda: Request.of(loop, identity))
    with nullcontext() if model else processes.sharing(), log.opened(cfg, loop.train_state.step + 1):
        model = model or _train(loop, folder, log)
        model, val = calibrate(model, data, loop.evaluator.inputs, loop.selection.outputs)
        if scores is folder:
            save_model(model, folder.model, folder.backbones)  # anew too, as `predict` follows its test keys
        scores_pool = has_its_parts and cfg.TEST.PSEUDO_LABELS and not cfg.TEST.NO_TEST
        verified = {"data": identity.data, "sources": identity.sources} if folder.identity.exists() else None
        result: Result = score_model(model, data, scores, loop.evaluator.inputs, val) | {
            "notes": loop.soundness.notes,
            "test_images_seen_in_training": loop.soundness.overlap,
            "identity": verified,
            "scoring": identity.scoring,
            "pseudo_labels": score_pool(loop) if scores_pool else None,
            "epochs": folder.epochs(),
        }
        for name in ("val", "test"):
            overall = {key: each for key, each in (result[name] or {}).items() if isinstance(each, float)}
            log.log_scalars(f"final/{name}", overall, loop.train_state.step)
    log.say(result_lines(result))
    write_json(scores.result, result)
    return result


def _train(loop: Loop, folder: RunFolder, log: RunLog) -> Model:
    data, selection = loop.data, loop.selection
    devices = f"{data.device.type}{f' in {processes.count()} processes' * (processes.count() > 1)}"
    log.say(f"{describe(loop)}\nRunning on {devices} in {loop.precision}, writing to {folder.path}")
    if loop.train_state.step:
        log.say(f"Resuming after step {loop.train_state.step}")
    _fill_cache(loop, log)
    loop.run(folder, log)
    log.say("Finish training")
    if parts := _guessing_parts(loop):
        with atomic_path(folder.parts) as scratch:
            scratch.write_bytes(tensor_bytes(parts, {"format": str(PARTS_VERSION)}))
    return loop.model(selection.rule, loop.epoch if selection.rule == "last_step" else selection.best_epoch)


def _guessing_parts(loop: Loop) -> Tensors:
    """The state, beside the network's, that the trainer's pseudo-labels may depend on."""
    if type(loop.trainer).guess is Trainer.guess:
        return {}
    state = trainable_state(loop.trainer)
    return {name: tensor for name, tensor in state.items() if not name.startswith(("network.", "losses."))}


def _restore_model(loop: Loop, folder: RunFolder) -> tuple[Model, bool]:
    """Gives the trainer its final state. Also returns whether that includes the parts that guess."""
    weights, metadata = read_model(folder.model)
    training, has_its_parts = json.loads(metadata["training"]), not _guessing_parts(loop)
    if folder.parts.exists():
        parts, stated = read_tensors(folder.parts)
        read_version(stated.get("format"), PARTS_VERSION, folder.parts)
        loop.trainer.load_state_dict(parts, strict=False)
        has_its_parts = True
    elif not has_its_parts and folder.checkpoint.exists():
        loop.restore(load_checkpoint(folder.checkpoint, loop.data.device))
        loop.selection.apply()
        loop.tally.drain()
        has_its_parts = True
    loop.network.load_state_dict(weights)
    loop.train_state.step = training["steps"]
    loop.set_precision(training["precision"])
    model = loop.model_with(training)
    return model if "seen" in metadata else replace(model, seen=None), has_its_parts


def _fill_cache(loop: Loop, log: RunLog) -> None:
    """Before the loop, which would hold back Ctrl-C until the end of its step."""
    for note in loop.cached_views.notes if loop.cached_views else ():
        log.say(note)
    if unfilled := loop.unfilled_features():
        log.say(
            f"Computing the frozen backbone's features, to be kept in {unfilled[0].store.path.parents[1]}"
        )
    for features in unfilled:
        features.fill()
