"""A small sample of features, kept with a run so that a report needs neither model nor data."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from dassl_ssdg.core.files import atomic_path
from dassl_ssdg.data.sampler import ImageSet
from dassl_ssdg.evaluation.evaluator import Inputs
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.modeling.views import blocks_of

IMAGES_PER_SET = 300
BATCH_SIZE = 64
COMPONENTS = 50


@torch.no_grad()
def write_feature_sample(path: Path, network: Network, sets: Sequence[ImageSet], inputs: Inputs) -> None:
    """Evenly spaced images of each set: the global task's features, the labels and the domains."""
    network.eval()
    features, records = [], []
    for images in filter(len, sets):
        positions = torch.linspace(0, len(images) - 1, min(len(images), IMAGES_PER_SET)).round().long()
        records += [images.records[position] for position in positions.tolist()]
        for batch in positions.split(BATCH_SIZE):
            view = inputs(images.images, batch, blocks_of(images.domains[batch]))
            features.append(network.embed(view, "test").cpu())
    if records:
        labels, domains = [record.label for record in records], [record.domain for record in records]
        with atomic_path(path) as scratch, scratch.open("wb") as file:
            np.savez(
                file, features=_principal_components(torch.cat(features)), labels=labels, domains=domains
            )


def _principal_components(features: torch.Tensor) -> np.ndarray:
    """All that t-SNE reads, in a small fraction of the bytes."""
    left, scales, _ = torch.linalg.svd(features - features.mean(0), full_matrices=False)
    return np.asarray((left * scales)[:, :COMPONENTS].numpy())
