"""The terms of the composed trainer's loss."""

from dassl_ssdg.losses import (
    classification,
    criteria,
    distributions,
    domain_prototypes,
    feature_noise,
    features,
    generalization,
    meta_regularization,
    proxy_contrastive,
    self_challenging,
)

__all__ = [
    "classification",
    "criteria",
    "distributions",
    "domain_prototypes",
    "feature_noise",
    "features",
    "generalization",
    "meta_regularization",
    "proxy_contrastive",
    "self_challenging",
]
