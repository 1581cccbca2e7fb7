"""Semi-supervised domain generalization from parts that combine by config."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dassl_ssdg.api import (
        FinishedRun,
        InputError,
        evaluate,
        load_run,
        make_config,
        run_study,
        suggest,
        train,
        tune,
    )

__version__ = "0.2.0"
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


def __getattr__(name: str) -> Any:
    """The interface is imported on first use, so that `--help` and `report` do not wait for torch."""
    if name not in __all__:
        raise AttributeError(f"module 'dassl_ssdg' has no attribute '{name}'")
    return getattr(importlib.import_module("dassl_ssdg.api"), name)
