"""The terms of the composed trainer's loss."""

from dassl_ssdg.losses import (
    classification,
    distributions,
    domain_prototypes,
    feature_noise,
    features,
    proxy_contrastive,
    self_challenging,
)

__all__ = [
    "classification",
    "distributions",
    "domain_prototypes",
    "feature_noise",
    "features",
    "proxy_contrastive",
    "self_challenging",
]
