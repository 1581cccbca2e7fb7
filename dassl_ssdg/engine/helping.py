"""What the other processes do for the first: the same run, into a folder that is thrown away."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from dassl_ssdg.config import restore_config
from dassl_ssdg.core.errors import DivergedError, InputError, StoppedError, some_of
from dassl_ssdg.core.plugins import load_plugins
from dassl_ssdg.core.seeding import changed_names
from dassl_ssdg.engine import builtin  # noqa: F401 (registers the components)
from dassl_ssdg.engine.folder import RunFolder
from dassl_ssdg.engine.identity import identify
from dassl_ssdg.engine.request import Request
from dassl_ssdg.engine.run import finish, prepare
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.runtime import processes
from dassl_ssdg.runtime.device import isolated

Output = TypeVar("Output")


def with_helpers(work: Callable[[], Output]) -> Output:
    """Under torchrun, the first process does the work, and all of them share each run that it trains."""
    return processes.together(work, _help)


def _help(request: Request) -> None:
    load_plugins(request.plugins)
    data = RunData(restore_config(request.config, "The first process's config"))
    with isolated(data.device), tempfile.TemporaryDirectory() as scratch:
        loop, identity, first = prepare(data), identify(data), request.identity
        if unlike := changed_names(first.inputs | first.scoring, identity.inputs | identity.scoring):
            raise InputError(
                f"This machine and the first differ in {some_of(unlike)}. Give all the same files."
            )
        loop.loggers = []
        loop.restore(request.state(data.device))
        with suppress(DivergedError, StoppedError):  # the first reports these
            finish(loop, identity, folder := RunFolder(Path(scratch)), folder, None, quiet=True)
