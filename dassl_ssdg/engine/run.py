"""A training run from start to end: check everything, claim the folder, train, score, write the result."""

from pathlib import Path

import torch

from dassl_ssdg.engine.assembly import build_trainer
from dassl_ssdg.engine.folder import Result, RunFolder
from dassl_ssdg.engine.hardware import isolated
from dassl_ssdg.engine.logs import RunLog, result_lines
from dassl_ssdg.engine.loop import Loop
from dassl_ssdg.engine.results import score_model
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.evaluation.metrics import Scores
from dassl_ssdg.files import read_json, write_json
from dassl_ssdg.modeling.model_file import save_model


def prepare(data: RunData) -> Loop:
    """Builds the run and opens its images, so that any refusal comes before anything is written."""
    loop = Loop(data, build_trainer(data))
    data.batch(0)
    len(data.val)
    data.check_overlap()
    if len(data.test):
        loop.evaluator.check(data.test)
    return loop


def check(data: RunData) -> str:
    """Makes every check that training would, writes no run, and returns a description of it."""
    RunFolder.of(data.cfg).check(data.cfg, data.split.fingerprint)
    with isolated(data.device):
        prepare(data)
    return describe(data)


def train(data: RunData, resume: Path | None = None, quiet: bool = False) -> Result:
    """Trains, or goes on from the folder's checkpoint (or else `resume`'s). A finished run is left alone."""
    folder, earlier = RunFolder.of(data.cfg), RunFolder(resume) if resume else None
    for each in filter(None, (folder, earlier)):
        each.check(data.cfg, data.split.fingerprint)
    if not folder.result.exists():
        with isolated(data.device):
            loop = prepare(data)
            with folder.claimed(data.cfg, data.split.document()):
                if not folder.result.exists():  # another process may have finished it meanwhile
                    return _train(loop, folder, earlier, RunLog(folder, quiet))
    result: Result = read_json(folder.result)
    if not quiet:
        print(f"The run in {folder.path} is already finished.\n{result_lines(result)}")
    return result


def describe(data: RunData) -> str:
    split, cfg = data.split, data.cfg
    sizes = f"{len(split.labeled):,} labelled ({split.label_origin}), {len(split.unlabeled):,} unlabelled"
    lines = [
        f"{cfg.TRAINER.NAME} on {cfg.DATASET.NAME} ({', '.join(data.sources)}), seed {cfg.SEED}",
        f"Images: {sizes}, {len(split.val):,} validation, {len(split.test):,} test ({split.test_origin})",
        f"Steps: {data.total_steps:,}, {data.steps_per_epoch:,} an epoch",
    ]
    return "\n".join([*lines, *data.notes])


def _train(loop: Loop, folder: RunFolder, earlier: RunFolder | None, log: RunLog) -> Result:
    data, cfg = loop.data, loop.cfg
    state = folder.load_checkpoint(data.device) or (earlier.load_checkpoint(data.device) if earlier else None)
    if state:
        loop.restore(state)
        del state
    log.say(f"{describe(data)}\nRunning on {data.device.type} in {loop.precision}, writing to {folder.path}")
    if loop.journal.step:
        log.say(f"Resuming after step {loop.journal.step}")
    _fill_cache(loop, log)
    loop.run(folder, log)
    log.say("Finish training")
    model = loop.model(loop.rule, loop.epoch if loop.rule == "last_step" else loop.journal.best_epoch)
    save_model(model, folder.model)
    result = score_model(model, data, folder, loop.cache) | {
        "seconds_per_step": loop.journal.seconds_per_step,
        "pseudo_labels": _score_pool(loop) if cfg.TEST.PSEUDO_LABELS and not cfg.TEST.NO_TEST else None,
        "epochs": [entry for entry in loop.journal.entries if entry["kind"] == "epoch"],
    }
    log.say(result_lines(result))
    write_json(folder.result, result)
    return result


def _fill_cache(loop: Loop, log: RunLog) -> None:
    """Before the loop, which would hold back Ctrl-C until the end of its step."""
    for note in loop.cached_views.notes if loop.cached_views else ():
        log.say(note)
    if unfilled := loop.unfilled_features():
        log.say(f"Computing the frozen backbone's features, to be kept in {unfilled[0].store.path.parent}")
    for features in unfilled:
        features.fill()


@torch.no_grad()
def _score_pool(loop: Loop) -> Scores | None:
    """The final model's pseudo-labels on every image of the pool, once each."""
    pool = loop.data.pool
    count = -(-len(pool) // sum(loop.data.samplers[1].shares))
    loop.trainer.eval()
    for start in range(count):
        loop.seed(f"pool {start}")
        positions = torch.arange(start, len(pool), count)  # each batch mirrors the pool, as filters expect
        guesses = loop.trainer.guess(pool.sample(positions))
        if guesses is None:
            return None
        loop.tally.add(guesses, pool.labels[positions])
    return loop.tally.drain()
