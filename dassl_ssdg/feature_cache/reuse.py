"""A frozen, pretrained backbone is read once in a process, however many of its runs use it."""

import copy
from collections.abc import Callable
from pathlib import Path

from torch import nn

from dassl_ssdg.config import Config
from dassl_ssdg.core.registry import BACKBONE_REGISTRY
from dassl_ssdg.core.user_code import is_library_code
from dassl_ssdg.data.catalog import file_stamp
from dassl_ssdg.modeling.backbones import Backbone

_last: dict[str, tuple[Backbone, int]] = {}  # with the count of changes to its tensors when it was read


def reused_backbone(cfg: Config, build: Callable[[], Backbone]) -> Backbone:
    """What `build` would return. Its layers are its own, and the memory of their tensors is shared."""
    node = cfg.MODEL.BACKBONE
    is_built_in = is_library_code(BACKBONE_REGISTRY.get(node.NAME).factory)
    if not (node.FROZEN and is_built_in and (node.PRETRAINED or node.WEIGHTS)):
        return build()
    key = repr((dict(node), cfg.INPUT.SIZE, node.WEIGHTS and file_stamp(Path(node.WEIGHTS).expanduser())))
    if key not in _last or _changes(_last[key][0]) != _last[key][1]:  # as by loading a model's weights
        _last.clear()
        original = build()
        _last[key] = original, _changes(original)
    original = _last[key][0]
    shared = {id(each): nn.Parameter(each.detach(), each.requires_grad) for each in original.parameters()}
    return copy.deepcopy(original, shared)


def _changes(module: nn.Module) -> int:
    return sum(each._version for each in module.parameters())
