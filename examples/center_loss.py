import torch

from dassl_ssdg.extend import LOSS_REGISTRY, Evidence, Fraction, Loss, NonNegative


@LOSS_REGISTRY.register("center")
class CenterLoss(Loss):
    """Draws each labelled image's feature to a running mean of its class."""

    labeled_views = ("weak",)
    reaches_head = False

    def __init__(self, num_classes: int, feature_dim: int, weight: NonNegative = 0.1, decay: Fraction = 0.9):
        super().__init__(weight)
        self.decay = decay
        self.register_buffer("centers", torch.zeros(num_classes, feature_dim))

    def forward(self, evidence: Evidence):
        seen = evidence.labeled["weak"]
        offsets = seen.prediction.features.overall - self.centers[seen.classes]
        counts = seen.classes.bincount()[seen.classes, None]
        self.centers.index_add_(0, seen.classes, (1 - self.decay) * offsets.detach() / counts)
        self.log("center_norm", self.centers.norm(dim=1).mean())
        return offsets.square().mean()
