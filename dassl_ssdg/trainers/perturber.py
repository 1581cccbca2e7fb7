"""DDAIG's generator."""

import torch
from torch import Tensor, nn

from dassl_ssdg.part import Part

BLOCKS = 3


def _normalised(inputs: int, outputs: int, side: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, side, padding=side // 2, padding_mode="reflect", bias=False)
    # A group for each channel is instance normalisation, in a kernel that keeps channels last.
    return nn.Sequential(convolution, nn.GroupNorm(outputs, outputs, affine=False))


class Perturber(Part):
    """From images to changes in [-1, 1], at full resolution, with the image's mean feature at each pixel."""

    def __init__(self, width: int, learning_rate: float) -> None:
        super().__init__()
        self.learning_rate = learning_rate
        self.stem = _normalised(3, width, 3)
        self.blocks = nn.ModuleList(
            nn.Sequential(_normalised(width, width, 3), nn.ReLU(), _normalised(width, width, 3))
            for _ in range(BLOCKS)
        )
        self.finish = nn.Sequential(
            _normalised(2 * width, width, 1), nn.ReLU(), nn.Conv2d(width, 3, 1), nn.Tanh()
        )
        for name, parameter in self.named_parameters():
            nn.init.normal_(parameter, std=0.02 if name.endswith("weight") else 0)
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        features = self.stem(images).relu()
        for block in self.blocks:
            features = features + block(features)
        return self.finish(torch.cat([features, features.mean((2, 3), keepdim=True).expand_as(features)], 1))
