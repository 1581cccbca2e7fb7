"""DDAIG's generator."""

import torch
from torch import Tensor, nn

from dassl_ssdg.core.part import Part

BLOCKS = 3


class Normalised(nn.Conv2d):
    """A convolution over reflected borders, and then instance normalisation, on `[B, H, W, C]`.

    Both are written out, because the library's kernels would change that layout at several times the cost.
    """

    def __init__(self, inputs: int, outputs: int, side: int) -> None:
        super().__init__(inputs, outputs, side, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        for axis in (1, 2) if self.kernel_size[0] == 3 else ():
            input = torch.cat([input.narrow(axis, 1, 1), input, input.narrow(axis, -2, 1)], axis)
        features = super().forward(input.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        centred = features - features.mean((1, 2), keepdim=True)
        return centred * ((centred * centred).mean((1, 2), keepdim=True) + 1e-5).rsqrt()


class Perturber(Part):
    """From images to changes in [-1, 1], at full resolution, with the image's mean feature at each pixel."""

    def __init__(self, width: int, learning_rate: float) -> None:
        super().__init__()
        self.learning_rate = learning_rate
        self.stem = Normalised(3, width, 3)
        self.blocks = nn.ModuleList(
            nn.Sequential(Normalised(width, width, 3), nn.ReLU(), Normalised(width, width, 3))
            for _ in range(BLOCKS)
        )
        self.finish = nn.Sequential(
            Normalised(2 * width, width, 1), nn.ReLU(), nn.Linear(width, 3), nn.Tanh()
        )
        for name, parameter in self.named_parameters():
            nn.init.normal_(parameter, std=0.02 if name.endswith("weight") else 0)
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        features = self.stem(images.permute(0, 2, 3, 1)).relu()
        for block in self.blocks:
            features = features + block(features)
        context = features.mean((1, 2), keepdim=True).expand_as(features)
        return self.finish(torch.cat([features, context], 3)).permute(0, 3, 1, 2)
