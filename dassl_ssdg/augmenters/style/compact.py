"""The default style engine, whose weights ship with the package."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from dassl_ssdg.augmenters.style.compact_network import CompactNetwork
from dassl_ssdg.augmenters.style.engine import StyleEngine, freeze, in_chunks, rows_per_chunk
from dassl_ssdg.core.registry import STYLE_ENGINE_REGISTRY

ASSETS = Path(__file__).parent / "assets"
WEIGHTS_FILE = ASSETS / "adain.safetensors"
CHUNK_PIXELS = 48 * 64 * 64


@STYLE_ENGINE_REGISTRY.register("adain")
class CompactAdaIN(StyleEngine):
    """A small AdaIN network that ships with the package: works offline, and is cheap on a CPU.

    Strength blends the repainted image with the original, so 0 gives back the content exactly.
    """

    def __init__(self) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):  # initial weights must not use up the run's random numbers
            self.network = CompactNetwork()
        self.network.load_state_dict(load_file(WEIGHTS_FILE))
        freeze(self.network.to(memory_format=torch.channels_last))

    def encode(self, images: Tensor) -> Tensor:
        # The decoder reads the image and all three feature scales, five times the image's size together.
        # The encoder is three small convolutions, so the features are made again where they are needed.
        return images.float()

    def describe(self, code: Tensor) -> Tensor:
        rows = rows_per_chunk(code.device, code.shape[2], code.shape[3], CHUNK_PIXELS)
        return in_chunks(self.network.describe, code, rows=rows)

    def render(self, code: Tensor, styles: Tensor, strength: Tensor, size: tuple[int, int]) -> Tensor:
        painted = in_chunks(self.network, code, styles, rows=rows_per_chunk(code.device, *size, CHUNK_PIXELS))
        return torch.lerp(code, painted.clamp_(0, 1), strength.float()[:, None, None, None]).clamp_(0, 1)
