"""Joining the tasks' predictions at test time (MultiMatch, Eq. 7 and 8, and its Table III)."""

import torch
from torch import Tensor

from dassl_ssdg.modeling.outputs import Prediction


def most_confident(probabilities: Tensor) -> Tensor:
    """From `[K, B, C]`, each image's distribution with the largest entry."""
    winners = probabilities.amax(2).argmax(0)
    return probabilities.gather(0, winners[None, :, None].expand(1, -1, probabilities.shape[2]))[0]


def fuse(prediction: Prediction) -> dict[str, Tensor]:
    """Class probabilities `[B, C]` under every fusion; only `global` if there are no local tasks."""
    overall = prediction.logits.softmax(1)
    if prediction.each is None:
        return {"global": overall}
    local = prediction.each.softmax(2)
    pair = torch.stack([most_confident(local), overall])
    everyone = torch.cat([local, overall[None]])
    return {"global": overall, "avg": pair.mean(0), "avg_all": everyone.mean(0), "max": most_confident(pair)}
