"""Views: named chains of augmenters, run only when a part asks for them."""

from collections.abc import Callable, Iterable, Mapping

import torch
from torch import Tensor, nn

from dassl_ssdg.augmenters.base import Augmenter
from dassl_ssdg.augmenters.restyle import StyledDomains
from dassl_ssdg.data.batch import Sample
from dassl_ssdg.errors import InputError, suggest
from dassl_ssdg.modeling.tasks import View
from dassl_ssdg.part import Part, shaped
from dassl_ssdg.seeding import derive_seed

# Gives a sample's cached features in a view, from the number of the stylised domain and a seed.
Substitute = Callable[[Sample, int, int], Tensor]


class Views(Part):
    """Within a step, a view is a pure function of its name and its sample, whatever else is computed."""

    def __init__(
        self, chains: Mapping[str, Mapping[str, Augmenter]], styled: StyledDomains | None = None
    ) -> None:
        super().__init__()
        self.chains, self.styled = chains, styled
        self.substitutes: dict[str, Substitute] = {}
        self.keep_only(chains)

    def keep_only(self, names: Iterable[str]) -> None:
        self.chains = {name: self.chains[name] for name in names}
        self.augmenters = nn.ModuleList(each for chain in self.chains.values() for each in chain.values())

    def check(self, name: str) -> None:
        if name not in self.chains:
            raise InputError(f"There is no view '{name}' in TRAINER.VIEWS. {suggest(name, self.chains)}")

    @torch.no_grad()
    def forward(self, sample: Sample, name: str, styled: bool = False) -> View:
        """With `styled`, the view holds the whole sample once for each stylised domain."""
        self.check(name)
        seed = derive_seed(self.random.initial_seed(), sample.origin)
        if substitute := self.substitutes.get(name):
            styles = range(self.styled.count if styled and self.styled else 1)
            done = [substitute(sample, style, derive_seed(seed, style, name)) for style in styles]
        else:
            copies = self._copies(sample.pixels, seed) if styled else [sample.pixels]
            done = [
                self._chain(name, each, sample.domains, (seed, style)) for style, each in enumerate(copies)
            ]
        return View.of(torch.cat(done) if done[1:] else done[0], sample.domains, len(done))

    def alone(self, name: str, style: int, images: Tensor, seed: int) -> Tensor:
        """Images in a view and in one stylised domain, as a function of `seed` and of no step."""
        images = self._copies(images, seed)[style] if style else images
        return self._chain(name, images, torch.zeros(len(images), dtype=torch.long), (seed, style))

    def _copies(self, images: Tensor, seed: int) -> list[Tensor]:
        if not self.styled:
            return [images]
        self.styled.random.manual_seed(seed)
        return list(self.styled(images))

    def _chain(self, name: str, images: Tensor, domains: Tensor, seeds: tuple[int, int]) -> Tensor:
        for augmenter_name, augmenter in self.chains[name].items():
            augmenter.random.manual_seed(derive_seed(*seeds, name, augmenter_name))
            images = shaped(augmenter, augmenter(images, domains), images.shape)
        return images
