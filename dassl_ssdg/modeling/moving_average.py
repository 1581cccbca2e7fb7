"""A network's moving average: a teacher during training, or the model that is tested."""

import copy
from functools import cached_property

import torch
from torch import Tensor

from dassl_ssdg.core.part import Part, SharedState
from dassl_ssdg.modeling.network import Network


class MovingAverage(Part):
    """An exponential average that starts as a plain mean, so that a short run forgets its initial weights.

    Without `with_buffers`, `network` keeps BatchNorm statistics of its own, from the passes that it makes.
    """

    updates: Tensor

    def __init__(self, student: Network, decay: float, with_buffers: bool = False) -> None:
        super().__init__()
        shared = [
            student.norm,
            student.executor,
            student.head.criterion,
            *map(student.get_submodule, student.fixed),
        ]
        self.network = copy.deepcopy(student, {id(each): each for each in shared}).requires_grad_(False)
        self.decay, self.with_buffers, self._students = (
            decay,
            with_buffers,
            [student],
        )  # listed, to be no child
        self.register_buffer("updates", student.mean.new_zeros(()))

    @classmethod
    def teacher(cls, shared: SharedState, student: Network, decay: float) -> "MovingAverage":
        """One for all the parts that ask for this decay."""
        return shared.obtain(f"teacher {decay}".replace(".", ","), lambda: cls(student, decay))

    @torch.no_grad()
    def after_step(self) -> None:
        share = self.updates.add_(1).reciprocal().clamp(min=1 - self.decay)
        for average, current in self._pairs:
            average.lerp_(current, share) if average.is_floating_point() else average.copy_(current)

    @cached_property
    def _pairs(self) -> list[tuple[Tensor, Tensor]]:
        """Each average with its tensor. They are looked up after the first step, and so on their device."""
        ours, theirs = (
            [*each.parameters(), *(each.buffers() if self.with_buffers else ())]
            for each in (self.network, *self._students)
        )
        return [(average, current) for average, current in zip(ours, theirs) if average is not current]
