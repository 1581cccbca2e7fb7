"""The failures that users see as one message, without a traceback."""

import difflib
import importlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

MAX_NAMED = 12


class InputError(Exception):
    """A refused input. The message names the cause and the fix."""


class DivergedError(Exception):
    """Training produced a number that is not finite."""


class ProcessLostError(Exception):
    """One of a run's several processes failed, so that the others cannot go on."""


class StoppedError(Exception):
    """A signal stopped training, after its state was saved."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.signal_number = signal_number


def contract_error(part: object, promise: str) -> InputError:
    """The error for a part, or its class, that does not keep its contract. It names the part's file."""
    factory = part if hasattr(part, "__qualname__") else type(part)
    file = getattr(sys.modules.get(factory.__module__), "__file__", factory.__module__)
    return InputError(f"{getattr(factory, '__name__', factory)} in {file} breaks its contract: {promise}.")


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """A library that not every user needs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"{purpose} needs {error.name}. Run: pip install 'dassl_ssdg[{extra}]'") from error


def suggest(given: str, known: Iterable[str]) -> str:
    """The sentence that follows "unknown ...": the near names, or else all of them."""
    by_lower = {name.lower(): name for name in known}
    near = difflib.get_close_matches(given.lower(), by_lower, n=3, cutoff=0.7)
    if near:
        return f"Did you mean {' or '.join(by_lower[name] for name in near)}?"
    return f"Choose from: {', '.join(by_lower.values())}." if by_lower else "There are none to choose from."


def some_of(names: Sequence[str], separator: str = ", ") -> str:
    """A list for a message, cut short if it is long."""
    rest = f" and {len(names) - MAX_NAMED:,} more" if len(names) > MAX_NAMED else ""
    return separator.join(names[:MAX_NAMED]) + rest


@contextmanager
def file_errors() -> Iterator[None]:
    """Turns a full disk, a missing permission and their like into a message."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        if error.errno is None:
            raise
        raise InputError(f"Cannot use {error.filename or 'a file'}: {error.strerror}.") from error
