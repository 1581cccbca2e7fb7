"""Names for what a module computes, so that nothing cached outlives a change to it."""

from torch import nn

from dassl_ssdg.core.user_code import code_digest
from dassl_ssdg.modeling.model_file import checksum


def weights_digest(module: nn.Module) -> str:
    """Covers every tensor, saved or not."""
    return checksum(dict(module.named_parameters()) | dict(module.named_buffers()))


def layers_digest(module: nn.Module) -> list[str]:
    """Covers the code of any layer that a plug-in wrote."""
    kinds = dict.fromkeys(base for layer in module.modules() for base in type(layer).__mro__)
    return list(filter(None, map(code_digest, kinds)))
