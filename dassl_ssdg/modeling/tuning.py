"""Tuning policies: which of the backbone's parameters train."""

import re
from itertools import takewhile

from torch import nn

from dassl_ssdg.core.capabilities import BACKBONE_GRADIENTS, FIXED_LAYERS, Declaring
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.options import Count
from dassl_ssdg.core.registry import TUNING_REGISTRY
from dassl_ssdg.modeling.backbones import Backbone


@TUNING_REGISTRY.require
class Tuning(Declaring):
    """The contract: clear `requires_grad` of what is to stay fixed.

    The rest follows: a module with nothing to train stays in evaluation mode, and out of checkpoints.
    """

    def apply(self, backbone: Backbone) -> None:
        pass


@TUNING_REGISTRY.register("all")
class TuneAll(Tuning):
    """Every parameter trains, unless MODEL.BACKBONE.FROZEN is on."""


@TUNING_REGISTRY.register("frozen")
class TuneNothing(Tuning):
    """Another way to say MODEL.BACKBONE.FROZEN on."""


@TUNING_REGISTRY.register("norms")
class TuneNorms(Tuning):
    """Only the scales and shifts of the normalisation layers train."""

    needs = (BACKBONE_GRADIENTS,)

    def apply(self, backbone: Backbone) -> None:
        layers = [
            each
            for each in backbone.modules()
            if re.search(r"(?i)[a-z]norm(act)?(\dd)?(fp32)?$", type(each).__name__)
        ]
        parameters = [each for layer in layers for each in layer.parameters(recurse=False)]
        if not parameters:
            raise InputError("MODEL.TUNING is norms, but this backbone has no normalisation layer to train.")
        backbone.requires_grad_(False)
        for parameter in parameters:
            parameter.requires_grad_()


@TUNING_REGISTRY.register("last_stages")
class TuneLastStages(Tuning):
    """Only the last stages train, with what follows them. A transformer's stages are its blocks."""

    needs, gives = (BACKBONE_GRADIENTS,), (FIXED_LAYERS,)

    def __init__(self, count: Count = 1) -> None:
        self.count = count

    def apply(self, backbone: Backbone) -> None:
        first = next(backbone.get_submodule(last_stages(backbone, self.count)[0]).parameters())
        for parameter in takewhile(lambda each: each is not first, backbone.parameters()):
            parameter.requires_grad_(False)


def last_stages(backbone: Backbone, count: int | None) -> list[str]:
    """Their names; all for None. timm may list one that has nothing to train, such as a last activation."""
    names = [name for name in backbone.stages if list(backbone.get_submodule(name).parameters())]
    if (count or 0) > len(names):
        raise InputError(f"MODEL.TUNING.COUNT is {count}, but the backbone has {len(names)} stages.")
    return names[-count:] if count else names


def fixed_modules(module: nn.Module, name: str = "") -> list[str]:
    """The names of the largest modules that have parameters, and none that trains."""
    flags = {parameter.requires_grad for parameter in module.parameters()}
    if True not in flags:
        return [name] if flags else []
    return [each for key, child in module.named_children() for each in fixed_modules(child, f"{name}.{key}")]
