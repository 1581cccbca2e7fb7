"""torch.compile for the backbone's passes in a training step.

All runs of a process share what is compiled, and PyTorch keeps the kernels on disk for later processes.
"""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

MAX_KINDS = 256  # of pass in a process: a study's rows may each bring their own
OLDEST_GPU = (8, 0)  # that Triton supports
_in_step = ContextVar("in_step", default=False)


def can_compile(device: torch.device) -> bool:
    """Triton writes the kernels, and builds their launchers with a C compiler."""
    if device.type != "cuda" or torch.cuda.get_device_capability(device) < OLDEST_GPU:
        return False
    return bool(
        find_spec("triton") and (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang"))
    )


@contextmanager
def compiled_passes() -> Iterator[None]:
    """Around a step. Its passes come back thousands of times, and others are not worth compiling."""
    from torch._dynamo import config as tracing
    from torch._functorch import config as autograd

    token = _in_step.set(True)
    try:
        # A recorded pass keeps its activations, so its backward pass may not write over them.
        with tracing.patch(recompile_limit=MAX_KINDS), autograd.patch(donated_buffer=False):
            yield
    finally:
        _in_step.reset(token)


def is_compiled() -> bool:
    return _in_step.get()


def feature_map(backbone: Any, images: Tensor) -> Tensor:
    return _compiled()(backbone, images) if is_compiled() else _feature_map(backbone, images)


def _feature_map(backbone: Any, images: Tensor) -> Tensor:
    maps: Tensor = backbone.feature_map(images)
    return maps


@cache
def _compiled() -> Callable[[Any, Tensor], Tensor]:
    # Choosing a reduction's kernel by its time would round differently from one process to the next.
    return torch.compile(_feature_map, dynamic=False, options={"deterministic": True})
