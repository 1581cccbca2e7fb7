"""The interface that every style engine shares."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from dassl_ssdg.core.capabilities import STYLE_ENGINE, Declaring
from dassl_ssdg.core.registry import STYLE_ENGINE_REGISTRY
from dassl_ssdg.runtime.executor import Accelerated


@STYLE_ENGINE_REGISTRY.require
class StyleEngine(Accelerated, Declaring):
    """Repaints images in the style of others. Frozen and deterministic, with no parameters and no state.

    Images are float32 [B, 3, H, W] in [0, 1], with sides of 16 or more. Codes and styles are batch first, so
    callers may index their rows, and an image that serves as both content and style is encoded once.
    """

    gives = (STYLE_ENGINE,)
    _device_marker: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("_device_marker", torch.empty(0), persistent=False)

    def autocast(self) -> torch.autocast:
        """The precision that the run has chosen for this engine."""
        return self.executor.autocast(self.device)

    @property
    def device(self) -> torch.device:
        """Where the engine was last moved to, even if it has no weights."""
        return self._device_marker.device

    def encode(self, images: Tensor) -> Tensor:
        """The content code [B, ...] of each image."""
        raise NotImplementedError

    def describe(self, code: Tensor) -> Tensor:
        """The style [B, ...] of each encoded image."""
        raise NotImplementedError

    def render(self, code: Tensor, styles: Tensor, strength: Tensor, size: tuple[int, int]) -> Tensor:
        """Float32 images [B, 3, *size] in [0, 1]: row i of `code` in style i, at `strength[i]` in [0, 1].

        `size` is that of the encoded images. Strength 0 gives back the content.
        """
        raise NotImplementedError


def freeze(network: nn.Module) -> None:
    """Turn every tensor of `network` into an unsaved buffer, out of sight of optimisers and checkpoints."""
    for module in network.modules():
        for name, tensor in [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]:
            delattr(module, name)
            module.register_buffer(name, tensor.detach(), persistent=False)


def in_chunks(function: Callable[..., Tensor], *batches: Tensor, rows: int) -> Tensor:
    """`function(*batches)`, a few rows at a time, to bound memory and keep activations in the CPU's cache."""
    chunks = zip(*(batch.split(rows) for batch in batches), strict=True)
    return torch.cat([function(*chunk) for chunk in chunks])


def rows_per_chunk(device: torch.device, height: int, width: int, cpu_pixels: int) -> int:
    """How many images make about `cpu_pixels` pixels, or on an accelerator enough to keep it busy."""
    pixels = cpu_pixels if device.type == "cpu" else 48 * 224 * 224
    return max(1, pixels // (height * width))
