"""The optimiser and its schedule. One length drives every rate."""

import math

import torch
from torch import nn

from dassl_ssdg.config import Config
from dassl_ssdg.core.part import named_parts
from dassl_ssdg.modeling.backbones import Backbone
from dassl_ssdg.trainers.base import Trainer


def build_optimizer(cfg: Config, trainer: Trainer) -> torch.optim.Optimizer:
    optim = cfg.OPTIM
    rates = dict.fromkeys(trainer.parameters(), optim.HEAD_LR or optim.LR)
    for module in trainer.modules():
        if isinstance(module, Backbone):
            rates |= dict.fromkeys(module.parameters(), optim.LR)
    for _, part in named_parts(trainer):
        if part.learning_rate is not None:
            rates |= dict.fromkeys(part.parameters(), part.learning_rate)
    by_rate: dict[float, list[nn.Parameter]] = {}
    for parameter, rate in rates.items():
        if parameter.requires_grad:
            by_rate.setdefault(rate, []).append(parameter)
    groups = [{"params": parameters, "lr": rate, "base_lr": rate} for rate, parameters in by_rate.items()]
    if optim.NAME != "sgd":
        kind = torch.optim.Adam if optim.NAME == "adam" else torch.optim.AdamW
        return kind(groups, betas=(optim.MOMENTUM, 0.999), weight_decay=optim.WEIGHT_DECAY, fused=True)
    optimizer = torch.optim.SGD(
        groups,
        momentum=optim.MOMENTUM,
        weight_decay=optim.WEIGHT_DECAY,
        nesterov=optim.SGD_NESTEROV,
        fused=True,
    )
    # The fused kernel cannot start the momentum of some parameters later than that of others.
    for parameter in (each for group in by_rate.values() for each in group if optim.MOMENTUM):
        optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
    return optimizer


def rate_factor(cfg: Config, step: int, steps_per_epoch: int, total_steps: int) -> float:
    """A run measured in epochs changes its rate once an epoch, as the benchmark does."""
    clock = step if cfg.TRAIN.MAX_STEPS else step - step % steps_per_epoch
    decay = (1 + math.cos(math.pi * clock / total_steps)) / 2 if cfg.OPTIM.LR_SCHEDULER == "cosine" else 1.0
    warm_steps = cfg.OPTIM.WARMUP * total_steps
    return decay * (min(1.0, (step + 1) / warm_steps) if warm_steps else 1.0)
