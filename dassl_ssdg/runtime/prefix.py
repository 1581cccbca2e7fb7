"""A backbone cut in two after one of its stages, by hooks, so that it needs no code of its own for that."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from torch import Tensor


class _Reached(Exception):
    pass


@dataclass(frozen=True)
class Prefix:
    """All up to the end of the submodule `stage`, for images of `image_size`."""

    stage: str
    image_size: tuple[int, int]

    def output(self, backbone: Any, images: Tensor) -> Tensor:
        found = []

        def stop(module: object, inputs: object, output: Tensor) -> None:
            found.append(output)
            raise _Reached

        with backbone.get_submodule(self.stage).register_forward_hook(stop), suppress(_Reached):
            backbone.feature_map(images)
        return found[0]

    def feature_map(self, backbone: Any, outputs: Tensor) -> Tensor:
        """One blank image goes as far as the cut, and there the known outputs take its place."""
        # A later layer may work in place.
        with backbone.get_submodule(self.stage).register_forward_hook(lambda *_: outputs.clone()):
            return backbone.feature_map(outputs.new_zeros(1, 3, *self.image_size))
