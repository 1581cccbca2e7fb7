"""Style as the amplitude spectrum, after FACT (Xu et al., CVPR 2021)."""

import torch
from torch import Tensor

from dassl_ssdg.augmenters.style.engine import StyleEngine
from dassl_ssdg.core.registry import STYLE_ENGINE_REGISTRY


@STYLE_ENGINE_REGISTRY.register("fourier")
class FourierMixing(StyleEngine):
    """Mixes the Fourier amplitudes of two images and keeps the content's phase; needs no weights.

    Per channel, over the whole spectrum: amplitude = (1 - strength) * content's + strength * style's.
    """

    def encode(self, images: Tensor) -> Tensor:
        return torch.fft.rfft2(images.float())

    def describe(self, code: Tensor) -> Tensor:
        return code.abs()

    def render(self, code: Tensor, styles: Tensor, strength: Tensor, size: tuple[int, int]) -> Tensor:
        amplitude = torch.lerp(code.abs(), styles, strength.float()[:, None, None, None])
        return torch.fft.irfft2(torch.polar(amplitude, code.angle()), s=size).clamp_(0, 1)
