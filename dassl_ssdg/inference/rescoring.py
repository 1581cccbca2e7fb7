"""Scoring a saved model again with its training data at hand, on its own split or on other targets."""

from dataclasses import replace
from pathlib import Path

from dassl_ssdg.config import Config, ConfigSources, changed, differences, dump_config, restore_config, schema
from dassl_ssdg.config.layers import Layer
from dassl_ssdg.core.errors import InputError, some_of
from dassl_ssdg.core.files import file_digest, read_json, write_json, write_output
from dassl_ssdg.core.formats import SCORES_PREFIX
from dassl_ssdg.core.plugins import load_plugins
from dassl_ssdg.core.registry import DATASET_REGISTRY
from dassl_ssdg.core.seeding import short_digest
from dassl_ssdg.engine.folder import Result, RunFolder
from dassl_ssdg.engine.identity import scoring_inputs
from dassl_ssdg.engine.logs import RunLog, result_lines
from dassl_ssdg.engine.results import calibrate, score_model
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.engine.soundness import check_split, count_copies, count_seen, picture_notes
from dassl_ssdg.feature_cache.cache import inputs_for
from dassl_ssdg.modeling.model_file import Model, load_model
from dassl_ssdg.runtime.device import isolated
from dassl_ssdg.runtime.executor import accelerate

# Any other key would describe a model that was not trained. The reader's options are free as well.
FREE_KEYS = (
    "USE_CUDA",
    "DATASET.ROOT",
    "DATASET.TARGET_DOMAINS",
    "DATASET.ALLOW_MISSING_CLASSES",
    *schema.TEST_KEYS,
)


def find_model(run: Path, epoch: int | None = None) -> Path:
    """The model file of a run's folder, or `run` itself if it is a file."""
    if run.is_file() and epoch is None:
        return run
    run = run.parent if run.name.startswith(SCORES_PREFIX) else run
    path = RunFolder(run).model if epoch is None else RunFolder(run).epoch_model(epoch)
    if not path.is_file():
        remedy = (
            "Name the folder of a finished run"
            if epoch is None
            else "TRAIN.CHECKPOINT_FREQ keeps epochs' models"
        )
        raise InputError(f"There is no model {path}. {remedy}.")
    return path


def rescore(run: Path, sources: ConfigSources, epoch: int | None = None, quiet: bool = False) -> Result:
    """Writes to OUTPUT_DIR, or to a new folder inside the run's: the run's own files are never replaced."""
    path = find_model(run, epoch)
    load_plugins(sources.plugins)
    model, own = load_model(path), RunFolder(path.parent)
    model = replace(model, cfg=restore_config(model.config_text, str(path)))
    data = RunData(_evaluation_config(model, path, sources))
    data.test_geometry = replace(model, cfg=data.cfg).geometry
    _check(model, data)
    notes, overlap = [*check_split(data), *picture_notes(data)], _count_overlap(model, data, own)
    scoring = scoring_inputs(data)
    folder = RunFolder(Path(data.cfg.OUTPUT_DIR or path.parent).expanduser())
    if folder.path.resolve() == path.parent.resolve():
        folder = RunFolder(
            folder.path / f"eval-{path.stem}-{short_digest([scoring, file_digest(path)])[:10]}"
        )
    source = {"model": str(path.resolve()), "model_digest": file_digest(path), "scoring": scoring}
    if folder.result.exists():
        earlier = read_json(folder.result)
        if any(earlier.get(key) != source[key] for key in ("model_digest", "scoring")):
            raise InputError(f"{folder.path} holds another run or evaluation. Choose another --output-dir.")
    else:
        folder.refuse_foreign_files()
    identity = own.stored_identity() if model.seen is not None else None
    with isolated(data.device), folder.locked():
        accelerate(model.network, data.device)
        inputs = inputs_for(model.network, data.cfg)
        refitted, val = calibrate(model, data, inputs)
        if differences(model.cfg, data.cfg).keys() & {"INPUT.TEST_FIT", *schema.CALIBRATION_KEYS}:
            model = refitted
        result = score_model(model, data, folder, inputs, val) | {
            "notes": notes,
            "test_images_seen_in_training": overlap,
            "identity": {"data": identity.data, "sources": identity.sources} if identity else None,
            **source,
        }
        write_json(folder.result, result)
        write_output(folder.config, dump_config(data.cfg))
        write_json(folder.split, data.split.document())
        RunLog(folder, quiet).say(f"Evaluating {path}, writing to {folder.path}\n{result_lines(result)}")
    return result


def own_data(model: Model, path: Path, root: str = "") -> RunData:
    """The data of a model's run, which may have moved to `root`."""
    moved = [Layer.of("--root", {"DATASET.ROOT": root})] if root else []
    data = RunData(restore_config(model.config_text, str(path), moved))
    data.test_geometry = model.geometry
    _check_classes(model, data)
    return data


def _evaluation_config(model: Model, path: Path, sources: ConfigSources) -> Config:
    stored = dump_config(changed(model.cfg, {"TEST.NO_TEST": False}))
    cfg = restore_config(stored, str(path), [*sources.file_layers(), *sources.override_layers()])
    cfg = RunData(cfg).cfg if cfg.DATASET.SOURCE_DOMAINS != model.cfg.DATASET.SOURCE_DOMAINS else cfg
    of_the_reader = [f"DATASET.{name.upper()}" for name in DATASET_REGISTRY.get(cfg.DATASET.NAME).options]
    for key, (trained, asked) in differences(model.cfg, cfg).items():
        if key not in (*FREE_KEYS, *of_the_reader):
            raise InputError(
                f"{path} was trained with {key} {trained}, not {asked}. A model carries its own config: "
                f"give only --model-dir and what should change of {', '.join(FREE_KEYS)}."
            )
    return cfg


def _check_classes(model: Model, data: RunData) -> None:
    if data.dataset.classes != model.classes:
        raise InputError(
            f"The model knows the classes {some_of(model.classes)}, but the dataset has "
            f"{some_of(data.dataset.classes)}."
        )


def _check(model: Model, data: RunData) -> None:
    _check_classes(model, data)
    if not len(data.test):
        raise InputError("There is no test image to evaluate on. Name a target domain that has labels.")
    check_fusion(model, data.cfg.TEST.FUSION)


def check_fusion(model: Model, fusion: str) -> None:
    if not model.network.has_local_tasks and fusion not in ("auto", "global", model.cfg.TEST.FUSION):
        raise InputError(f"TEST.FUSION {fusion} would have no effect: this model has no local tasks.")


def _count_overlap(model: Model, data: RunData, own: RunFolder) -> int:
    """The test images that the model has seen: none, but for the copies that a benchmark has."""
    split = data.split
    copies = count_copies(data, split.labeled + split.pool, "training")
    if model.seen is not None:
        allowed = copies + count_copies(data, data.contents.val, "validation")
        return count_seen(data, model.seen, "that the model was trained or selected on", allowed)
    # A model of version 1 knows only the fingerprint of its split.
    as_trained = RunData(
        changed(data.cfg, {"DATASET.TARGET_DOMAINS": model.cfg.DATASET.TARGET_DOMAINS}), data.source
    )
    if as_trained.split.fingerprint != model.training["split"]["fingerprint"]:
        lists = read_json(own.split) if own.split.exists() else {}
        seen = {path for name in ("labeled", "unlabeled", "val") for path in lists.get(name, ())}
        if not (seen and split.inputs.targets) or seen & {record.path for record in split.test}:
            raise InputError(
                "The dataset has changed since training, so its test set may hold training images."
            )
    return copies
