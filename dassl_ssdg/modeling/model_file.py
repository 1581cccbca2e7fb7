"""The model file: weights in safetensors, with all that is needed to use them in its metadata."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from dassl_ssdg.config import Config
from dassl_ssdg.config.loading import network_config
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.files import atomic_path
from dassl_ssdg.core.formats import MODEL_VERSION, read_version
from dassl_ssdg.data.images import DIGEST_LENGTH, Geometry
from dassl_ssdg.modeling.building import BuildContext, build_backbone, build_network
from dassl_ssdg.modeling.calibration import Calibration
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.modeling.views import Tasks

COUNTS = ("class_counts", "num_domains", "pool_size", "total_steps")
Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Model:
    """A trained network, with what it was built from and a record of its training.

    `cfg` may hold only what using the network needs; `config_text` is the whole config of its run. `seen`
    holds digests of the pictures that shaped it; a file of version 1 does not say, and has None.
    """

    network: Network
    context: BuildContext
    cfg: Config
    config_text: str
    training: dict[str, Any]
    bit_depth: int = 16
    seen: frozenset[str] | None = None
    calibration: Calibration = field(default_factory=Calibration)

    @property
    def classes(self) -> list[str]:
        return self.context.class_names

    @property
    def geometry(self) -> Geometry:
        height, width = self.cfg.INPUT.SIZE
        return Geometry(height, width, self.cfg.INPUT.TEST_FIT, self.bit_depth)


def model_bytes(model: Model, backbone_file: str = "") -> bytes:
    """With `backbone_file`, a path from the model's folder, the backbone is left to that file."""
    network = model.network
    normalisation = {"mean": network.mean.flatten().tolist(), "std": network.std.flatten().tolist()}
    metadata = {
        "format": str(MODEL_VERSION),
        "classes": json.dumps(model.classes),
        "counts": json.dumps({name: getattr(model.context, name) for name in COUNTS}),
        "tasks": json.dumps(asdict(network.tasks)),
        "preprocessing": json.dumps(asdict(model.geometry) | normalisation),
        "training": json.dumps(model.training),
        "calibration": json.dumps(asdict(model.calibration)),
        "config": model.config_text,
    }
    metadata |= {} if model.seen is None else {"seen": "".join(sorted(model.seen))}
    metadata |= {"backbone_file": backbone_file} if backbone_file else {}
    weights = network.state_dict()
    own = {
        name: each for name, each in weights.items() if not (backbone_file and name.startswith("backbone."))
    }
    return tensor_bytes(own, metadata)


def save_model(model: Model, path: Path, backbones: Path | None = None) -> None:
    """A frozen backbone is kept in the folder `backbones`, if there is one, once for all models."""
    backbone_file = ""
    if backbones and model.network.frozen:
        weights = model.network.backbone.state_dict(prefix="backbone.")
        shared = backbones / f"{checksum(weights)[:16]}.safetensors"
        backbones.mkdir(parents=True, exist_ok=True)
        with FileLock(backbones / ".lock"):
            if not is_whole(shared):
                with atomic_path(shared) as scratch:
                    scratch.write_bytes(tensor_bytes(weights, {}))
        backbone_file = Path(os.path.relpath(shared, path.parent)).as_posix()
    with atomic_path(path) as scratch:
        scratch.write_bytes(model_bytes(model, backbone_file))


def load_model(path: Path) -> Model:
    """Needs no download and runs no code from the file."""
    weights, metadata = read_model(path)
    cfg, training = network_config(metadata["config"], str(path)), json.loads(metadata["training"])
    classes, tasks = json.loads(metadata["classes"]), Tasks(**json.loads(metadata["tasks"]))
    # Version 1 kept no counts, and its networks ask for none.
    sizes = [
        [0] * len(classes),
        len(cfg.DATASET.SOURCE_DOMAINS),
        training["split"]["unlabeled"],
        training["steps"],
    ]
    counts = json.loads(metadata["counts"]) if "counts" in metadata else dict(zip(COUNTS, sizes))
    context = BuildContext(class_names=classes, image_size=tuple(cfg.INPUT.SIZE), tasks=tasks, **counts)
    arguments: dict[str, Any] = context.arguments() | {
        "encode_text": None,
        "class_descriptions": [],
    }  # the weights hold them
    network = build_network(cfg, arguments, build_backbone(cfg, arguments, initial_weights=False))
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(f"The weights in {path} do not fit its own config: {str(error)[:400]}") from error
    bit_depth = json.loads(metadata["preprocessing"]).get("bit_depth", 16)
    records = metadata["config"], training, bit_depth, _seen(metadata), stored_calibration(metadata)
    return Model(network.eval(), context, cfg, *records)


def stored_calibration(metadata: Mapping[str, str]) -> Calibration:
    return Calibration(**json.loads(metadata.get("calibration", "{}")))


def read_model(path: Path) -> tuple[Tensors, dict[str, str]]:
    weights, metadata = read_tensors(path)
    read_version(metadata.get("format"), MODEL_VERSION, path)
    if name := metadata.get("backbone_file"):
        if not (shared := path.resolve().parent / name).is_file():
            raise InputError(
                f"{path} shares its backbone with the other runs of its study, and {shared} is not there. In "
                "the study's folder, `dassl-ssdg export RUN --output NAME.safetensors` writes a whole model."
            )
        weights |= read_tensors(shared)[0]
    return weights, metadata


def read_metadata(path: Path) -> dict[str, str] | None:
    """None unless it is a safetensors file of the length that its header states."""
    try:
        with safe_open(path, "pt") as file:
            return file.metadata() or {}
    except (OSError, SafetensorError):
        return None


def is_whole(path: Path) -> bool:
    """Whether a file is there at its full length, with the backbone that it shares."""
    metadata = read_metadata(path)
    shared = metadata and metadata.get("backbone_file")
    return metadata is not None and (not shared or read_metadata(path.parent / shared) is not None)


def stored_pictures(path: Path) -> frozenset[str]:
    """The pictures that shaped a model, as far as its file says."""
    return _seen(read_metadata(path) or {}) or frozenset()


def tensor_bytes(tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> bytes:
    plain = {
        name: each.to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, each in tensors.items()
    }
    return save(plain, metadata | {"checksum": checksum(dict(sorted(plain.items())))})


def read_tensors(path: Path) -> tuple[Tensors, dict[str, str]]:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except (OSError, SafetensorError) as error:
        raise InputError(f"Cannot read the model {path}: {error}") from error
    if "checksum" in metadata and metadata["checksum"] != checksum(dict(sorted(tensors.items()))):
        raise InputError(
            f"{path} is damaged: its weights are not those that were saved. Restore or delete it."
        )
    return tensors, metadata


def checksum(tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name, tensor in tensors.items():
        digest.update(f"{name} {list(tensor.shape)}".encode())
        digest.update(tensor.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _seen(metadata: Mapping[str, str]) -> frozenset[str] | None:
    if (text := metadata.get("seen")) is None:
        return None
    return frozenset(text[start : start + DIGEST_LENGTH] for start in range(0, len(text), DIGEST_LENGTH))
