"""The optimiser and its schedule. One length drives every rate."""

import math
from typing import Any

import torch
from torch import nn

from dassl_ssdg.config import Config
from dassl_ssdg.core.errors import InputError, suggest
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
    members: dict[tuple[float, float], list[nn.Parameter]] = {}
    for parameter, rate in rates.items():
        if parameter.requires_grad:
            decay = optim.WEIGHT_DECAY if optim.DECAY_NORMS_AND_BIASES or parameter.ndim > 1 else 0.0
            members.setdefault((rate, decay), []).append(parameter)
    groups = [
        {"params": each, "lr": rate, "base_lr": rate, "weight_decay": decay}
        for (rate, decay), each in members.items()
    ]
    if optim.NAME in ("adam", "adamw"):
        kind = torch.optim.Adam if optim.NAME == "adam" else torch.optim.AdamW
        return kind(groups, betas=(optim.MOMENTUM, 0.999), fused=True)
    if optim.NAME != "sgd":
        return _from_timm(optim.NAME, groups, optim.MOMENTUM)
    optimizer = torch.optim.SGD(groups, momentum=optim.MOMENTUM, nesterov=optim.SGD_NESTEROV, fused=True)
    # The fused kernel cannot start the momentum of some parameters later than that of others.
    for parameter in (each for group in members.values() for each in group if optim.MOMENTUM):
        optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
    return optimizer


def _from_timm(name: str, groups: list[dict[str, Any]], momentum: float) -> torch.optim.Optimizer:
    from timm import optim

    if name not in optim.list_optimizers():
        raise InputError(f"Unknown OPTIM.NAME '{name}'. {suggest(name, map(str, optim.list_optimizers()))}")
    info = optim.get_optimizer_info(name)
    if info.second_order:
        raise InputError(f"The optimiser {name} needs second derivatives, which a step does not keep.")
    try:
        optimizer: Any = optim.create_optimizer_v2(groups, name, lr=groups[0]["lr"], momentum=momentum)
    except (ImportError, RuntimeError, AssertionError) as error:  # some need another package, or a GPU
        raise InputError(f"timm cannot make the optimiser {name}: {error}") from error
    for group in optimizer.param_groups if info.has_betas else ():
        group["betas"] = (momentum, *group["betas"][1:])
    return optimizer


def rate_factor(cfg: Config, step: int, steps_per_epoch: int, total_steps: int) -> float:
    """A run measured in epochs changes its rate once an epoch, as the benchmark does."""
    clock = step if cfg.TRAIN.MAX_STEPS else step - step % steps_per_epoch
    decay = {
        "cosine": (1 + math.cos(math.pi * clock / total_steps)) / 2,
        "step": cfg.OPTIM.GAMMA ** sum(clock / total_steps >= each for each in cfg.OPTIM.MILESTONES),
        "constant": 1.0,
    }[cfg.OPTIM.LR_SCHEDULER]
    warm_steps = cfg.OPTIM.WARMUP * total_steps
    return decay * (min(1.0, (step + 1) / warm_steps) if warm_steps else 1.0)
