"""The file from which a run resumes."""

import io
import pickle
import re
import zipfile
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.files import atomic_path
from dassl_ssdg.core.formats import CHECKPOINT_VERSION, read_version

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
    progress, trainer = state["journal"], state["trainer"]
    if "pseudo_labeler.teacher.mean" in trainer:
        trainer = {_renamed(name): tensor for name, tensor in trainer.items()}
    best, average = (
        {f"network.{name}": each for name, each in state[key].items()} for key in ("best", "average")
    )
    selection = {name: progress.pop(name) for name in ("best_score", "best_epoch")}
    selection["best"] = best and trainer | best
    selection["average"] = average and average | {"updates": torch.tensor(float(progress["step"]))}
    confusions = state["tally"]["counts"]
    known = confusions[:, :-1]
    counts = F.pad(torch.stack([known.sum(2), known.sum(1), known.diagonal(0, 1, 2)], 1), (0, 1))
    counts[..., -1] = confusions.sum((1, 2))[:, None] - counts.sum(2)
    return state | {
        "selection": selection,
        "tally": {"counts": counts},
        "trainer": trainer,
        "train_state": progress,
    }


def _renamed(name: str) -> str:
    """The mean teacher's tensors moved into a MovingAverage."""
    name = re.sub(r"^pseudo_labeler\.teacher\.", "pseudo_labeler.teacher.network.", name)
    return re.sub(r"^pseudo_labeler\.updates$", "pseudo_labeler.teacher.updates", name)
