"""What a run has done so far. It is saved with each checkpoint, so a resumed run's logs are whole."""

import math
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from dassl_ssdg.core.errors import DivergedError

Entry = dict[str, Any]
UNTIMED_STEPS = 2  # they pay for allocation and the choice of kernels


@dataclass
class TrainState:
    """`rows` holds this epoch's values step by step; `entries` is the content of metrics.jsonl."""

    step: int = 0
    rows: list[dict[str, float]] = field(default_factory=list)
    reported_rows: int = 0
    entries: list[Entry] = field(default_factory=list)
    step_seconds: list[float] = field(default_factory=list)
    stopped_early: bool = False

    def settle(self, pending: list[dict[str, Tensor]]) -> None:
        """Moves the last steps' values to the host, in one transfer, and stops at one that is not finite."""
        tensors = [value.float() for row in pending for value in row.values()]
        numbers = iter(torch.stack(tensors).tolist() if tensors else [])
        for step, row in enumerate(pending, self.step - len(pending) + 1):
            self.rows.append({name: next(numbers) for name in row})
            for name, value in self.rows[-1].items():
                if not math.isfinite(value):
                    raise DivergedError(
                        f"{name} is {value} at step {step}. Lower OPTIM.LR or that term's weight."
                    )
        pending.clear()

    def means(self, start: int = 0) -> dict[str, float]:
        rows = self.rows[start:]
        names = dict.fromkeys(name for row in rows for name in row)
        return {name: fmean(row[name] for row in rows if name in row) for name in names}

    @property
    def seconds_per_step(self) -> float:
        return fmean(self.step_seconds[UNTIMED_STEPS:] or self.step_seconds or [0.0])
