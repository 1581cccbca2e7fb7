"""Tuning policies: which of the backbone's parameters train."""

from torch import nn

from dassl_ssdg.core.capabilities import BACKBONE_GRADIENTS, Declaring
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


@TUNING_REGISTRY.register("last_stages")
class TuneLastStages(Tuning):
    """Only the last stages train, with what follows them. A transformer's stages are its blocks."""

    needs = (BACKBONE_GRADIENTS,)

    def __init__(self, count: Count = 1) -> None:
        self.count = count

    def apply(self, backbone: Backbone) -> None:
        # timm may list a stage that has nothing to train, such as a last activation.
        starts = [next(backbone.get_submodule(name).parameters(), None) for name in backbone.stages]
        starts = [each for each in starts if each is not None]
        if self.count > len(starts):
            raise InputError(
                f"MODEL.TUNING.COUNT is {self.count}, but the backbone has {len(starts)} stages."
            )
        for parameter in backbone.parameters():
            if parameter is starts[-self.count]:
                break
            parameter.requires_grad_(False)


def fixed_modules(module: nn.Module, name: str = "") -> list[str]:
    """The names of the largest modules that have parameters, and none that trains."""
    flags = {parameter.requires_grad for parameter in module.parameters()}
    if True not in flags:
        return [name] if flags else []
    return [each for key, child in module.named_children() for each in fixed_modules(child, f"{name}.{key}")]
