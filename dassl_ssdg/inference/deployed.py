"""A trained network rearranged for use: a plain backbone for each task it needs, with BatchNorm folded in."""

import copy
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from dassl_ssdg.evaluation.evaluator import Evaluator
from dassl_ssdg.modeling.backbones import Backbone
from dassl_ssdg.modeling.calibration import scaled
from dassl_ssdg.modeling.fusion import fuse
from dassl_ssdg.modeling.heads import GLOBAL
from dassl_ssdg.modeling.lora import merge_lora
from dassl_ssdg.modeling.model_file import Model
from dassl_ssdg.modeling.norms import GroupedLayer
from dassl_ssdg.modeling.outputs import Features
from dassl_ssdg.modeling.passes import ForwardRequest, after_stages
from dassl_ssdg.modeling.views import View
from dassl_ssdg.runtime.cpu_layers import Conv3x3, StridedPointwiseConv
from dassl_ssdg.runtime.executor import accelerate


class Deployed(nn.Module):
    """From images `[B, 3, H, W]` in [0, 1] to class probabilities, under the fusion of the run's own test.

    With `compact`, the tasks share their convolutions' weights, and so keep their BatchNorm.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, model: Model, compact: bool = False) -> None:
        super().__init__()
        network = model.network.eval()
        accelerate(network, network.mean.device)
        self.inserts = copy.deepcopy(network.inserts)
        self.head, self.fusion = (
            copy.deepcopy(network.head),
            Evaluator(network, model.classes, model.cfg).fusion,
        )
        # The global fusion reads no local task, unless the head is made of them.
        reads_tasks = network.has_local_tasks and (self.fusion != "global" or self.head.reads_every_task)
        self.local_count = network.tasks.local_count if reads_tasks else 0
        tasks = [GLOBAL, *range(self.local_count if network.norm.per_task else 0)]
        probe = torch.randn(2, 3, *model.cfg.INPUT.SIZE, generator=torch.Generator().manual_seed(0))
        probe = probe.to(network.mean.device)
        merge_lora(backbone := copy.deepcopy(network.backbone))
        plain = [_of_task(backbone, task) for task in tasks]
        self.backbones = nn.ModuleList(
            plain if compact and plain[1:] else (folded(each, probe) for each in plain)
        )
        self.temperature = model.calibration.temperatures.get(self.fusion, 1.0)
        self.register_buffer("mean", network.mean.clone())
        self.register_buffer("std", network.std.clone())
        self.eval().requires_grad_(False)

    def forward(self, images: Tensor) -> Tensor:
        images = (images - self.mean) / self.std
        overall, *local = (self._embed(backbone, images) for backbone in self.backbones)
        each = torch.stack(local or [overall] * self.local_count) if self.local_count else None
        everyone = slice(None)
        features = Features(
            overall, [everyone], [] if each is None else [(0, everyone)], overall, each, overall
        )
        return scaled(fuse(self.head(features, "test"))[self.fusion], self.temperature)

    def _embed(self, backbone: Any, images: Tensor) -> Tensor:
        with after_stages(backbone, [ForwardRequest(View(images, ()), ())], self.inserts.values()):
            return backbone(images)


def _of_task(backbone: Backbone, task: int) -> nn.Module:
    """It shares the backbone's parameters."""
    plain = copy.deepcopy(backbone, {id(each): each for each in backbone.parameters()})
    for name, layer in list(plain.named_modules()):
        if isinstance(layer, GroupedLayer):
            plain.set_submodule(name, layer.tasks[task])
    return plain


@torch.no_grad()
def folded(backbone: nn.Module, probe: Tensor) -> nn.Module:
    """Each BatchNorm that reads a convolution's output, merged into that convolution.

    Hooks cannot see whether anything else reads that output, so the result is tried on `probe`, and the
    backbone comes back as it was if they disagree.
    """
    if not any(isinstance(layer, nn.BatchNorm2d) for layer in backbone.modules()):
        return backbone
    made: list[tuple[str, Tensor]] = []
    pairs: dict[str, str] = {}

    def watch(name: str) -> Any:
        def hook(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
            if isinstance(layer, nn.Conv2d):
                made[:] = [(name, output)]
            elif made and made[0][1] is inputs[0]:
                pairs[made[0][0]] = name

        return hook

    with ExitStack() as hooks:
        for name, layer in backbone.named_modules():
            if type(layer) in (nn.Conv2d, Conv3x3, StridedPointwiseConv) or (
                isinstance(layer, nn.BatchNorm2d) and layer.track_running_stats
            ):
                hooks.enter_context(layer.register_forward_hook(watch(name)))
        expected = backbone(probe)
    merged = copy.deepcopy(backbone)
    for convolution, name in pairs.items():
        layers: list[Any] = [backbone.get_submodule(each) for each in (convolution, name)]
        merged.set_submodule(convolution, fuse_conv_bn_eval(*layers).to(memory_format=torch.channels_last))
        merged.set_submodule(
            name, getattr(layers[1], "act", nn.Identity())
        )  # timm's norms hold their activation
    return merged if (merged(probe) - expected).norm() <= 1e-4 * expected.norm() else backbone
