"""The content of result.json."""

from dataclasses import asdict

from dassl_ssdg import __version__
from dassl_ssdg.config import flat_values
from dassl_ssdg.data.store import as_they_are
from dassl_ssdg.engine.feature_cache import FeatureCache
from dassl_ssdg.engine.folder import Result, RunFolder
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.evaluation.evaluator import Evaluator
from dassl_ssdg.evaluation.feature_sample import write_feature_sample
from dassl_ssdg.modeling.model_file import Model

FORMAT = 1


def score_model(model: Model, data: RunData, folder: RunFolder, cache: FeatureCache | None) -> Result:
    """Scores a model on the validation and test sets of `data`, and writes its predictions."""
    cfg = data.cfg
    evaluator = Evaluator(model.network, model.classes, cfg, cache.of if cache else as_they_are)
    training_sets, overlap = [data.labeled, data.pool], data.check_overlap()
    write_feature_sample(folder.features, model.network, [data.val, data.test], evaluator.inputs)
    return {
        "format": FORMAT,
        "version": __version__,
        "trainer": cfg.TRAINER.NAME,
        "dataset": cfg.DATASET.NAME,
        "source_domains": cfg.DATASET.SOURCE_DOMAINS,
        "target_domains": cfg.DATASET.TARGET_DOMAINS,
        "seed": cfg.SEED,
        **model.training,
        "split": data.split.summary(),
        "notes": data.notes,
        "test_images_seen_in_training": overlap,
        "device": data.device.type,
        "classes": model.classes,
        "tasks": asdict(model.network.tasks),
        "val": evaluator.score(data.val) if len(data.val) else None,
        "test": evaluator.test(data.test, training_sets, folder.predictions) if len(data.test) else None,
        "config": flat_values(cfg),
    }
