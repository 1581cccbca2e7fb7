"""Scoring a model file alone on a new sheet or folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dassl_ssdg import __version__
from dassl_ssdg.config import Config
from dassl_ssdg.config.layers import parse_yaml
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.files import check_output, file_digest, read_json, write_json
from dassl_ssdg.core.formats import RESULT_VERSION
from dassl_ssdg.core.seeding import short_digest
from dassl_ssdg.data.catalog import Catalog
from dassl_ssdg.data.records import Dataset
from dassl_ssdg.data.sampler import ImageSet
from dassl_ssdg.data.store import open_images
from dassl_ssdg.engine.folder import ELSEWHERE, Result, RunFolder
from dassl_ssdg.engine.logs import RunLog, result_lines
from dassl_ssdg.engine.soundness import check_columns
from dassl_ssdg.evaluation.evaluator import Evaluator
from dassl_ssdg.feature_cache.cache import inputs_for
from dassl_ssdg.inference.new_data import config_for, read_test_set
from dassl_ssdg.inference.rescoring import check_fusion
from dassl_ssdg.modeling.model_file import Model, load_model
from dassl_ssdg.runtime.device import choose_device, isolated
from dassl_ssdg.runtime.executor import accelerate


@dataclass(frozen=True)
class Evaluation:
    model: Model
    cfg: Config
    dataset: Dataset
    result: Result


def evaluate(
    path: Path, data: Path, folder: RunFolder, settings: Mapping[str, Any], quiet: bool
) -> Evaluation:
    """The temperature and the thresholds are the model's own, so nothing is fitted to this data."""
    model = load_model(path)
    cfg = config_for(model, path, data, settings)
    check_fusion(model, cfg.TEST.FUSION)
    dataset, device = read_test_set(model, cfg), choose_device(cfg.USE_CUDA)
    records, catalog = dataset.records, Catalog(dataset.folder)
    check_columns(cfg.TEST.GROUP_BY, records)
    images = open_images(
        catalog, [each.path for each in records], model.geometry, device, cfg.DATALOADER.STORE_GB
    )
    test = ImageSet("test", records, images, [])
    overlap, notes = _count_overlap(model, test), list(dataset.notes)
    if model.seen is None:
        notes.append(
            "A model of version 0.1.0 does not say what it was trained on, so no overlap was looked for."
        )
    fingerprint = short_digest([list(images.digests), [(each.path, each.label) for each in records]])
    source = {"model": str(path.resolve()), "model_digest": file_digest(path), "data": fingerprint}
    _claim(folder, source)
    with isolated(device), folder.locked():
        accelerate(model.network, device)
        evaluator = Evaluator(
            model.network, model.classes, cfg, inputs_for(model.network, cfg), model.calibration
        )
        result: Result = {
            "format": RESULT_VERSION,
            "version": __version__,
            "trainer": parse_yaml(model.config_text, str(path))["TRAINER"]["NAME"],
            "dataset": data.resolve().name,
            "source_domains": model.cfg.DATASET.SOURCE_DOMAINS,
            "target_domains": dataset.domains,
            "seed": cfg.SEED,
            **model.training,
            "split": model.training["split"] | {"test": len(test), "fingerprint": fingerprint},
            "classes": model.classes,
            "val": None,
            "test": evaluator.test(test, [], folder.predictions),
            "notes": notes,
            "test_images_seen_in_training": overlap,
            **source,
        }
        write_json(folder.result, result)
        RunLog(folder, quiet).say("\n".join([*notes, result_lines(result)]))
    return Evaluation(model, cfg, dataset, result)


def _claim(folder: RunFolder, source: Mapping[str, str]) -> None:
    if not folder.result.exists():
        folder.refuse_foreign_files()
    elif (
        any(read_json(folder.result).get(key) != source[key] for key in ("model_digest", "data"))
        or folder.split.exists()
    ):
        raise InputError(f"{folder.path} holds another run or evaluation. {ELSEWHERE}")
    for path in (folder.predictions, folder.page):
        check_output(path)


def _count_overlap(model: Model, test: ImageSet) -> int:
    """A benchmark's own copies pass, as they did in the run's test."""
    pairs = zip(test.records, test.images.digests)
    seen = [record.path for record, digest in pairs if digest in (model.seen or ())]
    if len(seen) > model.training.get("test_images_seen_in_training", 0):
        raise InputError(
            f"{len(seen):,} images, such as {seen[0]}, are identical to images that the model was trained or "
            "selected on. That would inflate the score. Leave them out, or pass --target-domains."
        )
    return len(seen)
