"""Aligners: they move the pseudo-labeler's guesses towards known class shares, before any filter."""

import torch.nn.functional as F
from torch import Tensor

from dassl_ssdg.core.options import Fraction, Positive
from dassl_ssdg.core.part import Part, to_device_of
from dassl_ssdg.core.registry import ALIGNER_REGISTRY

RARE = 0.02  # a class below this share moves its offset more slowly, since few batches hold it


@ALIGNER_REGISTRY.require
class Aligner(Part):
    """The contract: from guesses `[M, B, C]` and their images' domains `[B]`, on the CPU, to new guesses."""

    def forward(self, probabilities: Tensor, domains: Tensor) -> Tensor:
        raise NotImplementedError


@ALIGNER_REGISTRY.register("domain_priors")
class DomainPriors(Aligner):
    """Keeps each domain's guesses at the class shares of its own labelled images.

    A guess is softmax((log p + o) / temperature), with an offset o for each domain and class. After each
    batch, o moves by rate * (share - mean guess) / (share + 0.02): Sinkhorn's scaling, a batch at a time. So
    it holds whether or not the criterion has taken the shares out of p.
    """

    shares: Tensor
    offsets: Tensor

    def __init__(
        self, domain_class_shares: Tensor, temperature: Positive = 1.0, rate: Fraction = 0.05
    ) -> None:
        super().__init__()
        self.temperature, self.rate = temperature, rate
        self.register_buffer("shares", domain_class_shares.clone())
        self.register_buffer("offsets", domain_class_shares.log())

    def forward(self, probabilities: Tensor, domains: Tensor) -> Tensor:
        domains = to_device_of(domains, probabilities)
        logits = probabilities.clamp(min=1e-30).log() + self.offsets[domains]
        aligned = (logits / self.temperature).softmax(2)
        if self.training:
            members = F.one_hot(domains, len(self.shares)).T.float()
            means, is_here = F.normalize(members, 1) @ aligned.mean(0), members.amax(1, keepdim=True)
            self.offsets += self.rate * is_here * ((self.shares - means) / (self.shares + RARE)).clamp(min=-1)
        return aligned
