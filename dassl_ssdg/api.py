"""The Python interface. The command line calls nothing else."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dassl_ssdg import builtin  # noqa: F401 (registers the components)
from dassl_ssdg.config import Config, ConfigSources, load_config
from dassl_ssdg.engine.folder import RunFolder
from dassl_ssdg.engine.hardware import isolated
from dassl_ssdg.engine.preview import write_preview
from dassl_ssdg.engine.run import describe, prepare, train
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.inference.evaluate import evaluate
from dassl_ssdg.plugins import load_plugins

__all__ = ["check", "evaluate", "load_plugins", "make_config", "train", "write_preview"]


def make_config(
    trainer: str = "",
    dataset: str | Path = "",
    overrides: Mapping[str, Any] | None = None,
    config_file: str | Path = "",
    plugins: Sequence[str] = (),
) -> Config:
    """`dataset` is a dataset config file or a bundled one's name; `overrides` maps dotted keys to values."""
    named = {"TRAINER.NAME": trainer} if trainer else {}
    return load_config(ConfigSources(str(dataset), str(config_file), [named, overrides or {}], plugins))


def check(cfg: Config) -> str:
    """Makes every check that training would, writes no run, and returns a description of it."""
    data = RunData(cfg)
    RunFolder.of(data.cfg).check(data.cfg, data.split.fingerprint)
    with isolated(data.device):
        prepare(data)
    return describe(data)
