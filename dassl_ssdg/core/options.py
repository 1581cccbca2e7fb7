"""Typed settings: the one place where text from a file or a command line becomes a value."""

import math
import types
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import yaml

from dassl_ssdg.core.capabilities import Capability
from dassl_ssdg.core.errors import InputError

_TRUTH = {
    "true": True,
    "on": True,
    "yes": True,
    "1": True,
    "false": False,
    "off": False,
    "no": False,
    "0": False,
}
_NOTHING = {"", "~", "null", "none"}


@dataclass(frozen=True)
class Bounds:
    """Limits on a number, for use in `Annotated`. `exclusive` leaves `low` itself out."""

    low: float
    high: float = math.inf
    exclusive: bool = False

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high and not (self.exclusive and value == self.low)

    def __str__(self) -> str:
        start = f"above {self.low}" if self.exclusive else f"from {self.low}"
        return start if self.high == math.inf else f"{start} up to {self.high}"


@dataclass(frozen=True)
class OnDisk:
    """Marks, in `Annotated`, text that names a file or folder, unless it is one of `other_meanings`.

    A run is identified by what is there, and not by where that is.
    """

    other_meanings: tuple[str, ...] = ()


class ByName:
    """Marks, in `Annotated`, a mapping from users' own names to one or several texts, kept as pairs."""


Pairs = Annotated[list[list[str]], ByName]
BUNDLED_BANKS = ("artistic", "medical", "held_out")
OTHER_DOMAINS = "domains"
Location = Annotated[str, OnDisk()]
BankName = Annotated[str, OnDisk((*BUNDLED_BANKS, OTHER_DOMAINS))]
Fraction = Annotated[float, Bounds(0, 1)]
Positive = Annotated[float, Bounds(0, exclusive=True)]
NonNegative = Annotated[float, Bounds(0)]
Count = Annotated[int, Bounds(1)]
Natural = Annotated[int, Bounds(0)]


@dataclass(frozen=True)
class Option:
    """A config key or a constructor argument: its type, its default and what it is for."""

    kind: Any
    default: Any
    summary: str = ""

    @property
    def needs(self) -> list[Capability]:
        """What it has no effect without, as in `Annotated[float, STYLE_ENGINE]`."""
        return [each for each in getattr(self.kind, "__metadata__", ()) if isinstance(each, Capability)]


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """The form in which names are compared: without case, hyphens, underscores or spaces."""
    return name.lower().replace("-", "").replace("_", "").replace(" ", "")


def match(name: str, known: Iterable[str]) -> str | None:
    """The spelling in `known` that `name` stands for; an exact one wins."""
    spellings = known if isinstance(known, Collection) else list(known)
    return name if name in spellings else next((each for each in spellings if fold(each) == fold(name)), None)


@cache
def on_disk(kind: Any) -> OnDisk | None:
    """The mark of a type, or of its items, that names a file or folder."""
    if isinstance(kind, OnDisk):
        return kind
    return next(filter(None, map(on_disk, get_args(kind))), OnDisk() if kind is Path else None)


def describe(kind: Any) -> str:
    """A type in words, for messages and for the list of components."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Annotated and inner[1] is ByName:
        return "names, each with a text or a list, as in {name: [a, b]}"
    if origin is Annotated and isinstance(inner[1], OnDisk):
        return "a name or a path" if inner[1].other_meanings else "a path"
    if origin is Annotated:
        return f"{describe(inner[0])} {inner[1]}" if isinstance(inner[1], Bounds) else describe(inner[0])
    if origin is Literal:
        return f"one of {', '.join(map(str, inner))}"
    if origin in (Union, types.UnionType):
        return f"{describe(inner[0])}, or none"
    if origin in (list, tuple):
        return f"a list, each {describe(inner[0])}"
    return {bool: "on or off", int: "a whole number", float: "a number"}.get(kind, "text")


def as_list(value: Any) -> list[Any]:
    """Reads `[a, b]`, Dassl's `(a, b)`, `a,b` and a lone `a` alike."""
    if isinstance(value, list | tuple):
        return list(value)
    text = str(value).strip()
    if text[:1] + text[-1:] in ("()", "[]"):
        text = text[1:-1]
    try:
        return list(yaml.load(f"[{text}]", yaml.BaseLoader))
    except yaml.YAMLError as error:
        raise ValueError(value) from error


def _as_pairs(value: Any) -> list[list[str]]:
    """Reads `{name: [a, b]}`, `[name: a, name: b]` and `[[name, a], [name, b]]` alike."""
    pairs = []
    for item in [value] if isinstance(value, dict) else as_list(value):
        if not (isinstance(item, dict) or (isinstance(item, list | tuple) and len(item) == 2)):
            raise ValueError(value)
        for name, texts in item.items() if isinstance(item, dict) else [item]:
            listed = texts if isinstance(texts, list | tuple) else [texts]
            pairs += [[coerce(name, str).strip(), coerce(text, str).strip()] for text in listed]
    if not all(map(all, pairs)):
        raise ValueError(value)
    return pairs


def coerce(value: Any, kind: Any) -> Any:
    """Reads `value` as the declared type, never as what it looks like. Raises ValueError if it is not one."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):
        return None if str(value).strip().lower() in _NOTHING else coerce(value, inner[0])
    if origin in (list, tuple):
        return origin(coerce(item, inner[0]) for item in as_list(value))
    if origin is Annotated and inner[1] is ByName:
        return _as_pairs(value)
    if origin is Annotated:
        number = coerce(value, inner[0])
        if isinstance(inner[1], Bounds) and number not in inner[1]:
            raise ValueError(value)
        return number
    if isinstance(value, list | tuple | dict):
        raise ValueError(value)
    text = str(value).strip()
    if origin is Literal:
        spelling = match(text, map(str, inner))
        return inner[list(map(str, inner)).index(spelling or text)]
    if kind is bool:
        if text.lower() not in _TRUTH:
            raise ValueError(value)
        return _TRUTH[text.lower()]
    if kind in (int, float):
        number = float(text)
        if not math.isfinite(number) or (kind is int and not number.is_integer()):
            raise ValueError(value)
        return kind(number)
    return str(value)


def read_value(key: str, value: Any, kind: Any) -> Any:
    """`coerce`, with an error for users."""
    try:
        return coerce(value, kind)
    except ValueError as error:
        raise InputError(f"{key} must be {describe(kind)}, not {value!r}.") from error
