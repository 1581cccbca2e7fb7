"""Scoring a saved model, on its own split or on other target domains."""

from pathlib import Path

from dassl_ssdg.config import Config, ConfigSources, changed, differences, digest, dump_config, restore_config
from dassl_ssdg.engine.feature_cache import open_cache
from dassl_ssdg.engine.folder import Result, RunFolder
from dassl_ssdg.engine.hardware import isolated
from dassl_ssdg.engine.logs import RunLog, result_lines
from dassl_ssdg.engine.results import score_model
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.errors import InputError
from dassl_ssdg.evaluation.evaluator import Evaluator
from dassl_ssdg.files import read_json, write_json
from dassl_ssdg.modeling.model_file import Model, load_model
from dassl_ssdg.plugins import load_plugins

# Any other key would describe a model that was not trained, or move training images into the test set.
FREE_KEYS = (
    "USE_CUDA",
    "DATASET.ROOT",
    "DATASET.TARGET_DOMAINS",
    "INPUT.TEST_FIT",
    "TEST.NO_TEST",
    "TEST.FUSION",
    "TEST.GROUP_BY",
    "TEST.SHIFTS",
)


def find_model(run: Path, epoch: int | None = None) -> Path:
    """The model file of a run's folder, or `run` itself if it is a file."""
    if run.is_file() and epoch is None:
        return run
    path = RunFolder(run).model if epoch is None else RunFolder(run).epoch_model(epoch)
    if not path.is_file():
        remedy = (
            "Name the folder of a finished run"
            if epoch is None
            else "TRAIN.CHECKPOINT_FREQ keeps epochs' models"
        )
        raise InputError(f"There is no model {path}. {remedy}.")
    return path


def evaluate(run: Path, sources: ConfigSources, epoch: int | None = None, quiet: bool = False) -> Result:
    """Writes to OUTPUT_DIR, or to a new folder inside the run's: the run's own files are never replaced."""
    path = find_model(run, epoch)
    load_plugins(sources.plugins)
    model = load_model(path)
    data = RunData(_evaluation_config(model, path, sources))
    _check(model, data)
    folder = RunFolder(Path(data.cfg.OUTPUT_DIR or path.parent).expanduser())
    if folder.path.resolve() == path.parent.resolve():
        folder = RunFolder(folder.path / f"eval-{path.stem}-{digest(data.cfg)}")
    if folder.checkpoint.exists() or (
        folder.result.exists() and read_json(folder.result).get("model") != str(path.resolve())
    ):
        raise InputError(f"{folder.path} holds another run or evaluation. Choose another --output-dir.")
    with isolated(data.device), folder.claimed(data.cfg, data.split.document()):
        model.network.to(data.device)
        cache = open_cache(model.network, data)
        result = score_model(model, data, folder, cache) | {"model": str(path.resolve())}
        RunLog(folder, quiet).say(f"Evaluating {path}, writing to {folder.path}\n{result_lines(result)}")
        write_json(folder.result, result)
    return result


def _evaluation_config(model: Model, path: Path, sources: ConfigSources) -> Config:
    stored = dump_config(changed(model.cfg, {"TEST.NO_TEST": False}))
    cfg = restore_config(stored, str(path), [*sources.file_layers(), *sources.override_layers()])
    cfg = RunData(cfg).cfg if cfg.DATASET.SOURCE_DOMAINS != model.cfg.DATASET.SOURCE_DOMAINS else cfg
    for key, (trained, asked) in differences(model.cfg, cfg).items():
        if key not in FREE_KEYS:
            raise InputError(
                f"{path} was trained with {key} {trained}, not {asked}. A model carries its own config: "
                f"give only --model-dir and what should change of {', '.join(FREE_KEYS)}."
            )
    return cfg


def _check(model: Model, data: RunData) -> None:
    if data.dataset.classes != model.classes:
        raise InputError(
            f"The model knows the classes {model.classes}, but the dataset has {data.dataset.classes}."
        )
    if not data.split.inputs.targets and data.split.fingerprint != model.training["split"]["fingerprint"]:
        raise InputError("The dataset has changed since training, so its test set may hold training images.")
    if not len(data.test):
        raise InputError("There is no test image to evaluate on. Name a target domain that has labels.")
    fusion = data.cfg.TEST.FUSION
    if not model.network.has_local_tasks and fusion not in ("auto", "global", model.cfg.TEST.FUSION):
        raise InputError(f"TEST.FUSION {fusion} would have no effect: this model has no local tasks.")
    Evaluator(model.network, model.classes, data.cfg).check(data.test)
    data.check_overlap()
