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
    if prediction.per_task is None:
        return {"global": overall}
    local = prediction.per_task.softmax(2)
    pair = torch.stack([most_confident(local), overall])
    everyone = torch.cat([local, overall[None]])
    logits = (prediction.per_task.mean(0) + prediction.logits) / 2
    return {
        "global": overall,
        "avg": pair.mean(0),
        "avg_all": everyone.mean(0),
        "max": most_confident(pair),
        "avg_logits": logits.softmax(1),
    }


def task_shares(prediction: Prediction, fusion: str) -> Tensor:
    """`[K + 1, B]`: how much each local task, and then the global one, has to say in a fusion."""
    assert prediction.per_task is not None
    confidence = torch.cat([prediction.per_task, prediction.logits[None]]).softmax(2).amax(2)
    count = len(confidence)
    tasks = torch.arange(count, device=confidence.device)[:, None].expand_as(confidence)
    is_global = (tasks == count - 1).float()
    shares = {
        "global": is_global,
        "avg": ((tasks == confidence[:-1].argmax(0)) + is_global) / 2,
        "avg_all": torch.ones_like(confidence) / count,
        "max": (tasks == confidence.argmax(0)).float(),
        "avg_logits": ((1 - is_global) / (count - 1) + is_global) / 2,
    }[fusion]
    if prediction.attention is None:
        return shares
    return torch.cat([shares[:-1] + shares[-1] * prediction.attention, torch.zeros_like(shares[-1:])])
