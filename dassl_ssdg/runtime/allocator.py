"""Time that the management of memory would waste.

glibc returns large buffers to the system, so each step would pay for fresh pages. And Python's collector
walks torch's many objects again and again while they are imported, and at exit: a quarter of a short run.
The settings hold for the whole process, so only processes of our own make them: commands and workers.
"""

import atexit
import ctypes
import gc
import os
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX = -1, -3, -4
LARGE_BUFFER = 8 * 2**20
# A heap that keeps every buffer peaks a quarter higher. Past this many bytes, memory comes first.
AFFORDABLE_PEAK = 5.4e9
RARE_FULL_COLLECTIONS = 200
_libc: ctypes.CDLL | None = None
_usual_thresholds: tuple[int, int, int] | None = None


def tune_own_process() -> None:
    global _libc, _usual_thresholds
    if not _usual_thresholds:
        _usual_thresholds = gc.get_threshold()
        gc.set_threshold(*_usual_thresholds[:2], RARE_FULL_COLLECTIONS)
        atexit.register(gc.freeze)
    if platform.libc_ver()[0] == "glibc":
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # torch asks for huge pages, which come faster
        _libc = ctypes.CDLL(None)
        _libc.mallopt(M_TRIM_THRESHOLD, -1)
        _libc.mallopt(M_MMAP_THRESHOLD, LARGE_BUFFER)
        _libc.mallopt(M_MMAP_MAX, 0)


def end_start_up() -> None:
    """Collects as usual again, or finished runs would stay in memory. It undoes only `tune_own_process`."""
    if _usual_thresholds:
        gc.set_threshold(*_usual_thresholds)


def before_training() -> None:
    end_start_up()
    if _libc:  # so that the first step shows what it needs
        _libc.mallopt(M_MMAP_MAX, 65536)


def keep_large_buffers_if_affordable() -> None:
    if _libc:
        import resource  # Windows has none

        if resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 < AFFORDABLE_PEAK:
            _libc.mallopt(M_MMAP_MAX, 0)
