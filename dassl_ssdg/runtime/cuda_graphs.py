"""CUDA graphs. Launching a pass's kernels one by one takes the CPU longer than a GPU takes to run them."""

import warnings
import weakref
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from dassl_ssdg.core.user_code import is_library_code
from dassl_ssdg.runtime import compiling

REHEARSALS = 2  # ordinary passes of a kind before it is recorded
MAX_RECORDINGS = 6  # each keeps its activations' memory


class CudaGraphCache:
    """Stands in for `backbone.feature_map`, and replays the kinds of pass that keep coming back."""

    def __init__(self, backbone: Any) -> None:
        self.backbone, self.layers = backbone, list(backbone.modules())
        # A recording repeats kernels and skips Python, so it would freeze what a plug-in decides on the host.
        self.is_possible = all(is_library_code(type(layer)) for layer in self.layers)
        self.seen: Counter[Hashable] = Counter()
        self.recordings: dict[Hashable, Recording] = {}

    def feature_map(self, images: Tensor, groups: Sequence[Hashable]) -> Tensor:
        hooked = any(layer._forward_hooks or layer._forward_pre_hooks for layer in self.layers)
        if hooked or images.requires_grad or not self.is_possible:
            return self.backbone.feature_map(images)
        modes = (torch.is_grad_enabled(), torch.is_autocast_enabled("cuda"), self.backbone.training)
        kind = (images.shape, *groups, *modes, compiling.is_compiled())
        self.seen[kind] += 1
        if self.seen[kind] == REHEARSALS:
            return self._rehearse(images)
        if self.seen[kind] == REHEARSALS + 1 and len(self.recordings) < MAX_RECORDINGS:
            self.recordings[kind] = Recording(self.backbone, images)
        recording = self.recordings.get(kind)
        if recording is None or recording.awaits_backward():
            return compiling.feature_map(self.backbone, images)
        maps: Tensor = _Replay.apply(recording, images, *recording.learners.values())
        return maps

    def _rehearse(self, images: Tensor) -> Tensor:
        """An ordinary pass. If it ever waits for the GPU, this backbone cannot be recorded."""
        mode = torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                maps = compiling.feature_map(self.backbone, images)
            finally:
                torch.cuda.set_sync_debug_mode(mode)
        self.is_possible = not any("called a synchronizing" in str(each.message) for each in caught)
        return maps


class Recording:
    """One kind of pass and its backward pass. Recording runs no kernel, so it moves no statistic."""

    def __init__(self, backbone: Any, images: Tensor) -> None:
        self.images, self.forward, self.backward = (
            images.clone(),
            torch.cuda.CUDAGraph(),
            torch.cuda.CUDAGraph(),
        )
        self.learners = {
            f"backbone.{name}": parameter
            for name, parameter in backbone.named_parameters()
            if parameter.requires_grad and torch.is_grad_enabled()
        }
        self.user: weakref.ref[Any] | None = None
        # Autograd would tie the parameters themselves to the recording's stream.
        aliases: dict[str, Tensor] = {
            name: nn.Parameter(each.detach()) for name, each in self.learners.items()
        }
        with torch.cuda.graph(self.forward):
            maps = torch.func.functional_call(_FeatureMap(backbone), aliases, (self.images,))
        self.maps = maps.detach()
        if aliases:
            self.maps_gradient = torch.empty_like(maps)
            with torch.autocast("cuda", enabled=False), torch.cuda.graph(self.backward, self.forward.pool()):
                # The activations are retained, so that a loss may take more than one backward pass.
                self.gradients = torch.autograd.grad(
                    maps, list(aliases.values()), self.maps_gradient, retain_graph=True, allow_unused=True
                )

    def awaits_backward(self) -> bool:
        """Whether a replay now would overwrite activations that an earlier one may still need."""
        return bool(self.learners and self.user and self.user())


class _FeatureMap(nn.Module):
    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, images: Tensor) -> Tensor:
        return compiling.feature_map(self.backbone, images)


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, recording: Recording, images: Tensor, *learners: Tensor) -> Tensor:
        ctx.recording, recording.user = recording, weakref.ref(ctx)
        recording.images.copy_(images)
        recording.forward.replay()
        return recording.maps.clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        ctx.recording.maps_gradient.copy_(gradient)
        ctx.recording.backward.replay()
        return None, None, *ctx.recording.gradients
