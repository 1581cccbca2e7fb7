"""What one pass through the backbone carries, and what happens to it after each stage."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from dassl_ssdg.core.part import check_shape
from dassl_ssdg.modeling.backbones import Backbone
from dassl_ssdg.modeling.inserts import Insert
from dassl_ssdg.modeling.norms import Group
from dassl_ssdg.modeling.views import StageView, View

# Takes a stage's output with channels on axis 1, the stage's number from 1, and the images' domains.
StageHook = Callable[[Tensor, int, Tensor], Tensor]


@dataclass(frozen=True)
class ForwardRequest:
    """A view's images, cut into groups, on their way through the backbone."""

    view: View | StageView
    groups: Sequence[Group]
    side_outputs: dict[str, Tensor] = field(default_factory=dict)


@contextmanager
def after_stages(
    backbone: Backbone,
    requests: Sequence[ForwardRequest],
    inserts: Iterable[Any],
    hooks: Sequence[StageHook] = (),
) -> Iterator[None]:
    """Inside the block, each view passes the inserts and then the hooks on its own."""

    def change(features: Tensor, stage: int, request: ForwardRequest) -> Tensor:
        for insert in by_stage[stage]:
            changed, side_outputs = insert(features.float(), stage, request.view.name)
            features = check_shape(insert, changed, features.shape).to(features.dtype)
            request.side_outputs.update(side_outputs)
        for hook in hooks:
            features = hook(features, stage, request.view.domains)
        return features

    def apply(stage: int, module: nn.Module, inputs: Any, output: Tensor) -> Tensor:
        axis = backbone.channel_axis(output)
        whole = output.movedim(axis, 1)
        pieces = whole.split([len(request.view) for request in requests]) if requests[1:] else (whole,)
        changed = [change(piece, stage, request) for piece, request in zip(pieces, requests)]
        is_untouched = all(after is before for after, before in zip(changed, pieces))
        return output if is_untouched else torch.cat(changed).movedim(1, axis)

    numbers = range(1, len(backbone.stages) + 1)
    by_stage: dict[int, list[Insert]] = {
        stage: [each for each in inserts if stage in each.stages] for stage in numbers
    }
    with ExitStack() as handles:
        for stage, name in zip(numbers, backbone.stages):
            if hooks or by_stage[stage]:
                handles.enter_context(
                    backbone.get_submodule(name).register_forward_hook(partial(apply, stage))
                )
        yield
