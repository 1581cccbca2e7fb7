"""Inserts: modules after the backbone's stages. They are part of the model, in training and in use."""

from collections.abc import Sequence

from torch import Tensor

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.part import Part
from dassl_ssdg.core.registry import INSERT_REGISTRY


@INSERT_REGISTRY.require
class Insert(Part):
    """The contract: name the `stages`, counted from 1, and write `forward`."""

    needs_backbone = True

    def __init__(self, stages: Sequence[int], stage_channels: Sequence[int]) -> None:
        super().__init__()
        check_stages(type(self).__name__, stages, len(stage_channels))
        self.stages = stages

    def forward(self, features: Tensor, stage: int, view: str) -> tuple[Tensor, dict[str, Tensor]]:
        """From one view's float32 `[B, C, ...]` to the same shape, and side outputs for losses, by name."""
        raise NotImplementedError


def check_stages(name: str, stages: Sequence[int], count: int) -> None:
    if not stages or max(stages) > count:
        raise InputError(f"{name} asks for the stages {list(stages)}, but the backbone has {count}.")
