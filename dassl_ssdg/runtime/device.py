"""Where a run computes, and in which precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def choose_device(use_cuda: bool) -> torch.device:
    return torch.device("cuda" if use_cuda and torch.cuda.is_available() else "cpu")


def choose_precision(wanted: str, device: torch.device) -> str:
    """`auto` is bf16 only where that is native: emulated, it is slower than fp32."""
    if wanted != "auto":
        return wanted
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
    flags = torch.cpu.get_capabilities()
    return "bf16" if flags.get("avx512_bf16") or flags.get("amx_bf16") else "fp32"


def seed_torch(seed: int, device: torch.device) -> None:
    """For layers that draw from torch's own stream, such as dropout."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


@contextmanager
def isolated(device: torch.device) -> Iterator[None]:
    """Repeatable kernels inside the block, and the caller's random state and settings back after it."""
    with (
        torch.random.fork_rng([device] if device.type == "cuda" else []),
        torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False),
        torch.enable_grad(),
    ):
        yield
