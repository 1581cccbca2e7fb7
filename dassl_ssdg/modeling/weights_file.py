"""A backbone's weights from a file that another program saved. No code from the file is ever run."""

import re
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from dassl_ssdg.core.errors import InputError

WRAPPERS = re.compile(r"(?<![^.])(module|_orig_mod)\.")  # of DataParallel and torch.compile
TASK_LAYER = re.compile(r"(?<=\.)tasks\.(\d+)\.")
USUAL_KEYS = ("state_dict", "model_state_dict", "model", "model_state", "net")
CLASSIFIERS = ("fc", "head", "classifier")
State = dict[str, Tensor]


class Inert:
    """Stands in for whatever else a checkpoint holds, such as a scheduler or the command line's options."""

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


def load_weights(
    model: nn.Module,
    path: Path,
    classifiers: Sequence[str] = (),
    adapt: Callable[[Any, nn.Module], Any] | None = None,
) -> None:
    """Fills every layer, or refuses. Only a classifier, and what lies beside the backbone, is left over."""
    state = _backbone_state(path, model.state_dict().keys())
    try:
        missing, extra = model.load_state_dict(adapt(state, model) if adapt else state, strict=False)
    except (RuntimeError, KeyError) as error:
        raise InputError(f"{path} does not fit this backbone: {str(error)[:400]}") from error
    spare = tuple(f"{name}." for name in (*classifiers, *CLASSIFIERS))
    extra = [name for name in extra if not name.startswith(spare)]
    if missing or extra:
        raise InputError(
            f"{path} does not fit this backbone: it lacks {len(missing)} tensors {missing[:3]} and has "
            f"{len(extra)} others {extra[:3]}. Name the backbone that it was saved from."
        )


def of_the_global_task(state: Mapping[str, Tensor]) -> State:
    """A network's state as a plain backbone would have it. The global task's layers are the last."""

    def task(name: str) -> int:
        return int(found[1]) if (found := TASK_LAYER.search(name)) else 0

    return {TASK_LAYER.sub("", name): state[name] for name in sorted(state, key=task)}


def _backbone_state(path: Path, names: Collection[str]) -> State:
    """The tensors under the one key and prefix that hold most of these names."""
    states = dict(_states(_read(path), ""))
    if not states:
        raise InputError(f"{path} holds no state dict. Save `model.state_dict()`, and not the model itself.")
    first = next(iter(names), "")
    fits = {
        (key, prefix): (sum(prefix + name in state for name in names), key in ("", *USUAL_KEYS))
        for key, state in states.items()
        for prefix in {"", *(each.removesuffix(first) for each in state if each.endswith(f".{first}"))}
    }
    best = max(fits.values())
    (key, prefix), *others = (place for place, fit in fits.items() if fit == best)
    if others and best[0]:
        places = " and ".join(f"'{'.'.join(filter(None, place))}'" for place in [(key, prefix), others[0]])
        raise InputError(f"{path} holds this backbone twice, as {places}. Save the one that you mean alone.")
    return {name.removeprefix(prefix): each for name, each in states[key].items() if name.startswith(prefix)}


def _states(content: Any, key: str, depth: int = 3) -> Iterator[tuple[str, State]]:
    if isinstance(content, Mapping) and depth:
        named = {name: each for name, each in content.items() if isinstance(name, str)}
        if state := {
            WRAPPERS.sub("", name): each for name, each in named.items() if isinstance(each, Tensor)
        }:
            yield key, of_the_global_task(state)
        for name, each in named.items():
            yield from _states(each, f"{key}.{name}".lstrip("."), depth - 1)


def _read(path: Path) -> Any:
    if not path.is_file():
        raise InputError(f"There is no weights file {path}.")
    try:
        with path.open("rb") as file:
            is_safetensors = file.read(9)[8:] == b"{"
        if is_safetensors:
            return load_file(path)
        with path.open("rb") as file:  # by its name, torch would take a file for another format
            names = (
                torch.serialization.get_unsafe_globals_in_checkpoint(file) if zipfile.is_zipfile(path) else []
            )
            file.seek(0)
            with torch.serialization.safe_globals([(_stand_in(name), name) for name in names]):
                return torch.load(file, "cpu", weights_only=True)
    except Exception as error:  # each format's reader raises its own kinds
        raise InputError(
            f"{path} is not a checkpoint of PyTorch or safetensors that can be loaded safely. Was its "
            f"download cut short, or is it a web page or a Git LFS pointer? ({type(error).__name__})"
        ) from error


def _stand_in(name: str) -> Callable[..., Any]:
    """torch's safe loader fills only its own kinds of dict, and takes one stand-in for one name."""
    if name.lower().endswith("dict"):
        return type("InertDict", (), {"__new__": lambda *arguments: OrderedDict()})
    return type("Inert", (Inert,), {})
