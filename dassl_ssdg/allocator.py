"""glibc returns large buffers to the system, so each step would pay for fresh pages. This stops it.

The settings hold for the whole process, so only processes of our own make them: commands and workers.
"""

import ctypes
import os
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX = -1, -3, -4
LARGE_BUFFER = 8 * 2**20
# A heap that keeps every buffer peaks a quarter higher. Past this much input a step, memory comes first.
LARGE_STEP = 40 * 2**20
_libc: ctypes.CDLL | None = None


def keep_freed_memory() -> None:
    global _libc
    if platform.libc_ver()[0] == "glibc":
        os.environ.setdefault(
            "THP_MEM_ALLOC_ENABLE", "1"
        )  # torch then asks for huge pages, which come faster
        _libc = ctypes.CDLL(None)
        _libc.mallopt(M_TRIM_THRESHOLD, -1)
        _libc.mallopt(M_MMAP_THRESHOLD, LARGE_BUFFER)
        fit_allocator(0)


def fit_allocator(step_bytes: int) -> None:
    """Does nothing unless `keep_freed_memory` was called."""
    if _libc:
        _libc.mallopt(M_MMAP_MAX, 65536 if step_bytes > LARGE_STEP else 0)
