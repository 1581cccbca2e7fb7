"""The Python interface. It shares the command line's code, and raises InputError where that exits with 2."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dassl_ssdg.config import Config, ConfigSources, load_config
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.plugins import load_plugins
from dassl_ssdg.engine import (
    builtin,  # noqa: F401 (registers the components)
    run,
)
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.inference.evaluate import find_model
from dassl_ssdg.inference.finished import FinishedRun
from dassl_ssdg.reports.sheets import run_records
from dassl_ssdg.studies import requests, running

if TYPE_CHECKING:
    import pandas

__all__ = ["FinishedRun", "InputError", "load_run", "make_config", "run_study", "train", "tune"]
Overrides = Mapping[str, Any] | None
Files = str | Path | Sequence[str | Path]


def make_config(
    trainer: str = "",
    dataset: str | Path = "",
    overrides: Overrides = None,
    config_file: Files = "",
    plugins: Sequence[str | Path] = (),
) -> Config:
    """`dataset` is a dataset config file or a bundled one's name; `overrides` maps dotted keys to values."""
    return load_config(_sources(trainer, dataset, overrides, config_file, plugins))


def train(config: Config, quiet: bool = False) -> FinishedRun:
    """Trains, resumes a run that was cut, or finds it finished."""
    data = RunData(config)
    run.train(data, quiet=quiet)
    return load_run(run.folder_of(data).path)


def load_run(path: str | Path, plugins: Sequence[str | Path] = ()) -> FinishedRun:
    """`path` is a run's folder or a model file."""
    load_plugins(map(str, plugins))
    path = Path(path).expanduser()
    return FinishedRun.load(find_model(path), path if path.is_dir() else path.parent)


def run_study(
    output_dir: str | Path,
    trainer: str = "",
    dataset: str | Path = "",
    overrides: Overrides = None,
    *,
    study: str | Path = "",
    trainers: Sequence[str] = (),
    sweep: tuple[str, Sequence[Any]] | None = None,
    drop_each_part: bool = False,
    short: bool = False,
    seeds: Sequence[int] = (),
    targets: Sequence[str] = (),
    budgets: Sequence[str] = (),
    metrics: Sequence[str] = (),
    config_file: Files = "",
    plugins: Sequence[str | Path] = (),
    jobs: int = 1,
    figures: bool = True,
    quiet: bool = False,
) -> "pandas.DataFrame":
    """As `dassl-ssdg ablate`. Returns a line for each run; raises RuntimeError, at the end, if any failed."""
    sources = _sources(trainer, dataset, overrides, config_file, plugins)
    folder, conclusions = Path(output_dir).expanduser(), []
    for stage in requests.choose(sources, str(study), trainers, sweep, drop_each_part, short):
        asked = requests.narrowed(stage, seeds, targets, budgets, metrics)
        conclusions.append(running.run_study(asked, folder, jobs, None, figures, quiet))
    return _runs(conclusions)


def tune(
    output_dir: str | Path,
    trainer: str = "",
    dataset: str | Path = "",
    overrides: Overrides = None,
    *,
    search: Mapping[str, str | Sequence[Any]] | None = None,
    trials: int = 20,
    trainers: Sequence[str] = (),
    metric: str = "accuracy",
    selection: str = "leave-one-source-out",
    seeds: Sequence[int] = (),
    targets: Sequence[str] = (),
    config_file: Files = "",
    plugins: Sequence[str | Path] = (),
    jobs: int = 1,
    figures: bool = True,
    quiet: bool = False,
) -> "pandas.DataFrame":
    """As `dassl-ssdg tune`. Returns a line for each run with the chosen settings, as `run_study` does."""
    from dassl_ssdg.studies import tuning

    sources = _sources(trainer, dataset, overrides, config_file, plugins)
    asked = tuning.Tuning(sources, trainers, search or {}, trials, metric, selection, seeds, targets)
    return _runs([tuning.tune(asked, Path(output_dir).expanduser(), jobs, None, figures, quiet)])


def _runs(conclusions: Sequence[running.Conclusion]) -> "pandas.DataFrame":
    import pandas

    if failed := [str(path) for each in conclusions for path in each.failed]:
        raise RuntimeError(f"Runs failed; see failure.txt in {', '.join(failed)}.")
    return pandas.DataFrame([record for each in conclusions for record in run_records(each.section)])


def _sources(
    trainer: str,
    dataset: str | Path,
    overrides: Overrides,
    config_file: Files,
    plugins: Sequence[str | Path],
) -> ConfigSources:
    named = {"TRAINER.NAME": trainer} if trainer else {}
    files = [config_file] if isinstance(config_file, str | Path) else config_file
    return ConfigSources(
        str(dataset), [str(each) for each in files if each], [named, overrides or {}], list(map(str, plugins))
    )
