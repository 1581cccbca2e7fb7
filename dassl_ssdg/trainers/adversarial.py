"""CrossGrad and DDAIG: labelled images, perturbed against a second network that tells domains apart."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dassl_ssdg.augmenters.views import Views
from dassl_ssdg.core.capabilities import SEVERAL_DOMAINS
from dassl_ssdg.core.options import Count, Fraction, NonNegative, Positive
from dassl_ssdg.core.part import to_device_of
from dassl_ssdg.core.registry import TRAINER_REGISTRY
from dassl_ssdg.data.batch import Batch
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.trainers.base import Losses, Trainer
from dassl_ssdg.trainers.perturber import Perturber

NetworkMaker = Callable[[int], Network]
Criterion = Callable[[Tensor], Tensor]


class AgainstDomains(Trainer):
    needs = (*Trainer.needs, SEVERAL_DOMAINS)

    def __init__(self, network: Network, views: Views, make_network: NetworkMaker, num_domains: int) -> None:
        super().__init__(network, views)
        self.domain_network = make_network(num_domains)

    def views_read(self) -> dict[str, bool]:
        return {"weak": self.network.tasks.kind == "styles"}

    def criteria(self, batch: Batch) -> tuple[Tensor, Criterion, Criterion]:
        """The weak view's pixels, and the class loss and the domain loss of any change of them."""
        view, labels = self.labeled_view(batch)
        domains = to_device_of(view.domains, labels)
        return (
            view.pixels,
            lambda pixels: self.supervised_loss(replace(view, pixels=pixels), labels),
            lambda pixels: F.cross_entropy(self.domain_network(pixels), domains),
        )


@TRAINER_REGISTRY.register("CrossGrad")
class CrossGrad(AgainstDomains):
    """CrossGrad (Shankar et al., 2018): each network also sees images moved along the other's gradient."""

    def __init__(
        self,
        network: Network,
        views: Views,
        make_network: NetworkMaker,
        num_domains: int,
        step: NonNegative = 1.0,
        share: Fraction = 0.5,
    ) -> None:
        super().__init__(network, views, make_network, num_domains)
        self.step, self.share = step, share

    def updates(self, batch: Batch) -> Iterator[tuple[nn.Module, Losses]]:
        pixels, class_loss, domain_loss = self.criteria(batch)
        # Each clean pass serves twice: for the gradient of its images, and then for its network's update.
        probe = pixels.clone().requires_grad_()
        by_class, by_domain = class_loss(probe), domain_loss(probe)
        other_domain, other_class = self._moved(probe, by_domain), self._moved(probe, by_class)
        clean, moved = 1 - self.share, self.share
        yield self.network, {"supervised": clean * by_class, "perturbed": moved * class_loss(other_domain)}
        yield self.domain_network, {"domain": clean * by_domain + moved * domain_loss(other_class)}

    def _moved(self, pixels: Tensor, loss: Tensor) -> Tensor:
        """The step and its clipping are defined on normalised images."""
        (gradient,) = torch.autograd.grad(loss, pixels, retain_graph=True)
        return pixels.detach() + self.step * self.network.std * (gradient * self.network.std).clamp(-0.1, 0.1)


@TRAINER_REGISTRY.register("DDAIG")
class DDAIG(AgainstDomains):
    """DDAIG (Zhou et al., 2020): a generator learns to hide an image's domain and keep its class."""

    def __init__(
        self,
        network: Network,
        views: Views,
        make_network: NetworkMaker,
        num_domains: int,
        strength: NonNegative = 0.3,
        share: Fraction = 0.5,
        warm_up: Fraction = 0.12,
        width: Count = 64,
        generator_lr: Positive = 5e-4,
    ) -> None:
        super().__init__(network, views, make_network, num_domains)
        self.perturber = Perturber(width, generator_lr)
        self.strength, self.share, self.warm_up = strength, share, warm_up

    def updates(self, batch: Batch) -> Iterator[tuple[nn.Module, Losses]]:
        pixels, class_loss, domain_loss = self.criteria(batch)
        perturbed = self._perturbed(pixels)
        yield self.perturber, {"generator": class_loss(perturbed) - domain_loss(perturbed)}
        share = self.share if self.progress >= self.warm_up else 0
        losses = {"supervised": (1 - share) * class_loss(pixels)}
        if share:
            with torch.no_grad():
                perturbed = self._perturbed(pixels)
            losses["perturbed"] = share * class_loss(perturbed)
        yield self.network, losses
        yield self.domain_network, {"domain": domain_loss(pixels)}

    def _perturbed(self, pixels: Tensor) -> Tensor:
        with self.network.autocast():
            return pixels + self.strength * self.perturber(pixels).float()
