"""Views: named chains of augmenters, run only when a part asks for them."""

from collections.abc import Callable, Iterable, Mapping

import torch
from torch import Tensor, nn

from dassl_ssdg.augmenters.base import Augmenter
from dassl_ssdg.augmenters.restyle import StyledDomains
from dassl_ssdg.core.errors import InputError, suggest
from dassl_ssdg.core.part import Part, check_shape
from dassl_ssdg.core.seeding import derive_seed
from dassl_ssdg.data.batch import Sample
from dassl_ssdg.modeling.views import AnyView, FeatureView, View, blocks_of

# Gives a sample's features in a view, from the number of the stylised domain and a seed.
Substitute = Callable[[Sample, int, int], Tensor]


class Views(Part):
    """Within a step, a view is a pure function of its name and its sample, whatever else is computed.

    The name `weak+style` means the very images of the view `weak`, sent through the chain of `style`.
    """

    def __init__(
        self, chains: Mapping[str, Mapping[str, Augmenter]], styled: StyledDomains | None = None
    ) -> None:
        super().__init__()
        self.chains, self.styled = chains, styled
        self.substitutes: dict[str, Substitute] = {}
        self.known_view: Callable[..., AnyView] = FeatureView  # the kind that the substitutes' rows make
        self.keep_only(chains)

    def keep_only(self, names: Iterable[str]) -> None:
        self.chains = {chain: self.chains[chain] for name in names for chain in self.chains_of(name)}
        self.augmenters = nn.ModuleList(each for chain in self.chains.values() for each in chain.values())

    def chains_of(self, name: str) -> list[str]:
        for chain in (chains := name.split("+")):
            if chain not in self.chains:
                raise InputError(
                    f"There is no view '{chain}' in TRAINER.VIEWS. {suggest(chain, self.chains)}"
                )
        return chains

    def copies(self, styled: bool) -> int:
        return self.styled.count if styled and self.styled else 1

    @torch.no_grad()
    def forward(self, sample: Sample, name: str, styled: bool = False) -> AnyView:
        """With `styled`, the view holds the whole sample once for each stylised domain."""
        seed, styles = derive_seed(self.random.initial_seed(), sample.origin), range(self.copies(styled))
        if substitute := self.substitutes.get(name):
            done = [substitute(sample, style, derive_seed(seed, style, name)) for style in styles]
        else:
            copies = self._restyled(sample.pixels, seed) if styled else [sample.pixels]
            done = [self._chain(name, copies[style], sample.domains, (seed, style)) for style in styles]
        rows, blocks = torch.cat(done) if done[1:] else done[0], blocks_of(sample.domains, len(done))
        return self.known_view(rows, blocks, name) if substitute else View(rows, blocks, name)

    def alone(self, name: str, style: int, images: Tensor, seed: int) -> Tensor:
        """Images in a view and in one stylised domain, as a function of `seed` and of no step."""
        images = self._restyled(images, seed, style)[style] if style else images
        return self._chain(name, images, torch.zeros(len(images), dtype=torch.long), (seed, style))

    def _restyled(self, images: Tensor, seed: int, only: int = 0) -> list[Tensor]:
        if not self.styled:
            return [images]
        self.styled.random.manual_seed(seed)
        return list(self.styled(images, only))

    def _chain(self, name: str, images: Tensor, domains: Tensor, seeds: tuple[int, int]) -> Tensor:
        for chain in self.chains_of(name):
            for augmenter_name, augmenter in self.chains[chain].items():
                augmenter.random.manual_seed(derive_seed(*seeds, chain, augmenter_name))
                images = check_shape(augmenter, augmenter(images, domains), images.shape)
        return images
