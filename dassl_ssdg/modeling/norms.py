"""Norms: which images share batch statistics, and which share BatchNorm's parameters."""

import copy
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from dassl_ssdg.core.capabilities import BACKBONE_GRADIENTS, Declaring
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.registry import NORM_REGISTRY
from dassl_ssdg.modeling.joint_batch_norm import Membership, is_plain, joint_batch_norm
from dassl_ssdg.modeling.views import Block, Tasks, runs


@dataclass(frozen=True)
class Group:
    """Consecutive images with their own batch statistics, normalised by one task's layers.

    `tracked` says whether they move that task's running statistics.
    """

    size: int
    task: int = -1  # the global task's layers are the last
    tracked: bool = True


@NORM_REGISTRY.require
class Norm(Declaring):
    """The contract: say whether each task has its own layers, and where the global task's batch is cut."""

    per_task = False

    def __init__(self) -> None:
        self.groups: Sequence[Group] = ()
        self.membership: Membership | None = None  # the same, for a compiled pass
        # Never emptied, as a recorded pass goes on reading these tensors.
        self.memberships: dict[Hashable, Membership] = {}
        self.task_count = 1

    def global_slices(self, blocks: Sequence[Block]) -> list[slice]:
        return [slice(0, sum(block.size for block in blocks))]

    def copy_layer(self, layer: nn.Module) -> nn.Module:
        """One task's layer. It is a copy, since timm's norms may include their activation."""
        return copy.deepcopy(layer)

    def install(self, backbone: nn.Module, tasks: Tasks) -> None:
        """Replaces each BatchNorm of the backbone with one that follows this norm's groups."""
        layers = [(name, each) for name, each in backbone.named_modules() if isinstance(each, _BatchNorm)]
        if self.per_task and not layers:
            raise InputError(
                "This backbone has no BatchNorm to give each task. Set MODEL.NORM.NAME shared_bn."
            )
        self.task_count = tasks.local_count + 1 if self.per_task else 1
        for name, layer in layers:
            copies = [self.copy_layer(layer) for _ in range(self.task_count)]
            backbone.set_submodule(name, GroupedLayer(copies, self))

    def prepare_compiled(self, device: torch.device) -> None:
        """Before each compiled pass, inside `grouped`."""
        key = (device, *self.groups)
        if key not in self.memberships:
            self.memberships[key] = Membership.of(self.groups, self.task_count, device)
        self.membership = self.memberships[key]

    @contextmanager
    def grouped(self, groups: Sequence[Group]) -> Iterator[None]:
        """Sets the groups of one pass. Outside this block, a batch is one group of the global task."""
        outer, self.groups = self.groups, groups
        try:
            yield
        finally:
            self.groups = outer


class GroupedLayer(nn.Module):
    """Stands in for one BatchNorm, so that many groups share one pass through the convolutions."""

    def __init__(self, layers: Sequence[nn.Module], norm: Norm) -> None:
        super().__init__()
        self.tasks = nn.ModuleList(layers)
        self.norm = norm
        self.is_plain = all(map(is_plain, layers))

    def forward(self, batch: Tensor) -> Tensor:
        if self.training and self.is_plain and torch.compiler.is_compiling() and self.norm.membership:
            return joint_batch_norm(batch, list(self.tasks), self.norm.membership)
        groups = self.norm.groups or [Group(len(batch))]
        if len(groups) == 1 or not (
            self.training or self.norm.per_task
        ):  # then no group differs from another
            return self._normalise(batch, groups[0])
        # Writing into slices of one output would save only about 2% of a CPU's step.
        pieces = batch.split([group.size for group in groups])
        return torch.cat([self._normalise(piece, group) for piece, group in zip(pieces, groups)])

    def _normalise(self, images: Tensor, group: Group) -> Tensor:
        layer = self.tasks[group.task]
        if group.tracked or not isinstance(layer, _BatchNorm):
            return layer(images)
        was_tracking, layer.track_running_stats = layer.track_running_stats, False
        try:
            return layer(images)
        finally:
            layer.track_running_stats = was_tracking


@NORM_REGISTRY.register("shared_bn")
class SharedBN(Norm):
    """One BatchNorm for all tasks; batch statistics are pooled over the domains, or taken per domain."""

    def __init__(self, per_domain: bool = False) -> None:
        super().__init__()
        self.per_domain = per_domain

    def global_slices(self, blocks: Sequence[Block]) -> list[slice]:
        if self.per_domain:
            return [rows for _, rows in runs(blocks, lambda block: block)]
        return super().global_slices(blocks)


@NORM_REGISTRY.register("independent_bn")
class IndependentBN(Norm):
    """A BatchNorm for each local task and one for the global task (MultiMatch, Eq. 5)."""

    per_task = True
    needs = (BACKBONE_GRADIENTS,)  # or the tasks' layers would stay equal
