"""The file from which a run resumes."""

import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F

from dassl_ssdg.errors import InputError
from dassl_ssdg.files import atomic_path
from dassl_ssdg.formats import CHECKPOINT_VERSION, read_version

State = dict[str, Any]


def save_checkpoint(state: State, path: Path) -> None:
    content = io.BytesIO()  # torch's own writer would not say that a disk is full
    torch.save({"format": CHECKPOINT_VERSION} | state, content)
    with atomic_path(path) as scratch:
        scratch.write_bytes(content.getbuffer())


def load_checkpoint(path: Path, device: torch.device) -> State:
    try:
        with zipfile.ZipFile(path) as archive:  # torch writes checksums, but never reads them
            if archive.testzip():
                raise zipfile.BadZipFile
        state: State = torch.load(path, device, weights_only=True)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged. Delete it to train from the start.") from error
    return (
        _from_version_1(state) if read_version(state.get("format"), CHECKPOINT_VERSION, path) == 1 else state
    )


def _from_version_1(state: State) -> State:
    """It kept the best network without the other parts, and whole confusion matrices of the pseudo-labels."""
    best = {f"network.{name}": tensor for name, tensor in state["best"].items()}
    selection = {name: state["journal"].pop(name) for name in ("best_score", "best_epoch")}
    selection |= {"average": state["average"], "best": state["trainer"] | best if best else {}}
    confusions = state["tally"]["counts"]
    known = confusions[:, :-1]
    counts = F.pad(torch.stack([known.sum(2), known.sum(1), known.diagonal(0, 1, 2)], 1), (0, 1))
    counts[..., -1] = confusions.sum((1, 2))[:, None] - counts.sum(2)
    return state | {"selection": selection, "tally": {"counts": counts}, "frozen": None}
