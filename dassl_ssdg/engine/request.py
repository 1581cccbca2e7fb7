"""What the first of several processes sends to the others, so that they need none of its run's files."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from dassl_ssdg.config import dump_config
from dassl_ssdg.engine.identity import Identity
from dassl_ssdg.engine.loop import Loop


@dataclass(frozen=True)
class Request:
    config: str
    plugins: Sequence[str]
    identity: Identity
    saved_state: bytes

    @classmethod
    def of(cls, loop: Loop, identity: Identity) -> "Request":
        torch.save(loop.state(), content := io.BytesIO())
        return cls(dump_config(loop.cfg), loop.cfg.PLUGINS, identity, content.getvalue())

    def state(self, device: torch.device) -> Any:
        return torch.load(io.BytesIO(self.saved_state), device, weights_only=True)
