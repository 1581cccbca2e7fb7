"""The two uses of a style engine: an augmenter, and the stylised domains of MultiStyle-SSDG."""

from collections.abc import Sequence
from typing import Annotated

import torch
from torch import Tensor

from dassl_ssdg.augmenters.base import Augmenter, draw_partners
from dassl_ssdg.augmenters.style import StyleEngine, load_bank
from dassl_ssdg.core.capabilities import STYLE_ENGINE
from dassl_ssdg.core.options import OTHER_DOMAINS, BankName, Fraction
from dassl_ssdg.core.part import Part, to_device_of
from dassl_ssdg.core.registry import AUGMENTER_REGISTRY


class Bank(Part):
    """The styles of a bundled bank or a folder."""

    styles: Tensor

    def __init__(self, name: str, engine: StyleEngine, image_size: tuple[int, int]) -> None:
        super().__init__()
        self.register_buffer("styles", load_bank(name, engine, image_size), persistent=False)

    def draw(self, count: int, random: torch.Generator) -> Tensor:
        return self.styles[
            to_device_of(torch.randint(len(self.styles), (count,), generator=random), self.styles)
        ]


def repaint(
    engine: StyleEngine, images: Tensor, code: Tensor, styles: Tensor, strength: Tensor | float
) -> Tensor:
    strengths = to_device_of(torch.as_tensor(strength).float().expand(len(code)), code)
    return engine.render(code, styles, strengths, (images.shape[2], images.shape[3]))


@AUGMENTER_REGISTRY.register("restyle")
class Restyle(Augmenter):
    """Repaints images with the run's style engine; without one it does nothing.

    `source` is `domains` (an image of another source domain), a bundled bank or a folder.
    With `random_strength`, each image draws its own, uniformly up to `strength`.
    """

    def __init__(
        self,
        style_engine: StyleEngine | None,
        image_size: tuple[int, int],
        probability: Annotated[Fraction, STYLE_ENGINE] = 0.5,
        strength: Annotated[Fraction, STYLE_ENGINE] = 0.5,
        source: Annotated[BankName, STYLE_ENGINE] = OTHER_DOMAINS,
        random_strength: Annotated[bool, STYLE_ENGINE] = False,
    ) -> None:
        super().__init__()
        self.random_strength = random_strength
        self.engine, self.probability, self.strength = style_engine, probability, strength
        self.bank = (
            Bank(source, style_engine, image_size) if style_engine and source != OTHER_DOMAINS else None
        )
        self.cacheable = style_engine is None or self.bank is not None

    def forward(self, images: Tensor, domains: Tensor) -> Tensor:
        rows = self.choose(images, self.probability)
        if self.engine is None or not len(rows):
            return images
        with self.engine.autocast():
            if self.bank:
                code, styles = (
                    self.engine.encode(images[to_device_of(rows, images)]),
                    self.bank.draw(len(rows), self.random),
                )
            else:
                # An image that is both content and style is encoded once.
                pairs = torch.stack([rows, draw_partners(domains, self.random)[rows]])
                needed, places = (to_device_of(each, images) for each in pairs.unique(return_inverse=True))
                codes = self.engine.encode(images[needed])
                code, styles = codes[places[0]], self.engine.describe(codes[places[1]])
            strength = self.uniform(len(rows), high=self.strength) if self.random_strength else self.strength
            painted = repaint(self.engine, images, code, styles, strength)
        return images.index_put((to_device_of(rows, images),), painted)


class StyledDomains(Part):
    """The images as they are, and then in a random style of each bank. With no engine, plain copies."""

    def __init__(
        self, engine: StyleEngine | None, image_size: tuple[int, int], banks: Sequence[str], strength: float
    ) -> None:
        super().__init__()
        self.engine, self.strength, self.count = engine, strength, 1 + len(banks)
        self.banks = torch.nn.ModuleList(Bank(name, engine, image_size) for name in banks) if engine else None

    def forward(self, images: Tensor, only: int = 0) -> list[Tensor]:
        """With `only`, the number of one stylised domain, the others are left unpainted."""
        if self.engine is None or not self.banks:
            return [images] * self.count
        drawn = [bank.draw(len(images), self.random) for bank in self.banks if isinstance(bank, Bank)]
        with self.engine.autocast():
            code = self.engine.encode(images)
            painted = [
                repaint(self.engine, images, code, styles, self.strength) if only in (0, number) else images
                for number, styles in enumerate(drawn, 1)
            ]
        return [images, *painted]
