"""Running a module on other tensors than its parameters."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

Output = TypeVar("Output")


class _Caller(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, function: Callable[[], Any]) -> Any:
        return function()


def with_parameters(
    module: nn.Module, parameters: Mapping[str, Tensor], function: Callable[[], Output]
) -> Output:
    """Calls the function while the module has these tensors in place of its parameters."""
    renamed = {f"module.{name}": tensor for name, tensor in parameters.items()}
    output: Output = torch.func.functional_call(_Caller(module), renamed, (function,))
    return output
