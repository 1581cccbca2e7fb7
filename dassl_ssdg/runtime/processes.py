"""Several processes, as torchrun starts them. The first does what was asked, and the others help it train."""

import atexit
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from dassl_ssdg.core.errors import DivergedError, ProcessLostError, StoppedError

Output = TypeVar("Output")
LAUNCHER_VARIABLES = ("RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT")
# A dead process closes its connections, which the others see at once. These limits are for a silent one.
STEP_TIMEOUT = timedelta(minutes=30)
IDLE_TIMEOUT = timedelta(days=7)  # while the first decodes images or writes a report


@dataclass
class _State:
    messages: Any = None  # a group for objects and flags, on the CPU
    is_together: bool = False
    is_sharing: bool = False


_state = _State()


def count() -> int:
    return dist.get_world_size() if _state.is_together else 1


def is_first() -> bool:
    return not _state.is_together or dist.get_rank() == 0


def is_sharing() -> bool:
    """Whether every process is now making the same calls."""
    return _state.is_sharing


def together(work: Callable[[], Output], help_with: Callable[[Any], None]) -> Output:
    """The first process does the work, and the others get what it sends to `call_helpers`. All end alike."""
    if _state.is_together or not _join():
        return work()
    _state.is_together = True
    try:
        return _lead(work) if is_first() else _follow(help_with)
    finally:
        _state.is_together = False


def call_helpers(describe: Callable[[], Any]) -> None:
    if is_first() and count() > 1:
        _broadcast("help", describe())


@contextmanager
def sharing() -> Iterator[None]:
    """For a block that every process runs. They diverge or stop together; any other error parts them."""
    if count() == 1:
        yield
        return
    _state.is_sharing = True
    try:
        dist.barrier(_state.messages)
        yield
    except (DivergedError, StoppedError):
        raise
    except Exception as error:
        raise _lost(error) from error
    finally:
        _state.is_sharing = False


@contextmanager
def alone() -> Iterator[None]:
    """For work that differs between the processes."""
    was_sharing, _state.is_sharing = _state.is_sharing, False
    try:
        yield
    finally:
        _state.is_sharing = was_sharing


def largest(number: int) -> int:
    if not is_sharing():
        return number
    dist.all_reduce(value := torch.tensor(number), dist.ReduceOp.MAX, _state.messages)
    return int(value)


def _join() -> bool:
    is_launched = all(map(os.environ.get, LAUNCHER_VARIABLES)) and int(os.environ["WORLD_SIZE"]) > 1
    if is_launched and _state.messages is None:
        if torch.cuda.is_available():
            torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
        if not dist.is_initialized():
            backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
            dist.init_process_group(backend, timeout=STEP_TIMEOUT)
            atexit.register(dist.destroy_process_group)
        _state.messages = dist.new_group(backend="gloo", timeout=IDLE_TIMEOUT)
    return is_launched


def _lead(work: Callable[[], Output]) -> Output:
    try:
        output = work()
    except ProcessLostError:
        raise
    except Exception as error:
        _broadcast("failed", str(error))
        raise
    _broadcast("done", output)
    return output


def _follow(help_with: Callable[[Any], None]) -> Any:
    while (message := _broadcast())[0] == "help":
        help_with(message[1])
    if message[0] == "failed":
        raise ProcessLostError(f"The first process ended the run: {message[1]}")
    return message[1]


def _broadcast(kind: str = "", content: Any = None) -> tuple[str, Any]:
    box = [(kind, content)]
    try:
        dist.broadcast_object_list(box, 0, _state.messages)
    except RuntimeError as error:
        raise _lost(error) from error
    return box[0]


def _lost(error: Exception) -> ProcessLostError:
    return ProcessLostError(
        f"Process {dist.get_rank()} of {count()} cannot go on: {type(error).__name__}: {str(error)[:600]}\n"
        "The same command resumes from the last checkpoint."
    )
