"""Digests of users' code, so that nothing stored outlives a change to it.

A part's code is its module, with every module of the user's own that this imports, directly or not. Comments
and layout do not count, nor where the files lie. Libraries do not count, unless the part belongs to one.
"""

import ast
import importlib.util
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.seeding import short_digest

LIBRARY_FOLDERS = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
OWN_LIBRARIES = ("torch", "timm", "dassl_ssdg", "builtins")
UNCOUNTED = ("__module__", "__doc__", "__firstlineno__", "__annotations__", "__slotnames__")


@dataclass(frozen=True)
class Source:
    digest: str
    imports: frozenset[str]


# By file, as it was when its module was imported. The spec is a new object after each import or reload.
_imported: dict[Path, tuple[object, Source]] = {}


def is_library_code(factory: Any) -> bool:
    """Whether a class or function is torch's, timm's or this package's, and so not a plug-in's."""
    return str(getattr(factory, "__module__", "")).partition(".")[0] in OWN_LIBRARIES


def remember_code(factory: Any) -> None:
    """Called as a part is registered, so that a later edit cannot be taken for the code that runs."""
    if not is_library_code(factory) and (module := _with_a_file(factory)):
        dict(_sources(module))


def code_digest(factory: Any) -> str:
    """Of a class, a function or a module. Empty for a built-in one."""
    if is_library_code(factory):
        return ""
    module = _with_a_file(factory)
    if module is None:
        return short_digest(list(_described(factory, set())))
    sources = dict(_sources(module))
    for file, source in sources.items():
        if _read(file).digest != source.digest:
            raise InputError(f"{file} has changed since Python imported it. Start Python again.")
    return short_digest(sorted(source.digest for source in sources.values()))


def _with_a_file(factory: Any) -> ModuleType | None:
    """A script's file also holds its calls, such as a study's seeds, so it is treated like a notebook."""
    module = inspect.getmodule(factory)
    is_script = module is None or module.__name__ in ("__main__", "__mp_main__")
    return None if is_script or not getattr(module, "__file__", None) else module


def _sources(start: ModuleType) -> Iterator[tuple[Path, Source]]:
    waiting, seen = [start.__name__], set()
    while waiting:
        name = waiting.pop()
        spec = None if name in seen else _users_spec(name, start.__name__.partition(".")[0])
        seen.add(name)
        if spec:
            file = Path(spec.origin)
            if name not in sys.modules or _imported.get(file, [None])[0] is not spec:
                _imported[file] = spec, _read(file)
            source = _imported[file][1]
            yield file, source
            for each in source.imports:
                with suppress(ImportError):
                    waiting.append(importlib.util.resolve_name(each, spec.parent))


def _users_spec(name: str, own_package: str) -> Any:
    """How a module is found, if it is the user's. An import inside a function may not have run yet."""
    top, spec = name.partition(".")[0], _find_spec(name)
    if not (spec and spec.has_location):
        return None
    is_library = top in OWN_LIBRARIES or any(map(Path(spec.origin).is_relative_to, LIBRARY_FOLDERS))
    return None if is_library and top != own_package else spec


def _find_spec(name: str) -> Any:
    """Without importing its package, as importlib would."""
    package = name.rpartition(".")[0]
    if name in sys.modules or not package:
        with suppress(ValueError):  # a module that was made without a spec
            return importlib.util.find_spec(name)
        return None
    folders = getattr(_find_spec(package), "submodule_search_locations", None)
    with suppress(KeyError):  # a folder with no __init__.py, inside a package that is not imported yet
        return PathFinder.find_spec(name, list(folders)) if folders else None
    return None


def _read(file: Path) -> Source:
    try:
        content = file.read_bytes()
        tree = ast.parse(content) if file.suffix == ".py" else None
    except (OSError, SyntaxError) as error:
        raise InputError(f"Cannot read {file}, which a plug-in uses: {error}") from error
    if tree is None:
        return Source(short_digest(content.hex()), frozenset())
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {each.name for each in node.names}
        elif isinstance(node, ast.ImportFrom):
            base = "." * node.level + (node.module or "")
            names |= {base, *(f"{base}{'.' * bool(node.module)}{each.name}" for each in node.names)}
    packages = {
        name[:place] for name in names for place, letter in enumerate(name) if letter == "." and place
    }
    return Source(short_digest(ast.unparse(tree)), frozenset(names | packages))


def _described(thing: Any, seen: set[int]) -> Iterator[Any]:
    """What a class or function from a script or a notebook consists of, with the names that it reads."""
    if isinstance(thing, str | bytes | int | float | None):
        yield repr(thing)
    elif id(thing) in seen:
        return
    elif isinstance(thing, ModuleType | type | FunctionType) and (module := _with_a_file(thing)):
        yield thing.__name__, code_digest(module) if _users_spec(module.__name__, "") else ""
    else:
        seen.add(id(thing))
        for member in _members(thing):
            yield from _described(member, seen)


def _members(thing: Any) -> list[Any]:
    if isinstance(thing, type):
        named = [each for pair in vars(thing).items() if pair[0] not in UNCOUNTED for each in pair]
        return [] if is_library_code(thing) else [*thing.__bases__, *named]
    if isinstance(thing, FunctionType):
        names = dict.fromkeys(_names(thing.__code__))
        cells = [cell.cell_contents for cell in thing.__closure__ or ()]
        return [thing.__code__, thing.__defaults__, *cells, *map(thing.__globals__.get, names)]
    if isinstance(thing, CodeType):
        return [thing.co_code, *thing.co_names, *thing.co_consts]
    if isinstance(thing, dict):
        return [*thing, *thing.values()]
    if isinstance(thing, list | tuple):
        return list(thing)
    return [getattr(thing, name, None) for name in ("fget", "__func__", "__wrapped__")]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        yield from _names(constant) if isinstance(constant, CodeType) else ()
