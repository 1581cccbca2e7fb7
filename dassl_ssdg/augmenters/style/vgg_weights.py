"""Finding, fetching and checking the published AdaIN weights (github.com/naoto0804/pytorch-AdaIN)."""

import http.client
import tempfile
import urllib.request
from pathlib import Path

import torch
from torch import Tensor

from dassl_ssdg.core.errors import InputError

RELEASE_URL = "https://github.com/naoto0804/pytorch-AdaIN/releases/download/v0.0.0"
TIME_OUT_SECONDS = 30
ENCODER_FILE = "vgg_normalised.pth"
DECODER_FILE = "decoder.pth"

# The convolutions of each file: index in the published nn.Sequential -> (outputs, inputs, kernel side).
LAYOUTS = {
    ENCODER_FILE: {
        0: (3, 3, 1),
        2: (64, 3, 3),
        5: (64, 64, 3),
        9: (128, 64, 3),
        12: (128, 128, 3),
        16: (256, 128, 3),
        **dict.fromkeys((19, 22, 25), (256, 256, 3)),
        29: (512, 256, 3),
        **dict.fromkeys((32, 35, 38, 42, 45, 48, 51), (512, 512, 3)),
    },
    DECODER_FILE: {
        1: (256, 512, 3),
        **dict.fromkeys((5, 8, 11), (256, 256, 3)),
        14: (128, 256, 3),
        18: (128, 128, 3),
        21: (64, 128, 3),
        25: (64, 64, 3),
        28: (3, 64, 3),
    },
}


def read_convolutions(path: Path) -> dict[int, tuple[Tensor, Tensor]]:
    """The weight and bias of each convolution of a published file, which is fetched if it is missing."""
    if not path.exists():
        _fetch(path)
    advice = f"Replace it with {RELEASE_URL}/{path.name}."
    try:
        tensors = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(
            f"{path} is not a readable weights file ({type(error).__name__}). {advice}"
        ) from error
    if fault := _find_fault(tensors, LAYOUTS[path.name]):
        raise InputError(f"{path} is not AdaIN's published {path.name}: {fault}. {advice}")
    return {
        index: (tensors[f"{index}.weight"].float(), tensors[f"{index}.bias"].float())
        for index in LAYOUTS[path.name]
    }


def _find_fault(tensors: object, layout: dict[int, tuple[int, int, int]]) -> str | None:
    if not isinstance(tensors, dict):
        return f"it holds a {type(tensors).__name__}, not named tensors"
    shapes: dict[str, tuple[int, ...]] = {}
    for index, (outputs, inputs, side) in layout.items():
        shapes[f"{index}.weight"] = (outputs, inputs, side, side)
        shapes[f"{index}.bias"] = (outputs,)
    for name, shape in shapes.items():
        if not isinstance(tensors.get(name), Tensor):
            return f"tensor '{name}' is missing"
        if tensors[name].shape != shape:
            return f"tensor '{name}' has shape {tuple(tensors[name].shape)}, not {shape}"
    return next((f"tensor '{name}' is unexpected" for name in tensors if name not in shapes), None)


def _fetch(path: Path) -> None:
    url = f"{RELEASE_URL}/{path.name}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Moved into place only when whole, so neither a broken download nor a parallel run sees half a file.
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            partial = Path(scratch) / path.name
            with urllib.request.urlopen(url, timeout=TIME_OUT_SECONDS) as response:
                partial.write_bytes(response.read())  # read() raises if the body is cut short
            partial.replace(path)
    except (OSError, http.client.HTTPException) as error:
        raise InputError(
            f"The adain_vgg style engine could not fetch {url} ({error}). Download {ENCODER_FILE} and "
            f"{DECODER_FILE} from {RELEASE_URL}/ into {path.parent}, or set the engine's WEIGHTS_DIR to a "
            "folder that holds them. The adain engine needs no download."
        ) from error
