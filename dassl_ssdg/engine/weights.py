"""Copies of what a run trains."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from dassl_ssdg.core.errors import InputError, some_of
from dassl_ssdg.modeling.network import Network

Weights = dict[str, Tensor]


def mean_of(*copies: Weights) -> Weights:
    return {
        name: torch.stack([each[name] for each in copies]).mean(0) if tensor.is_floating_point() else tensor
        for name, tensor in copies[0].items()
    }


def trainable_state(module: nn.Module) -> Weights:
    """Its state, less that of the modules that stay fixed."""
    fixed = _fixed_prefixes(module)
    return {name: tensor for name, tensor in module.state_dict().items() if not name.startswith(fixed)}


def load_trainable(module: nn.Module, weights: Weights) -> None:
    """The reverse of `trainable_state`."""
    missing, unexpected = module.load_state_dict(weights, strict=False)
    fixed = _fixed_prefixes(module)
    if unlike := [*unexpected, *(name for name in missing if not name.startswith(fixed))]:
        raise InputError(f"The saved state does not fit this trainer: they differ in {some_of(unlike)}.")


def _fixed_prefixes(module: nn.Module) -> tuple[str, ...]:
    networks = module.named_modules(remove_duplicate=False)
    names = [
        f"{name}.{fixed}." for name, each in networks if isinstance(each, Network) for fixed in each.fixed
    ]
    return tuple(name.lstrip(".") for name in names)


def snapshot(network: nn.Module) -> Weights:
    return {name: tensor.clone() for name, tensor in trainable_state(network).items()}


@contextmanager
def swap_weights(network: nn.Module, weights: Weights) -> Iterator[None]:
    """The network with other weights inside the block; with its own if `weights` is empty."""
    own = snapshot(network) if weights else {}
    network.load_state_dict(weights, strict=False)
    try:
        yield
    finally:
        network.load_state_dict(own, strict=False)
