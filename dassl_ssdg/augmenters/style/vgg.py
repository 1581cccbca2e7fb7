"""The published AdaIN network (Huang and Belongie, ICCV 2017), rearranged for speed with the same output."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from dassl_ssdg.augmenters.style.engine import StyleEngine, in_chunks, rows_per_chunk
from dassl_ssdg.augmenters.style.statistics import adain, channel_moments
from dassl_ssdg.augmenters.style.vgg_weights import DECODER_FILE, ENCODER_FILE, read_convolutions
from dassl_ssdg.core.options import Location
from dassl_ssdg.core.registry import STYLE_ENGINE_REGISTRY
from dassl_ssdg.data.cache import cache_folder
from dassl_ssdg.runtime import winograd

# Convolutions by their index in the published files.
ENCODER_CONVOLUTIONS = (2, 5, 9, 12, 16, 19, 22, 25, 29)  # up to relu4_1
BEFORE_POOLING = (5, 12, 25)
AFTER_UPSAMPLING = (5, 18, 25)
CHUNK_PIXELS = 12 * 64 * 64


class Convolution(nn.Module):
    """A frozen 3x3 convolution with reflection padding."""

    weight: Tensor
    bias: Tensor

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.register_buffer("weight", weight.contiguous(memory_format=torch.channels_last), persistent=False)
        self.register_buffer("bias", bias, persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        return functional.conv2d(functional.pad(features, (1, 1, 1, 1), "reflect"), self.weight, self.bias)


class WideConvolution(Convolution):
    """A `Convolution` by Winograd's method on a CPU in float32; lower precisions cannot bear its rounding."""

    kernels: Tensor

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__(weight, bias)
        self.register_buffer("kernels", winograd.transform_kernels(weight), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        if features.is_cpu and not torch.is_autocast_enabled("cpu"):
            return winograd.convolve_reflected(features, self.kernels).add_(self.bias[:, None, None])
        return super().forward(features)


def fastest_convolution(weight: Tensor, bias: Tensor) -> Convolution:
    kind = WideConvolution if min(weight.shape[:2]) >= winograd.MIN_CHANNELS else Convolution
    return kind(weight, bias)


class UpsamplingConvolution(Convolution):
    """Nearest-neighbour doubling and then a `Convolution`, in 4/9 of the multiplications.

    A 3x3 window on the doubled map covers only 2x2 distinct inputs, so each of the four output phases is a
    2x2 convolution of the small map. Reflecting the doubled map by a pixel repeats the small map's edge.
    """

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        # merge[phase, tap of the 2x2 kernel, tap of the 3x3 kernel], along one axis
        merge = torch.tensor([[[1.0, 0, 0], [0, 1, 1]], [[1, 1, 0], [0, 0, 1]]])
        phases = torch.einsum("pay,qbx,oiyx->pqoiab", merge, merge, weight)
        super().__init__(phases.flatten(0, 2), bias.repeat(4))

    def forward(self, features: Tensor) -> Tensor:
        batch, _, height, width = features.shape
        padded = functional.pad(features, (1, 1, 1, 1), "replicate")
        phases = functional.conv2d(padded, self.weight, self.bias).chunk(4, dim=1)
        doubled = phases[0].new_empty(batch, 2 * height, 2 * width, phases[0].shape[1]).permute(0, 3, 1, 2)
        for phase, (row, column) in zip(phases, ((0, 0), (0, 1), (1, 0), (1, 1)), strict=True):
            doubled[:, :, row::2, column::2] = phase[:, :, row : row + height, column : column + width]
        return doubled


def build_encoder(convolutions: dict[int, tuple[Tensor, Tensor]]) -> nn.Sequential:
    # The file opens with a 1x1 colour change. It commutes with reflection, so it folds into conv1_1.
    (colour_weight, colour_bias), (weight, bias) = convolutions[0], convolutions[2]
    folded_weight = torch.einsum("omyx,mi->oiyx", weight, colour_weight[:, :, 0, 0])
    convolutions = {**convolutions, 2: (folded_weight, bias + weight.sum(dim=(2, 3)) @ colour_bias)}
    encoder = nn.Sequential()
    for index in ENCODER_CONVOLUTIONS:
        encoder.append(fastest_convolution(*convolutions[index]))
        if index in BEFORE_POOLING:  # pooling commutes with ReLU, and leaves it a quarter of the work
            encoder.append(nn.MaxPool2d(2, ceil_mode=True))
        encoder.append(nn.ReLU(inplace=True))
    return encoder


def build_decoder(convolutions: dict[int, tuple[Tensor, Tensor]]) -> nn.Sequential:
    layers: list[nn.Module] = []
    for index, (weight, bias) in convolutions.items():
        kind = UpsamplingConvolution if index in AFTER_UPSAMPLING else fastest_convolution
        layers += [kind(weight, bias), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])


@STYLE_ENGINE_REGISTRY.register("adain_vgg")
class VggAdaIN(StyleEngine):
    """The published AdaIN network on VGG-19, as in the papers; downloads its weights on first use.

    `weights_dir` holds decoder.pth and vgg_normalised.pth; by default it is `adain_vgg` in the cache folder.
    """

    def __init__(self, *, weights_dir: Location = "") -> None:
        super().__init__()
        folder = Path(weights_dir).expanduser() if weights_dir else cache_folder() / "adain_vgg"
        self.decoder = build_decoder(read_convolutions(folder / DECODER_FILE))
        self.encoder = build_encoder(read_convolutions(folder / ENCODER_FILE))

    def encode(self, images: Tensor) -> Tensor:
        rows = rows_per_chunk(images.device, images.shape[2], images.shape[3], CHUNK_PIXELS)
        return in_chunks(self.encoder, images.contiguous(memory_format=torch.channels_last), rows=rows)

    def describe(self, code: Tensor) -> Tensor:
        return torch.stack(channel_moments(code), dim=1)

    def render(self, code: Tensor, styles: Tensor, strength: Tensor, size: tuple[int, int]) -> Tensor:
        mixed = adain(code.float(), styles[:, 0], styles[:, 1], strength[:, None])
        mixed = mixed.contiguous(memory_format=torch.channels_last)
        images = in_chunks(self.decoder, mixed, rows=rows_per_chunk(code.device, *size, CHUNK_PIXELS))
        # The decoder rounds each side up to a multiple of 8.
        return images[:, :, : size[0], : size[1]].float().clamp(0, 1)
