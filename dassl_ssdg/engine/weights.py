"""Copies of the network's weights: a moving average, and the best so far."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from dassl_ssdg.modeling.network import Network

Weights = dict[str, Tensor]


def mean_of(*copies: Weights) -> Weights:
    return {
        name: torch.stack([each[name] for each in copies]).mean(0) if tensor.is_floating_point() else tensor
        for name, tensor in copies[0].items()
    }


def learned(module: nn.Module) -> Weights:
    """Its state, less that of frozen backbones."""
    frozen = _frozen_prefixes(module)
    return {name: tensor for name, tensor in module.state_dict().items() if not name.startswith(frozen)}


def load(module: nn.Module, weights: Weights) -> None:
    """The reverse of `learned`."""
    frozen = _frozen_prefixes(module)
    kept = {name: tensor for name, tensor in module.state_dict().items() if name.startswith(frozen)}
    module.load_state_dict(kept | weights)


def _frozen_prefixes(module: nn.Module) -> tuple[str, ...]:
    networks = module.named_modules(remove_duplicate=False)
    names = [name for name, each in networks if isinstance(each, Network) and each.frozen]
    return tuple(f"{name}.backbone.".lstrip(".") for name in names)


def snapshot(network: nn.Module) -> Weights:
    return {name: tensor.clone() for name, tensor in learned(network).items()}


@torch.no_grad()
def blend_into(average: Weights, network: nn.Module, decay: float, step: int) -> None:
    """An exponential average that starts as a plain mean, so that a short run forgets its initial weights."""
    share = max(1 - decay, 1 / (step + 1))
    current = network.state_dict()
    for name, tensor in average.items():
        if tensor.is_floating_point():
            tensor.lerp_(current[name], share)
        else:
            tensor.copy_(current[name])


@contextmanager
def wearing(network: nn.Module, weights: Weights) -> Iterator[None]:
    """The network with other weights inside the block; with its own if `weights` is empty."""
    own = snapshot(network) if weights else {}
    network.load_state_dict(weights, strict=False)
    try:
        yield
    finally:
        network.load_state_dict(own, strict=False)
