"""What every component of a training run has in common."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor, nn

from dassl_ssdg.core.capabilities import Declaring
from dassl_ssdg.core.errors import contract_error
from dassl_ssdg.core.seeding import derive_seed

State = TypeVar("State", bound=nn.Module)


class LabeledSet(Protocol):
    """The labelled training images, as `before_epoch` sees them."""

    labels: Tensor  # [N]
    domains: Tensor  # [N]

    @property
    def features(self) -> Tensor:
        """`[N, D]`, of the un-augmented images; computed once an epoch, however many parts ask."""


class Part(nn.Module, Declaring):
    """A component. Keep state in buffers: they are saved and resumed with no further code.

    Attributes:
        random: this part's own stream, on the CPU and seeded anew at each step.
        progress: the fraction of the run that is done.
        learning_rate: for this part's parameters, if they should not train at the run's rate.
        needs_backbone: whether it reads pixels or feature maps, so that cached features would not do.
    """

    learning_rate: float | None = None
    needs_backbone = False

    def __init__(self) -> None:
        super().__init__()
        self.random = torch.Generator()
        self.progress = 0.0
        self.statistics: dict[str, Tensor] = {}

    def log(self, name: str, value: Tensor) -> None:
        """Reports a scalar of this step to the logs."""
        self.statistics[name] = value.detach()

    def uniform(self, *shape: int, low: float = 0.0, high: float = 1.0) -> Tensor:
        """Draws on the CPU, so that choosing images by the draw never waits for a GPU."""
        return low + (high - low) * torch.rand(shape, generator=self.random)

    def before_epoch(self, labeled: LabeledSet) -> None:
        """Called without gradients before each epoch's first step."""

    def after_step(self) -> None:
        """Called without gradients after each update of the weights."""


class SharedState(nn.ModuleDict):
    """State that several parts use, such as prototypes. A constructor asks for it as `shared`."""

    def obtain(self, name: str, create: Callable[[], State]) -> State:
        if name not in self:
            self[name] = create()
        state: Any = self[name]
        return state


def named_parts(module: nn.Module) -> Iterator[tuple[str, Part]]:
    """Every part in a module, each once."""
    return ((name, child) for name, child in module.named_modules() if isinstance(child, Part))


def begin_step(parts: Mapping[str, Part], seed: int, step: int | str, progress: float) -> None:
    """Gives every part its random stream for this step, which depends on its own name and no other part."""
    for name, part in parts.items():
        part.random.manual_seed(derive_seed(seed, step, name))
        vars(part)["progress"] = progress  # a module's own `__setattr__` is slow
        part.statistics.clear()


def fitted_decay(decay: float | None, total_steps: int) -> float:
    """By default 0.999, or less in a run of under 2,000 steps, where that would never leave its start."""
    return min(0.999, max(0.0, 1 - 2 / total_steps)) if decay is None else decay


def check_shape(part: object, output: Any, shape: Sequence[int]) -> Tensor:
    """`output`, if it is what the part's contract promises. Broadcasting would hide a wrong shape."""
    if not isinstance(output, Tensor) or output.shape != tuple(shape) or not output.is_floating_point():
        found = (
            f"{output.dtype} {list(output.shape)}" if isinstance(output, Tensor) else type(output).__name__
        )
        raise contract_error(part, f"it must return a float tensor of shape {list(shape)}, not {found}")
    return output


def to_device_of(values: Tensor, other: Tensor) -> Tensor:
    """Sends host values to the device of `other` without waiting for that device."""
    return values.to(other.device, non_blocking=True)
