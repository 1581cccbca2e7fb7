"""The contracts of a trainer and of an update rule."""

from collections.abc import Iterator

from torch import Tensor, nn

from dassl_ssdg.augmenters.style import StyleEngine
from dassl_ssdg.augmenters.views import Views
from dassl_ssdg.core.capabilities import UNRECORDED_PASSES, Capability
from dassl_ssdg.core.part import Part
from dassl_ssdg.core.registry import TRAINER_REGISTRY, UPDATE_RULE_REGISTRY
from dassl_ssdg.data.batch import Batch, Sample
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.modeling.views import View
from dassl_ssdg.pseudo_labeling.candidates import PseudoLabels

Losses = dict[str, Tensor]


@TRAINER_REGISTRY.require
class Trainer(Part):
    """Turns a batch into named losses. The engine owns the device, the optimiser, the logs and the files.

    Attributes:
        last_guesses: set it in a step to have the pseudo-labels of `batch.unlabeled` scored.
        update_rule: TRAINER.UPDATE_RULE's part, if there is one and this trainer leaves `updates` as it is.
    """

    needs_backbone = True
    needs: tuple[Capability, ...] = (UNRECORDED_PASSES,)  # it may swap parameters or differentiate twice

    def __init__(self, network: Network, views: Views) -> None:
        super().__init__()
        self.network, self.views = network, views
        self.last_guesses: PseudoLabels | None = None
        self.update_rule: UpdateRule | None = None

    @property
    def uses_style_engine(self) -> bool:
        return any(isinstance(module, StyleEngine) for module in self.modules())

    def forward(self, batch: Batch) -> Losses:
        """The terms whose sum is minimised."""
        raise NotImplementedError

    def updates(self, batch: Batch) -> Iterator[tuple[nn.Module, Losses]]:
        """Write this instead for several updates in a step. Each changes only the module yielded with it."""
        yield self, self.update_rule(self, batch) if self.update_rule else self(batch)

    def labeled_view(self, batch: Batch, name: str = "weak") -> tuple[View, Tensor]:
        """A view of the labelled images, in every stylised domain if those are the tasks, and its labels."""
        view = self.views(batch.labeled, name, self.network.tasks.kind == "styles")
        return view, batch.labels.repeat(len(view) // len(batch.labels))

    def supervised_loss(self, view: View, labels: Tensor) -> Tensor:
        """Cross-entropy, as the mean over the tasks. It works with every norm and head."""
        return self.network.head.labeled_terms(self.network.predict([view], "train")[0], labels).mean()

    def guess(self, sample: Sample) -> PseudoLabels | None:
        """The pseudo-labels of any unlabelled images, if this trainer makes them."""
        return None

    def views_read(self) -> dict[str, bool]:
        """The views that a step may compute, each with whether it spans the stylised domains."""
        return dict.fromkeys(self.views.chains, False)


@UPDATE_RULE_REGISTRY.require
class UpdateRule(Part):
    """The contract: from a trainer and a batch to the losses of the step, in place of `trainer(batch)`.

    It may call the trainer on parts of the batch, and the network on other parameters.
    """

    needs: tuple[Capability, ...] = (UNRECORDED_PASSES,)

    def forward(self, trainer: Trainer, batch: Batch) -> Losses:
        raise NotImplementedError
