"""Timing a command, with its peak of memory.

A child's peak starts from its parent's, so the benchmark's own process never imports torch.
"""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_gb: float
    last_line: str


def timed(command: Sequence[object], until: str = "", variables: Mapping[str, str] | None = None) -> Timing:
    """Runs a command to its end, or kills it at the first line that starts with `until`."""
    words = [str(word) for word in command]
    environment = os.environ | {"PYTHONUNBUFFERED": "1", **(variables or {})}
    started, line, reached = time.perf_counter(), "", False
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=environment) as process:
        for line in process.stdout or ():
            if reached := bool(until) and line.startswith(until):
                break
        seconds = time.perf_counter() - started
        if reached:
            process.kill()
        _, status, usage = os.wait4(process.pid, 0)
    if not reached and (status or until):
        raise SystemExit(f"This command failed: {' '.join(words)}")
    return Timing(seconds, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024), line)
