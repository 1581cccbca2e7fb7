"""Runs many groups of images through the backbone in a few large passes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from dassl_ssdg.modeling.backbones import Backbone
from dassl_ssdg.modeling.norms import Group, Norm
from dassl_ssdg.modeling.replay import Replays
from dassl_ssdg.modeling.tasks import View
from dassl_ssdg.part import shaped

# On a CPU, a larger pass is no faster, and its short-lived buffers raise the peak of memory.
CPU_PASS_PIXELS = 48 * 224 * 224
# Takes a stage's output with channels on axis 1, the stage's number from 1, and the images' domains.
StageHook = Callable[[Tensor, int, Tensor], Tensor]


@dataclass(frozen=True)
class Trip:
    """One journey of a view's images through the backbone, cut into groups."""

    view: View
    groups: Sequence[Group]


def pack(trips: Sequence[Trip], max_pixels: float) -> list[list[Trip]]:
    """Consecutive trips, joined into passes of at most `max_pixels`. A trip is never cut."""
    passes: list[list[Trip]] = []
    room = 0.0
    for trip in trips:
        pixels = trip.view.pixels[:, 0].numel()
        if pixels > room:
            passes.append([])
            room = max_pixels
        passes[-1].append(trip)
        room -= pixels
    return passes


def run_pass(
    backbone: Backbone,
    norm: Norm,
    images: Tensor,
    trips: Sequence[Trip],
    hooks: Sequence[StageHook],
    replays: Replays | None,
) -> list[tuple[Tensor, Tensor]]:
    """The features and the last map of each trip, whose normalised images follow each other in `images`."""
    groups = [group for trip in trips for group in trip.groups]
    with norm.grouped(groups), _hooked(backbone, trips, hooks):
        maps = replays.feature_map(images, groups) if replays else backbone.feature_map(images)
        features = shaped(backbone, backbone.pool(maps), (len(images), backbone.feature_dim))
    sizes = [len(trip.view.pixels) for trip in trips]
    return list(zip(features.float().split(sizes), maps.split(sizes)))


@contextmanager
def _hooked(backbone: Backbone, trips: Sequence[Trip], hooks: Sequence[StageHook]) -> Iterator[None]:
    def apply(hook: StageHook, stage: int, module: nn.Module, inputs: Any, output: Tensor) -> Tensor:
        axis = backbone.channel_axis(output)
        pieces = output.movedim(axis, 1).split([len(trip.view.pixels) for trip in trips])
        changed = [hook(piece, stage, trip.view.domains) for piece, trip in zip(pieces, trips)]
        if all(after is before for after, before in zip(changed, pieces)):
            return output
        return torch.cat(changed).movedim(1, axis)

    with ExitStack() as handles:
        for hook in hooks:
            for stage, name in enumerate(backbone.stages, 1):
                handles.enter_context(
                    backbone.get_submodule(name).register_forward_hook(partial(apply, hook, stage))
                )
        yield
