"""Views: named chains of augmenters, run only when a part asks for them."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor, nn

from dassl_ssdg.augmenters.base import Augmenter
from dassl_ssdg.augmenters.restyle import StyledDomains
from dassl_ssdg.data.batch import Sample
from dassl_ssdg.errors import InputError, suggest
from dassl_ssdg.modeling.tasks import View
from dassl_ssdg.part import Part, shaped
from dassl_ssdg.seeding import derive_seed


class Views(Part):
    """Within a step, a view is a pure function of its name and its sample, whatever else is computed."""

    def __init__(
        self, chains: Mapping[str, Mapping[str, Augmenter]], styled: StyledDomains | None = None
    ) -> None:
        super().__init__()
        self.chains, self.styled = chains, styled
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
        copies = [sample.pixels]
        if styled and self.styled:
            self.styled.random.manual_seed(seed)
            copies = self.styled(sample.pixels)
        done = [self._chain(name, each, sample.domains, (seed, style)) for style, each in enumerate(copies)]
        return View.of(torch.cat(done) if done[1:] else done[0], sample.domains, len(done))

    def _chain(self, name: str, images: Tensor, domains: Tensor, seeds: tuple[int, int]) -> Tensor:
        for augmenter_name, augmenter in self.chains[name].items():
            augmenter.random.manual_seed(derive_seed(*seeds, name, augmenter_name))
            images = shaped(augmenter, augmenter(images, domains), images.shape)
        return images
