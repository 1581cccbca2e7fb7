"""The labelled set as parts see it before an epoch."""

from functools import cached_property

import torch
from torch import Tensor

from dassl_ssdg.data.sampler import ImageSet
from dassl_ssdg.evaluation.evaluator import Inputs
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.modeling.views import blocks_of


class LabeledFeatures:
    """Features are taken with batch statistics, like those that they will be compared with."""

    def __init__(self, images: ImageSet, network: Network, batch_size: int, inputs: Inputs) -> None:
        self._images, self._network, self._batch_size, self._inputs = images, network, batch_size, inputs
        self.labels = images.labels.to(images.images.device, non_blocking=True)
        self.domains = images.domains.to(images.images.device, non_blocking=True)

    @cached_property
    def features(self) -> Tensor:
        batches = self._images.mixed_batches(self._batch_size)
        images, domains = self._images.images, self._images.domains
        views = (self._inputs(images, each, blocks_of(domains[each])) for each in batches)
        rows = torch.cat(list(map(self._network.embed, views)))
        # An image may have been seen twice; its last row counts.
        places = {position: row for row, position in enumerate(torch.cat(batches).tolist())}
        return rows[[places[position] for position in range(len(self._images))]]
