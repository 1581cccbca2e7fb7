"""The model file: weights in safetensors, with all that is needed to use them in its metadata."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from dassl_ssdg.config import Config, dump_config, restore_config
from dassl_ssdg.data.images import Geometry
from dassl_ssdg.errors import InputError
from dassl_ssdg.files import atomic_path
from dassl_ssdg.modeling.building import build_network
from dassl_ssdg.modeling.network import Network
from dassl_ssdg.modeling.tasks import Tasks

FORMAT = "1"


@dataclass(frozen=True)
class Model:
    """A trained network with its class names, its config and a record of its training."""

    network: Network
    classes: list[str]
    cfg: Config
    training: dict[str, Any]


def evaluation_geometry(cfg: Config) -> Geometry:
    height, width = cfg.INPUT.SIZE
    return Geometry(height, width, cfg.INPUT.TEST_FIT)


def save_model(model: Model, path: Path) -> None:
    network = model.network
    normalisation = {"mean": network.mean.flatten().tolist(), "std": network.std.flatten().tolist()}
    metadata = {
        "format": FORMAT,
        "classes": json.dumps(model.classes),
        "tasks": json.dumps(asdict(network.tasks)),
        "preprocessing": json.dumps(asdict(evaluation_geometry(model.cfg)) | normalisation),
        "training": json.dumps(model.training),
        "config": dump_config(model.cfg),
    }
    weights = {
        name: tensor.to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in network.state_dict().items()
    }
    with atomic_path(path) as scratch:
        save_file(weights, scratch, metadata)


def load_model(path: Path) -> Model:
    """Needs no download and runs no code from the file."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except (OSError, SafetensorError) as error:
        raise InputError(f"Cannot read the model {path}: {error}") from error
    if metadata.get("format") != FORMAT:
        raise InputError(f"{path} is not a model file of this version of dassl_ssdg.")
    cfg, classes = restore_config(metadata["config"], str(path)), json.loads(metadata["classes"])
    facts = {"num_classes": len(classes), "tasks": Tasks(**json.loads(metadata["tasks"]))}
    network = build_network(cfg, facts, initial_weights=False)
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(f"The weights in {path} do not fit its own config: {str(error)[:400]}") from error
    return Model(network.eval(), classes, cfg, json.loads(metadata["training"]))
