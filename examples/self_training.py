import math

from torch import nn

from dassl_ssdg.extend import TRAINER_REGISTRY, Batch, Candidates, Trainer


@TRAINER_REGISTRY.register()
class SelfTraining(Trainer):
    """Learns from its own guesses, as far as the config's filters keep them."""

    def __init__(self, network, views, filters):
        super().__init__(network, views)
        self.filters = nn.ModuleDict(filters)

    def forward(self, batch: Batch):
        seen = self.network.predict([self.views(batch.unlabeled, "weak")], "train")[0]
        guesses, features = seen.logits.detach().softmax(1), seen.features.overall.detach()
        candidates = Candidates(guesses[None], features[None], batch.unlabeled.index)
        weights = math.prod(rule(candidates)[0] for rule in self.filters.values())
        return {
            "supervised": self.supervised_loss(*self.labeled_view(batch)),
            "self_training": self.network.head.unlabeled_terms(seen, guesses.argmax(1), weights).mean(),
        }
