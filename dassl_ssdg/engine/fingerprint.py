"""Names for what a module computes, so that nothing cached outlives a change to it."""

from torch import nn

from dassl_ssdg.modeling.model_file import checksum
from dassl_ssdg.seeding import short_digest
from dassl_ssdg.user_code import code_digest


def weights_digest(module: nn.Module) -> str:
    """Covers every tensor, saved or not."""
    return checksum(dict(module.named_parameters()) | dict(module.named_buffers()))


def layers_digest(module: nn.Module) -> str:
    """Covers its layers' classes, with the code of any that a plug-in wrote."""
    kinds = dict.fromkeys(base for layer in module.modules() for base in type(layer).__mro__)
    return short_digest([(kind.__qualname__, code_digest(kind)) for kind in kinds])
