"""Update rules that hold one source domain out of each step, and judge a trial step on it."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dassl_ssdg.core.capabilities import SEVERAL_DOMAINS
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.options import NonNegative, Positive
from dassl_ssdg.core.part import to_device_of
from dassl_ssdg.core.registry import UPDATE_RULE_REGISTRY
from dassl_ssdg.data.batch import Batch
from dassl_ssdg.pseudo_labeling.candidates import PseudoLabels
from dassl_ssdg.runtime.parameters import with_parameters
from dassl_ssdg.trainers.base import Losses, Trainer, UpdateRule


class Episodic(UpdateRule):
    """First-order: no gradient flows through the trial step, θ' = θ - inner_lr * ∇L(θ)."""

    needs = (*UpdateRule.needs, SEVERAL_DOMAINS)

    def __init__(self, inner_lr: float) -> None:
        super().__init__()
        self.inner_lr = inner_lr

    def hold_out(self, batch: Batch) -> tuple[int, int]:
        """One of the domains that have labels, and their number."""
        domains = batch.labeled.domains.unique()
        if len(domains) < 2:
            raise InputError(f"{type(self).__name__} needs labelled images in two or more source domains.")
        return int(domains[torch.randint(len(domains), (), generator=self.random)]), len(domains)

    def trial_step(
        self, trainer: Trainer, losses: Losses, max_norm: float = 0
    ) -> tuple[Losses, dict[str, Tensor]]:
        """The losses, in a form that needs no second backward pass, and the parameters after a step."""
        named = {name: each for name, each in trainer.named_parameters() if each.requires_grad}
        total = torch.stack(list(losses.values())).sum()
        found = torch.autograd.grad(total, list(named.values()), allow_unused=True)
        gradients = {name: each for name, each in zip(named, found) if each is not None}
        carrier = torch.stack([(named[name] * each).sum() for name, each in gradients.items()]).sum()
        carrier = (carrier - carrier.detach()) / len(losses)  # 0, with the gradient of their sum
        if max_norm:
            gradients = {
                name: each * (max_norm / each.norm()).clamp(max=1) for name, each in gradients.items()
            }
        moved = {name: named[name].sub(each, alpha=self.inner_lr) for name, each in gradients.items()}
        return {name: loss.detach() + carrier for name, loss in losses.items()}, moved


@UPDATE_RULE_REGISTRY.register("mldg")
class MLDG(Episodic):
    """A step on the other domains should also lower the loss on a held-out one (MLDG; Li et al., 2018).

    With K domains, the loss is ((K - 1) L_others(θ) + beta L_held_out(θ')) / K, for the trainer's own L.
    """

    def __init__(self, inner_lr: Positive = 1e-3, beta: NonNegative = 1.0) -> None:
        super().__init__(inner_lr)
        self.beta = beta

    def forward(self, trainer: Trainer, batch: Batch) -> Losses:
        held_out, count = self.hold_out(batch)
        losses, moved = self.trial_step(trainer, trainer(batch.of_domains(lambda each: each != held_out)))
        earlier, rest = trainer.last_guesses, batch.of_domains(lambda each: each == held_out)
        judged = with_parameters(trainer, moved, lambda: trainer(rest))
        if earlier and trainer.last_guesses:
            order = (batch.unlabeled.domains == held_out).int().argsort(stable=True).argsort()
            trainer.last_guesses = _joined(earlier, trainer.last_guesses).select(
                to_device_of(order, batch.labels)
            )
        return {
            name: ((count - 1) * loss + self.beta * judged[name]) / count for name, loss in losses.items()
        }


@UPDATE_RULE_REGISTRY.register("masf")
class MASF(Episodic):
    """After a trial step, the domains should confuse classes alike and cluster by class (MASF).

    Global term: the symmetric KL between the held-out domain's and another's softmax(mean logits of a class /
    2), summed over shared classes and divided by C. Local term: a semi-hard triplet loss on an embedding.
    """

    def __init__(
        self,
        feature_dim: int,
        inner_lr: Positive = 1e-3,
        global_weight: NonNegative = 1.0,
        local_weight: NonNegative = 0.005,
        margin: Positive = 10.0,
    ) -> None:
        super().__init__(inner_lr)
        self.global_weight, self.local_weight, self.margin = global_weight, local_weight, margin
        self.embed = nn.Sequential(
            nn.Linear(feature_dim, 1024), nn.LeakyReLU(), nn.Linear(1024, 256), nn.LeakyReLU()
        )

    def forward(self, trainer: Trainer, batch: Batch) -> Losses:
        held_out, _ = self.hold_out(batch)
        losses, moved = self.trial_step(
            trainer, trainer(batch.of_domains(lambda each: each != held_out)), 2.0
        )
        trainer.last_guesses = None  # they lack a domain
        view, labels = trainer.labeled_view(batch)
        (seen,) = with_parameters(trainer, moved, lambda: trainer.network.predict([view], "train"))
        return losses | {
            "class_alignment": self.global_weight
            * class_alignment(seen.logits, labels, view.domains, held_out),
            "triplet": self.local_weight
            * semi_hard_triplets(self.embed(seen.features.overall), labels, self.margin),
        }


def class_alignment(logits: Tensor, labels: Tensor, domains: Tensor, held_out: int) -> Tensor:
    def confusion(domain: int) -> tuple[Tensor, Tensor]:
        members = F.one_hot(labels, logits.shape[1]).T * to_device_of(domains == domain, labels)
        return (F.normalize(members.float(), 1) @ logits / 2).log_softmax(1), members.any(1)

    unseen, has_class = confusion(held_out)
    others = (confusion(domain) for domain in domains.unique().tolist() if domain != held_out)
    terms = [
        ((unseen.exp() - seen.exp()) * (unseen - seen)).sum(1) * (has_class & present)
        for seen, present in others
    ]
    return torch.stack(terms).mean() / 2


def semi_hard_triplets(points: Tensor, labels: Tensor, margin: float) -> Tensor:
    """For each pair of one class: the nearest negative beyond the positive, or else the farthest."""
    norms = points.square().sum(1)
    distances = (norms[:, None] + norms - 2 * points @ points.T).clamp(min=0)
    is_negative = labels[:, None] != labels
    # Each anchor's negatives in rising order, and after them the rest.
    negatives = distances.where(is_negative, torch.inf).sort(1).values
    last = (is_negative.sum(1, keepdim=True) - 1).clamp(min=0)
    chosen = negatives.gather(
        1, torch.searchsorted(negatives.detach(), distances.detach(), right=True).minimum(last)
    )
    is_pair = (~is_negative).fill_diagonal_(False)
    return (margin + distances - chosen).relu().where(is_pair, 0).sum() / is_pair.sum().clamp(min=1)


def _joined(first: PseudoLabels, second: PseudoLabels) -> PseudoLabels:
    return PseudoLabels(torch.cat([first.soft, second.soft]), torch.cat([first.weights, second.weights]))
