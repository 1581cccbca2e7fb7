"""Names for what a module computes, so that nothing cached outlives a change to it."""

import hashlib
import sys
import uuid
from pathlib import Path

import torch
from torch import nn

from dassl_ssdg.plugins import is_library_code

THIS_PROCESS = uuid.uuid4().bytes


def weights_digest(module: nn.Module) -> str:
    """Covers every tensor, saved or not."""
    digest = hashlib.sha256()
    for name, tensor in [*module.named_parameters(), *module.named_buffers()]:
        digest.update(f"{name} {list(tensor.shape)}".encode())
        digest.update(tensor.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def code_digest(module: nn.Module) -> str:
    """Covers its layers' classes, with the source of any that a plug-in wrote."""
    digest = hashlib.sha256()
    for kind in dict.fromkeys(base for layer in module.modules() for base in type(layer).__mro__[:-1]):
        digest.update(kind.__qualname__.encode() + (b"" if is_library_code(kind) else _source(kind)))
    return digest.hexdigest()


def _source(kind: type) -> bytes:
    """A class from a notebook has no file, so what it computed is never trusted by another process."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return Path(file).read_bytes() if file else THIS_PROCESS + str(id(kind)).encode()
