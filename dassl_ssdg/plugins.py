"""Importing users' files and modules, so that what they register can be named in a config."""

import importlib
import importlib.util
import sys
from collections.abc import Iterable
from pathlib import Path

from dassl_ssdg.errors import InputError
from dassl_ssdg.seeding import derive_seed


def load_plugins(names: Iterable[str]) -> None:
    """Each is the path of a Python file or the name of a module. Loading one again does nothing."""
    for name in names:
        try:
            if name.endswith(".py"):
                _load_file(Path(name).expanduser().resolve())
            else:
                _load_module(name)
        except InputError as error:
            raise InputError(f"The plug-in {name}: {error}") from error


def _load_file(path: Path) -> None:
    module_name = f"dassl_ssdg_plugin_{derive_seed(path):x}"
    if module_name in sys.modules:
        return
    spec = importlib.util.spec_from_file_location(module_name, path)
    if not (path.is_file() and spec and spec.loader):
        raise InputError("There is no such file.")
    sys.modules[module_name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(sys.modules[module_name])
    except BaseException:
        del sys.modules[module_name]
        raise


def _load_module(name: str) -> None:
    missing = InputError("It is neither a .py file nor a module that Python can find.")
    if not all(word.isidentifier() for word in name.split(".")):
        raise missing
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            raise missing from error
        raise
