"""Importing users' files and modules, so that what they register can be named in a config."""

import importlib
import importlib.util
import sys
import traceback
from collections.abc import Iterable
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.seeding import derive_seed
from dassl_ssdg.core.user_code import remember_code

ENTRY_POINTS = "dassl_ssdg.core.plugins"


def load_plugins(names: Iterable[str] = ()) -> list[str]:
    """Imports the installed plug-ins, then these files or modules, each once. Returns their full names."""
    for module in _installed():
        _load(module)
    spelled = [
        str(Path(name).expanduser().resolve()) if name.endswith(".py") else name for name in map(str, names)
    ]
    for name in spelled:
        _load(name)
    return list(dict.fromkeys(spelled))


def beside_file(name: str, file: Path) -> str:
    """A plug-in as a config or study file means it."""
    return str(file.parent / Path(name).expanduser()) if name.endswith(".py") else name


@cache
def _installed() -> list[str]:
    return [entry.module for entry in entry_points(group=ENTRY_POINTS)]


def _load(name: str) -> None:
    try:
        if name.endswith(".py"):
            _load_file(Path(name))
        else:
            _load_module(name)
        remember_code(module_of(name))
    except InputError as error:
        raise InputError(f"The plug-in {name}: {error}") from error
    except Exception as error:
        raise InputError(f"The plug-in {name} failed to import.\n{traceback.format_exc()}") from error


def _load_file(path: Path) -> None:
    module_name = f"dassl_ssdg_plugin_{derive_seed(path):x}"
    if module_name in sys.modules:
        return
    spec = importlib.util.spec_from_file_location(module_name, path)
    if not (path.is_file() and spec and spec.loader):
        raise InputError("There is no such file.")
    sys.modules[module_name] = importlib.util.module_from_spec(spec)
    try:
        # Not from cached bytecode, which misses an edit that keeps the file's size and second.
        exec(compile(path.read_bytes(), path, "exec"), vars(sys.modules[module_name]))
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


def module_of(name: str) -> ModuleType:
    """A plug-in that has been loaded, by the name that `load_plugins` returned."""
    return sys.modules[f"dassl_ssdg_plugin_{derive_seed(name):x}" if name.endswith(".py") else name]
