from dataclasses import replace

from dassl_ssdg.extend import TRAINER_REGISTRY, Batch, Fraction, Trainer


@TRAINER_REGISTRY.register()
class Mixup(Trainer):
    """Trains on blends of two labelled images."""

    def __init__(self, network, views, most: Fraction = 0.3):
        super().__init__(network, views)
        self.most = most

    def forward(self, batch: Batch):
        view, labels = self.labeled_view(batch)
        share = self.uniform(1, high=self.most).item()
        mixed = replace(view, pixels=view.pixels.lerp(view.pixels.flip(0), share))
        prediction = self.network.predict([mixed], "train")[0]
        own, other = (self.network.head.labeled_terms(prediction, each) for each in (labels, labels.flip(0)))
        return {"mixup": own.lerp(other, share).mean()}
