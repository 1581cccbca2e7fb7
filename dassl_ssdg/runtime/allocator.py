"""glibc returns large buffers to the system, so each step would pay for fresh pages. This stops it.

The settings hold for the whole process, so only processes of our own make them: commands and workers.
"""

import ctypes
import os
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX = -1, -3, -4
LARGE_BUFFER = 8 * 2**20
# A heap that keeps every buffer peaks a quarter higher. Past this many bytes, memory comes first.
AFFORDABLE_PEAK = 5e9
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
        _libc.mallopt(M_MMAP_MAX, 0)


def return_large_buffers() -> None:
    """So that the next step shows what it needs. Does nothing unless `keep_freed_memory` was called."""
    if _libc:
        _libc.mallopt(M_MMAP_MAX, 65536)


def keep_large_buffers_if_affordable() -> None:
    if _libc:
        import resource  # Windows has none

        if resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 < AFFORDABLE_PEAK:
            _libc.mallopt(M_MMAP_MAX, 0)
