"""The content of result.json."""

from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial

import torch

from dassl_ssdg import __version__
from dassl_ssdg.config import flat_values
from dassl_ssdg.core.formats import RESULT_VERSION
from dassl_ssdg.engine.folder import Result, RunFolder
from dassl_ssdg.engine.loop import Loop
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.evaluation.evaluator import Evaluator, Inputs, Outputs
from dassl_ssdg.evaluation.feature_sample import write_feature_sample
from dassl_ssdg.evaluation.metrics import Scores
from dassl_ssdg.evaluation.pseudo_labels import FilterTally
from dassl_ssdg.modeling.model_file import Model
from dassl_ssdg.pseudo_labeling.filters import Filter


def calibrate(
    model: Model, data: RunData, inputs: Inputs, val: Outputs | None = None
) -> tuple[Model, Outputs | None]:
    """The model with what validation says of it, and its outputs there, which may be known already."""
    if not len(data.val):
        return model, None
    evaluator = Evaluator(model.network, model.classes, data.cfg, inputs)
    val = val or evaluator.outputs(data.val)
    return replace(model, calibration=evaluator.calibrated(val).calibration), val


def score_model(
    model: Model, data: RunData, folder: RunFolder, inputs: Inputs, val: Outputs | None
) -> Result:
    """Scores a model on the validation and test sets of `data`, and writes its predictions."""
    cfg, training_sets = data.cfg, [data.labeled, data.pool]
    evaluator = Evaluator(model.network, model.classes, cfg, inputs, model.calibration)
    scores = {
        "val": evaluator.score(val, folder.val_predictions) if val else None,
        "test": evaluator.test(data.test, training_sets, folder.predictions) if len(data.test) else None,
    }
    write_feature_sample(folder.features, model.network, [data.val, data.test], evaluator.inputs)
    return {
        "format": RESULT_VERSION,
        "version": __version__,
        "trainer": cfg.TRAINER.NAME,
        "dataset": cfg.DATASET.NAME,
        "source_domains": cfg.DATASET.SOURCE_DOMAINS,
        "target_domains": cfg.DATASET.TARGET_DOMAINS,
        "seed": cfg.SEED,
        **model.training,
        "split": data.split.summary(),
        "data": data.contents.dataset_digest,
        "device": data.device.type,
        "classes": model.classes,
        "tasks": asdict(model.network.tasks),
        **scores,
        "config": flat_values(cfg),
    }


@torch.no_grad()
def score_pool(loop: Loop) -> Scores | None:
    """The final model's pseudo-labels on every image of the pool, once each."""
    pool = loop.data.pool
    count = -(-len(pool) // sum(loop.data.samplers[1].shares))
    loop.trainer.eval()
    filters = FilterTally()
    with ExitStack() as hooks:
        for name, part in loop.trainer.named_modules():
            if isinstance(part, Filter):
                hooks.enter_context(part.register_forward_hook(partial(filters.add, name.rpartition(".")[2])))
        for start in range(count):
            loop.seed(f"pool {start}")
            positions = torch.arange(
                start, len(pool), count
            )  # each batch mirrors the pool, as filters expect
            filters.hidden_labels = pool.labels[positions]
            guesses = loop.trainer.guess(pool.sample(positions))
            if guesses is None:
                return None
            loop.tally.add(guesses, pool.labels[positions])
    return (loop.tally.drain() or {}) | {"filters": filters.scores()}
