"""The Python interface. It shares the command line's code, and raises InputError where that exits with 2."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dassl_ssdg.config import Config, ConfigSources, load_config
from dassl_ssdg.core.errors import InputError, file_errors
from dassl_ssdg.core.plugins import load_plugins
from dassl_ssdg.engine import (
    builtin,  # noqa: F401 (registers the components)
    run,
)
from dassl_ssdg.engine.folder import Result, RunFolder
from dassl_ssdg.engine.helping import with_helpers
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.inference import evaluate as evaluating
from dassl_ssdg.inference.finished import FinishedRun
from dassl_ssdg.inference.rescoring import find_model
from dassl_ssdg.pages import write_page, write_run_page
from dassl_ssdg.reports.sheets import run_records
from dassl_ssdg.studies import requests, running

if TYPE_CHECKING:
    import pandas

__all__ = [
    "FinishedRun",
    "InputError",
    "evaluate",
    "load_run",
    "make_config",
    "run_study",
    "suggest",
    "train",
    "tune",
]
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

    def work() -> Path:
        data = RunData(config)
        write_run_page(data, run.train(data, quiet=quiet))
        return run.folder_of(data).path

    return load_run(with_helpers(work))


def load_run(path: str | Path, plugins: Sequence[str | Path] = ()) -> FinishedRun:
    """`path` is a run's folder or a model file."""
    load_plugins(map(str, plugins))
    path = Path(path).expanduser()
    return FinishedRun.load(find_model(path), path if path.is_dir() else path.parent)


def evaluate(
    model: str | Path,
    data: str | Path,
    output_dir: str | Path,
    overrides: Overrides = None,
    plugins: Sequence[str | Path] = (),
    quiet: bool = False,
) -> Result:
    """As `dassl-ssdg evaluate`: scores a model on a sheet or folder, and returns what result.json holds."""
    load_plugins(map(str, plugins))
    path, images, output = (Path(each).expanduser() for each in (model, data, output_dir))
    with file_errors():
        done = evaluating.evaluate(find_model(path), images, RunFolder(output), overrides or {}, quiet)
        if done.cfg.TEST.PAGE:
            write_page(RunFolder(output), done.model, done.result, done.dataset.folder, done.dataset.records)
    return done.result


def suggest(
    run: str | Path,
    count: int,
    *,
    wrong: bool = False,
    root: str | Path = "",
    plugins: Sequence[str | Path] = (),
) -> "pandas.DataFrame":
    """As `dassl-ssdg suggest`: the images most worth labelling or, with `wrong`, labels that look wrong."""
    import pandas

    from dassl_ssdg.inference.suggest import suggestions

    load_plugins(map(str, plugins))
    header, *rows = suggestions(find_model(Path(run).expanduser()), count, wrong, str(root))
    return pandas.DataFrame(rows, columns=header)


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
    folder, stages = (
        Path(output_dir).expanduser(),
        requests.choose(sources, str(study), trainers, sweep, drop_each_part, short),
    )
    asked = [requests.narrowed(stage, seeds, targets, budgets, metrics) for stage in stages]
    return with_helpers(
        lambda: _runs([running.run_study(each, folder, jobs, None, figures, quiet) for each in asked])
    )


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
    folder = Path(output_dir).expanduser()
    return with_helpers(lambda: _runs([tuning.tune(asked, folder, jobs, None, figures, quiet)]))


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
