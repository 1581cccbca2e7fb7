"""UPCSC's loss (arXiv 2503.13915)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dassl_ssdg.core.options import NonNegative, Positive
from dassl_ssdg.core.part import to_device_of
from dassl_ssdg.core.registry import LOSS_REGISTRY
from dassl_ssdg.losses.base import Evidence, Loss


@LOSS_REGISTRY.register("proxy_contrastive")
class ProxyContrastiveLoss(Loss):
    """Draws unlabelled images, confident or not, to their classes' weights and from others (UPCSC)."""

    def __init__(
        self,
        feature_dim: int,
        weight: NonNegative = 1.0,
        views: tuple[str, ...] = ("weak", "strong"),
        learning_rate: Positive = 5e-4,
    ) -> None:
        super().__init__(weight)
        self.pseudo_labeled_views, self.learning_rate = [view.lower() for view in views], learning_rate
        self.project_features = nn.Linear(feature_dim, feature_dim)
        self.project_classes = nn.Linear(feature_dim, feature_dim, bias=False)

    def forward(self, evidence: Evidence) -> Tensor:
        views = [evidence.pseudo_labeled[name] for name in self.pseudo_labeled_views]
        features = torch.cat([seen.prediction.features.overall for seen in views])
        rows = to_device_of((~torch.cat([seen.is_labeled for seen in views])).nonzero()[:, 0], features)
        soft, weights = torch.cat([seen.soft for seen in views]), torch.cat([seen.weights for seen in views])
        return self.contrast(features[rows], soft[rows], weights[rows] > 0, evidence.head.class_weights)

    def contrast(self, features: Tensor, soft: Tensor, confident: Tensor, class_weights: Tensor) -> Tensor:
        unit, proxies = (
            F.normalize(self.project_features(features)),
            F.normalize(self.project_classes(class_weights)),
        )
        count = soft.shape[1]
        # A confident image belongs to its class; another to every class above chance, by its probability.
        shares = F.one_hot(soft.argmax(1), count).float().where(confident[:, None], soft * (soft > 1 / count))
        positives, similarities = (unit * (shares @ proxies)).sum(1), unit @ unit.T
        members = (shares > 0).float()
        negatives = (members @ members.T == 0) & (similarities >= 1e-6)
        return ((positives.exp() + (similarities.exp() * negatives).sum(1)).log() - positives).mean()
