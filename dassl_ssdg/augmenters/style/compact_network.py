"""The network of the `adain` engine: AdaIN at three scales, between an exact whitening and recolouring."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dassl_ssdg.augmenters.style.statistics import (
    OPPONENT_AXES,
    adain,
    channel_moments,
    colour_moments,
    scale_and_shift,
    whiten,
)

WIDTHS = (32, 64, 96)  # channels at strides 2, 4 and 8
COLOUR_NUMBERS = 3 + 9  # a mean and a Cholesky factor
STYLE_NUMBERS = COLOUR_NUMBERS + 2 * sum(WIDTHS)
EMBEDDING_WIDTH = 128
GRAIN_CHANNELS = 4
GRAIN_SIDE = 64
INPUT_COLOUR_FLOOR = 0.03  # keeps whitening from magnifying JPEG noise in nearly grey images
EXACT_COLOUR_FLOOR = 1e-3  # a quarter of one 8-bit level


def convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    # Zero padding would let the network find the border and fit itself to the size it is trained at.
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1, padding_mode="replicate")


def crop_like(features: Tensor, reference: Tensor) -> Tensor:
    """Drop the row or column that halving and doubling an odd side adds."""
    return features[:, :, : reference.shape[2], : reference.shape[3]]


class DecoderStage(nn.Module):
    """Two convolutions around a gate that the style sets, then a pixel shuffle to twice the resolution."""

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        self.grain = nn.Conv2d(GRAIN_CHANNELS, width, 1, bias=False)
        self.modulation = nn.Linear(EMBEDDING_WIDTH, 5 * width)
        self.first = convolution(width, width)
        self.second = convolution(width, width)
        self.subpixels = nn.Conv2d(width, 4 * outputs, 1)

    def forward(self, features: Tensor, embedding: Tensor, grain: Tensor) -> Tensor:
        grain_gain, first_gain, first_shift, second_gain, second_shift = self.modulation(embedding).chunk(
            5, 1
        )
        grain = self.grain(crop_like(grain, features))
        features = torch.addcmul(features, grain, grain_gain[:, :, None, None])
        hidden = scale_and_shift(self.first(features), 1 + first_gain, first_shift).relu_()
        hidden = scale_and_shift(self.second(hidden), 1 + second_gain, second_shift).add_(features).relu_()
        return functional.pixel_shuffle(self.subpixels(hidden), 2)


class CompactNetwork(nn.Module):
    """Repaints images [B, 3, H, W] in styles [B, STYLE_NUMBERS].

    The convolutions see and make whitened colours, so they are left to learn texture and tone. A style is the
    image's colour mean and covariance, and the mean and deviation of the encoder's channels at each scale.
    """

    grain: Tensor
    opponent_axes: Tensor

    def __init__(self) -> None:
        super().__init__()
        fine, middle, coarse = WIDTHS
        self.encoder = nn.ModuleList(
            [
                convolution(3, fine, stride=2),
                convolution(fine, middle, stride=2),
                convolution(middle, coarse, stride=2),
            ]
        )
        self.embedding = nn.Sequential(
            nn.Linear(STYLE_NUMBERS, 2 * EMBEDDING_WIDTH),
            nn.SiLU(),
            nn.Linear(2 * EMBEDDING_WIDTH, EMBEDDING_WIDTH),
            nn.LayerNorm(EMBEDDING_WIDTH),
        )
        self.decoder = nn.ModuleList(
            [DecoderStage(coarse, middle), DecoderStage(middle, fine), DecoderStage(fine, 3)]
        )
        # Fixed noise, saved with the weights: without it a flat region could never take on a texture.
        self.register_buffer("grain", torch.randn(1, GRAIN_CHANNELS, GRAIN_SIDE, GRAIN_SIDE))
        self.register_buffer("opponent_axes", torch.tensor(OPPONENT_AXES), persistent=False)

    def describe(self, images: Tensor) -> Tensor:
        """The style [B, STYLE_NUMBERS] of each image."""
        with torch.autocast(images.device.type, enabled=False):
            mean, factor = colour_moments(self.opponent_axes @ images.flatten(2), EXACT_COLOUR_FLOOR)
        scales = self._encode(self._whitened(images))
        moments = [moment for features in scales for moment in channel_moments(features)]
        return torch.cat([mean.flatten(1), factor.flatten(1), *moments], dim=1)

    def forward(self, images: Tensor, styles: Tensor) -> Tensor:
        """The repainted images, in float32 and not yet clamped."""
        colours, *moments = styles.split([COLOUR_NUMBERS, *(2 * width for width in WIDTHS)], dim=1)
        embedding = self.embedding(styles)
        whitened = self._whitened(images)
        scales = self._encode(whitened)
        repeats = [-(-side // GRAIN_SIDE) for side in scales[0].shape[2:]]
        grain = self.grain.repeat(1, 1, *repeats).contiguous(memory_format=torch.channels_last)

        decoded = None
        for stage, features, moment in zip(self.decoder, reversed(scales), reversed(moments), strict=True):
            restyled = adain(features, *moment.chunk(2, dim=1))
            if decoded is not None:
                restyled += crop_like(decoded, restyled)
            decoded = stage(restyled, embedding, grain)
        assert decoded is not None
        return self._recoloured(whitened + crop_like(decoded, whitened), colours)

    def _encode(self, whitened: Tensor) -> list[Tensor]:
        scales = [whitened]
        for layer in self.encoder:
            scales.append(layer(scales[-1]).relu_())
        return scales[1:]

    def _whitened(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            pixels = whiten(self.opponent_axes @ images.flatten(2), INPUT_COLOUR_FLOOR)
        return pixels.view(images.shape).contiguous(memory_format=torch.channels_last)

    def _recoloured(self, decoded: Tensor, colours: Tensor) -> Tensor:
        mean, factor = colours[:, :3, None], colours[:, 3:].unflatten(1, (3, 3))
        with torch.autocast(decoded.device.type, enabled=False):
            pixels = whiten(decoded.contiguous().flatten(2), EXACT_COLOUR_FLOOR)
            to_rgb = self.opponent_axes.T
            return torch.baddbmm(to_rgb @ mean, to_rgb @ factor, pixels).view(decoded.shape)
