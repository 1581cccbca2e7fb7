"""Starting a run from an earlier run's model."""

import json
from collections.abc import Sequence
from pathlib import Path

from torch import nn

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.modeling.model_file import Tensors, read_metadata, read_model
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.modeling.weights_file import TASK_LAYER, of_the_global_task


def start_from(path: Path, network: Network, classes: Sequence[str]) -> None:
    """Loads the backbone and the same inserts, and the head too if it has the same form, classes and tasks.

    Where the tasks differ, every task's norm starts from the earlier global task's.
    """
    if "classes" not in (read_metadata(path) or {}):
        raise InputError(
            f"MODEL.INIT_WEIGHTS must name a finished run or its model file, and {path} is neither. Give "
            "another program's checkpoint as MODEL.BACKBONE.WEIGHTS."
        )
    weights, metadata = read_model(path)
    has_same_tasks = json.loads(metadata["tasks"])["names"] == list(network.tasks.names)
    backbone, head = (_under(weights, prefix) for prefix in ("backbone.", "head."))
    if not (has_same_tasks and _fits(backbone, network.backbone)):
        plain, names = of_the_global_task(backbone), network.backbone.state_dict()
        if plain.keys() == {TASK_LAYER.sub("", name) for name in names}:
            backbone = {name: plain[TASK_LAYER.sub("", name)] for name in names}
    if not _fits(backbone, network.backbone):
        raise InputError(f"{path} has another backbone, or one for another INPUT.SIZE. Name the same here.")
    network.backbone.load_state_dict(backbone)
    if _fits(inserts := _under(weights, "inserts."), network.inserts):
        network.inserts.load_state_dict(inserts)
    has_same_classes = json.loads(metadata["classes"]) == list(classes)
    if has_same_classes and (has_same_tasks or not network.head.per_task) and _fits(head, network.head):
        network.head.load_state_dict(head)


def _under(weights: Tensors, prefix: str) -> Tensors:
    return {name.removeprefix(prefix): tensor for name, tensor in weights.items() if name.startswith(prefix)}


def _fits(weights: Tensors, module: nn.Module) -> bool:
    shapes = [
        {name: tensor.shape for name, tensor in each.items()} for each in (weights, module.state_dict())
    ]
    return shapes[0] == shapes[1]
