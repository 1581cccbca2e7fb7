"""How common each class is, as far as the labelled training images say. Parts ask for these by name."""

import torch
import torch.nn.functional as F
from torch import Tensor

from dassl_ssdg.engine.run_data import RunData

PRIOR_IMAGES = 10  # of the pooled shares, in each domain's, since a small one may lack a class by chance


def class_shares(data: RunData) -> dict[str, Tensor]:
    """`class_shares`, `[C]`, are of the labelled batches; `domain_class_shares`, `[K, C]`, of each source."""
    records, count, sampler = data.split.labeled, len(data.dataset.classes), data.samplers[0]
    labels = torch.tensor([record.label for record in records], dtype=torch.long)
    chances = sampler.chances() if sampler else None
    in_batches = labels.bincount(chances, count).float() if records else torch.ones(count)
    counts = torch.zeros(len(data.sources), count)
    # Images that `suggest` chose are no fair sample of their domain.
    is_drawn = torch.tensor([float(record.path not in data.source.extra_labels) for record in records])
    counts.index_put_((data.domains_of(records), labels), is_drawn, accumulate=True)
    pooled = F.normalize(counts.sum(0) + 1 / count, 1, 0)
    return {
        "class_shares": F.normalize(in_batches, 1, 0),
        "domain_class_shares": F.normalize(counts + PRIOR_IMAGES * pooled, 1),
    }
