"""Reads config files into layers: lists of dotted keys, their values still text."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from dassl_ssdg.core.errors import InputError, suggest
from dassl_ssdg.core.files import read_text

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
NO_BREAK_SPACES = re.compile(r"(?m)(?:^|[:,-])[ \xa0]+")
_PACKAGE = Path(__file__).parents[1]
# An installed package holds the checkout's configs/ folder under another name.
BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent / "configs"


@dataclass(frozen=True)
class Layer:
    """Settings of equal precedence, and where they came from."""

    origin: str
    settings: list[tuple[str, Any]]

    @classmethod
    def of(cls, origin: str, tree: Mapping[str, Any]) -> "Layer":
        return cls(origin, list(flatten(tree)))


def flatten(tree: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The leaves of nested mappings under dotted keys. Lists and empty mappings are leaves."""
    if prefix and not (isinstance(tree, Mapping) and tree):
        yield prefix, tree
        return
    for key, value in tree.items():
        yield from flatten(value, f"{prefix}.{key}" if prefix else key)


def find_config(name: str, beside: Path = Path()) -> Path:
    """A file by its path, or a bundled one by its bare name or its path in the checkout."""
    path = beside / Path(name).expanduser()
    if path.exists() and not path.is_dir():
        return path
    bundled = {file.stem: file for file in sorted(BUNDLED.rglob("*.yaml"))}
    for stem, file in bundled.items():
        if name in (stem, file.name, f"configs/{file.relative_to(BUNDLED).as_posix()}"):
            return file
    raise InputError(f"There is no config file {path}, and no bundled one. {suggest(path.stem, bundled)}")


def read_layers(path: Path, descendants: tuple[Path, ...] = ()) -> list[Layer]:
    """The layers of a file: those of its `_BASE_` files, then its own."""
    if path.resolve() in descendants:
        raise InputError(f"{path} is its own _BASE_, directly or through other files. Break the circle.")
    tree = read_yaml(path)
    bases = tree.pop("_BASE_", [])
    layers = []
    for base in bases if isinstance(bases, list) else [bases]:
        layers += read_layers(find_config(str(base), path.parent), (*descendants, path.resolve()))
    return [*layers, Layer.of(str(path), tree)]


def read_yaml(path: Path) -> dict[str, Any]:
    # Text copied from a web page has no-break spaces, which YAML does not count as spaces.
    text = NO_BREAK_SPACES.sub(lambda found: found[0].replace("\xa0", " "), read_text(path, MAX_BYTES))
    return parse_yaml(text, str(path))


@lru_cache(maxsize=64)  # a study reads the same few files for each of its rows
def _nodes(content: str) -> Any:
    return yaml.compose(content, yaml.BaseLoader)


def parse_yaml(content: str, origin: str) -> dict[str, Any]:
    """YAML with every scalar left as text, repeated sections joined and repeated keys refused."""
    budget = iter(range(MAX_VALUES))  # aliases can make a small file stand for a huge tree

    def convert(node: yaml.Node) -> Any:
        if next(budget, None) is None:
            raise InputError(f"{origin} holds over {MAX_VALUES:,} values, too many for a config file.")
        if isinstance(node, yaml.SequenceNode):
            return [convert(item) for item in node.value]
        if not isinstance(node, yaml.MappingNode):
            return node.value
        tree: dict[str, Any] = {}
        for key, value in node.value:
            join(tree, {str(key.value).strip(): convert(value)}, key.start_mark.line + 1)
        return tree

    def join(tree: dict[str, Any], more: dict[str, Any], line: int) -> None:
        for key, value in more.items():
            if isinstance(tree.get(key), dict) and isinstance(value, dict):
                join(tree[key], value, line)
            elif tree.setdefault(key, value) != value:
                raise InputError(f"{origin}, line {line}: {key} is set twice, to different values. Keep one.")

    try:
        root = _nodes(content)
        tree = convert(root) if root else {}
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{origin} is not valid YAML: {error}") from error
    if not isinstance(tree, dict):
        raise InputError(f"{origin} must hold lines of the form `KEY: value`.")
    return tree
