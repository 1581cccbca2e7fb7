"""The trainer behind every recipe: pseudo-label, filter, one pass with gradients, and the losses."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dassl_ssdg.augmenters.base import FeatureAugmenter
from dassl_ssdg.augmenters.views import Views
from dassl_ssdg.config.layers import read_layers
from dassl_ssdg.core.capabilities import PSEUDO_LABELS
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.part import check_shape, to_device_of
from dassl_ssdg.core.registry import TRAINER_REGISTRY, Entry
from dassl_ssdg.data.batch import Batch, Sample
from dassl_ssdg.losses.base import Evidence, Loss, Supervision
from dassl_ssdg.losses.classification import SupervisedLoss
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.modeling.outputs import Prediction
from dassl_ssdg.modeling.views import AnyView, FeatureView, interleaved
from dassl_ssdg.pseudo_labeling.aligners import Aligner
from dassl_ssdg.pseudo_labeling.candidates import Candidates, PseudoLabels, reduce_candidates
from dassl_ssdg.pseudo_labeling.filters import Filter
from dassl_ssdg.pseudo_labeling.labelers import PseudoLabeler
from dassl_ssdg.trainers.base import Losses, Trainer


class ComposedTrainer(Trainer):
    """Trains with whatever parts the config names.

    With `relabel_labeled`, the labelled images join the unlabelled ones of their domain and are
    pseudo-labelled too. `reduction` joins the cross-entropy terms of the tasks or domains. Their
    sum grows with their number, which the norm and the head decide, so only `mean` gives fair rows.
    """

    needs, needs_backbone = (), False

    def __init_subclass__(cls) -> None:
        """A subclass may do whatever any trainer class may, unless it says otherwise."""
        for name in {"needs", "needs_backbone"} - vars(cls).keys():
            setattr(cls, name, getattr(Trainer, name))

    def __init__(
        self,
        network: Network,
        views: Views,
        pseudo_labeler: PseudoLabeler | None,
        filters: Mapping[str, Filter],
        losses: Mapping[str, Loss],
        feature_augmenters: Mapping[str, FeatureAugmenter],
        num_classes: int,
        pool_size: int,
        relabel_labeled: Annotated[bool, PSEUDO_LABELS] = False,
        reduction: Literal["mean", "sum"] = "mean",
    ) -> None:
        super().__init__(network, views)
        replaced = {loss.replaces for loss in losses.values()}
        losses = {name: loss for name, loss in losses.items() if name not in replaced}
        self.labeled_views = sorted({name for loss in losses.values() for name in loss.labeled_views})
        wanted = sorted({name for loss in losses.values() for name in loss.pseudo_labeled_views})
        self.pseudo_labeler = pseudo_labeler if wanted else None
        self.pseudo_labeled_views = wanted if pseudo_labeler else []
        plain = {name for loss in losses.values() for name in loss.unlabeled_views}
        self.unlabeled_views = sorted(plain.union(self.pseudo_labeled_views))
        self.aligner: Aligner | None = None  # a run sets it to TRAINER.ALIGNER's
        self.filters = nn.ModuleDict(filters if self.pseudo_labeler else {})
        self.losses, self.terms = nn.ModuleDict(losses), losses
        self.feature_augmenters = nn.ModuleDict(feature_augmenters)
        self.num_classes, self.pool_size, self.relabel_labeled = num_classes, pool_size, relabel_labeled
        self.reduce: Callable[[Tensor], Tensor] = torch.sum if reduction == "sum" else torch.mean
        self.style_labeled = network.tasks.kind == "styles"
        # A local task learns only from its own stylised domain, unless the head shows it every image.
        self.style_unlabeled = (
            self.style_labeled and network.has_local_tasks and not network.head.reads_every_task
        )
        self._check()

    def _check(self) -> None:
        if not self.terms:
            raise InputError("No loss is on, so nothing would train. Set TRAINER.LOSSES.supervised on.")
        for name, loss in self.terms.items():
            if not (loss.labeled_views or loss.unlabeled_views or self.pseudo_labeler):
                raise InputError(f"The loss {name} needs pseudo-labels. Set TRAINER.PSEUDO_LABELER.NAME.")

    def drop_labeled_losses(self) -> bool:
        """For a run with no label. Returns whether the other losses can go on without them."""
        for name in [name for name, loss in self.terms.items() if isinstance(loss, SupervisedLoss)]:
            del self.terms[name], self.losses[name]
        self.labeled_views, self.relabel_labeled = [], False
        return bool(self.terms) and not any(loss.labeled_views for loss in self.terms.values())

    @property
    def pool_views(self) -> list[str]:
        return [*self.unlabeled_views, *([self.pseudo_labeler.view] if self.pseudo_labeler else [])]

    def views_read(self) -> dict[str, bool]:
        reads = [(name, self.style_labeled) for name in self.labeled_views]
        reads += [(name, self.style_unlabeled) for name in self.unlabeled_views]
        reads += [(self.pseudo_labeler.view, self.pseudo_labeler.styled)] if self.pseudo_labeler else []
        return {name: (name, True) in reads for name, _ in reads}

    def forward(self, batch: Batch) -> Losses:
        @cache
        def labeled(name: str, styled: bool) -> AnyView:
            return self.views(batch.labeled, name, styled)

        index, domains = batch.unlabeled.index, batch.unlabeled.domains
        order = torch.arange(len(index))
        if self.relabel_labeled:
            domains, order = torch.cat([batch.labeled.domains, domains]).sort(stable=True)
            index = torch.cat([batch.labeled.index + self.pool_size, index])[order]

        @cache
        def unlabeled(name: str, styled: bool) -> AnyView:
            view = self.views(batch.unlabeled, name, styled)
            return interleaved(labeled(name, styled), view, order, domains) if self.relabel_labeled else view

        guesses = None
        if self.pseudo_labeler:
            guesses = self._guess(unlabeled(self.pseudo_labeler.view, self.pseudo_labeler.styled), index)
            of_the_pool = order.argsort()[-len(batch.unlabeled.index) :]
            self.last_guesses = guesses.select(to_device_of(of_the_pool, batch.labels))

        views = [labeled(name, self.style_labeled) for name in self.labeled_views]
        views += [
            self._marked(unlabeled(name, self.style_unlabeled), guesses) for name in self.unlabeled_views
        ]
        predictions = self.network.predict(views, "train", list(self.feature_augmenters.values()))
        count = len(self.labeled_views)
        by_name = dict(zip(self.unlabeled_views, predictions[count:]))
        evidence = Evidence(
            {
                view.name: self._with_labels(view, each, batch)
                for view, each in zip(views[:count], predictions)
            },
            {
                view.name: _supervise(view, by_name[view.name], guesses, domains, index >= self.pool_size)
                for view in views[count:]
                if guesses
            },
            by_name,
            self.network.head,
            self.reduce,
        )
        return {
            name: loss.current_weight * check_shape(loss, loss(evidence), ())
            for name, loss in self.terms.items()
        }

    def _marked(self, view: AnyView, guesses: PseudoLabels | None) -> AnyView:
        """Says which of its images matter, if every loss that reads the view ignores the rejected ones."""
        if guesses is None or isinstance(view, FeatureView) or self.feature_augmenters:
            return view
        readers = [
            each
            for each in self.terms.values()
            if view.name in (*each.pseudo_labeled_views, *each.unlabeled_views)
        ]
        if not all(each.ignores_rejected for each in readers):
            return view
        return replace(view, wanted=(guesses.weights > 0).repeat(len(view) // len(guesses.weights)))

    def _with_labels(self, view: AnyView, prediction: Prediction, batch: Batch) -> Supervision:
        truth = PseudoLabels(
            F.one_hot(batch.labels, self.num_classes).float(), torch.ones_like(batch.labels).float()
        )
        return _supervise(
            view, prediction, truth, batch.labeled.domains, torch.ones(len(batch.labels), dtype=torch.bool)
        )

    def guess(self, sample: Sample) -> PseudoLabels | None:
        labeler = self.pseudo_labeler
        return (
            self._guess(self.views(sample, labeler.view, labeler.styled), sample.index) if labeler else None
        )

    @torch.no_grad()
    def _guess(self, view: AnyView, index: Tensor) -> PseudoLabels:
        assert self.pseudo_labeler
        guesses, features = self.pseudo_labeler(self.network, view)
        guesses = check_shape(self.pseudo_labeler, guesses, (len(view), self.num_classes))
        probabilities, features = (each.unflatten(0, (-1, len(index))) for each in (guesses, features))
        if self.aligner:
            aligned = self.aligner(probabilities, view.domains[: len(index)])
            probabilities = check_shape(self.aligner, aligned, probabilities.shape)
        candidates = Candidates(probabilities, features, index)
        weights = torch.ones_like(probabilities[..., 0])
        for name, rule in self.filters.items():
            kept = check_shape(rule, rule(candidates), weights.shape)
            self.log(f"kept/{name}", kept.mean())
            weights = weights * kept
        return reduce_candidates(probabilities, weights)


def _supervise(
    view: AnyView, prediction: Prediction, targets: PseudoLabels, domains: Tensor, is_labeled: Tensor
) -> Supervision:
    styles = len(prediction.logits) // len(targets.soft)
    soft, weights, domains, is_labeled = (
        torch.cat([each] * styles) if styles > 1 else each
        for each in (targets.soft, targets.weights, domains, is_labeled)
    )
    return Supervision(prediction, soft.argmax(1), soft, weights, domains, is_labeled, view)


def register_recipe(path: Path | str) -> None:
    """Makes a YAML file a trainer, under the TRAINER.NAME that it sets."""
    name = dict(read_layers(Path(path))[-1].settings).get("TRAINER.NAME")
    if not name:
        raise InputError(f"The recipe {path} must set TRAINER.NAME.")
    TRAINER_REGISTRY.add(Entry(name, ComposedTrainer, Path(path)))
