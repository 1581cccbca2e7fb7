"""What the benchmark runs in processes of their own: the Python interface, ONNX Runtime and set-up."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import dassl_ssdg


def train(trainer: str, dataset: str, settings: dict[str, Any]) -> None:
    dassl_ssdg.train(dassl_ssdg.make_config(trainer, dataset, settings))


def study(
    folder: str, trainers: list[str], seeds: list[int], files: list[str], settings: dict[str, Any]
) -> None:
    lists: dict[str, Any] = {
        "trainers": trainers,
        "seeds": seeds,
        "targets": [settings.pop("DATASET.TARGET_DOMAINS")],
    }
    dassl_ssdg.run_study(folder, "", "pacs", settings, config_file=files, **lists)


def predict(run: str, images: str) -> None:
    dassl_ssdg.load_run(run).predict(images)


def evaluate(run: str, images: str, folder: str) -> None:
    dassl_ssdg.evaluate(run, images, folder)


def suggest(run: str) -> None:
    dassl_ssdg.suggest(run, 200)


def run_onnx(model: str, images: str) -> None:
    """Prints the seconds for 100 images, decoding included."""
    import numpy as np
    import onnxruntime

    from dassl_ssdg.data.images import Geometry, load_image
    from dassl_ssdg.data.listing import list_images

    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    fit = json.loads(session.get_modelmeta().custom_metadata_map["preprocessing"])
    geometry, files = Geometry(fit["height"], fit["width"], fit["fit"]), list_images(Path(images))
    started = time.perf_counter()
    for start in range(0, len(files), 8):
        pixels = np.stack([load_image(file, geometry) for file in files[start : start + 8]])
        session.run(None, {"images": pixels.transpose(0, 3, 1, 2).astype(np.float32) / 255})
    print(100 * (time.perf_counter() - started) / len(files))


def list_trainers() -> None:
    from dassl_ssdg.extend import TRAINER_REGISTRY

    print(*(entry.name for entry in TRAINER_REGISTRY if entry.name != "ZeroShot"))


def write_random_vgg(folder: str) -> None:
    """Weights do not change the time, so the published ones need not be fetched."""
    import torch

    from dassl_ssdg.augmenters.style.vgg_weights import LAYOUTS

    for name, layout in LAYOUTS.items():
        state = {}
        for index, (outputs, inputs, side) in layout.items():
            state[f"{index}.weight"] = torch.randn(outputs, inputs, side, side) * (2 / inputs) ** 0.5 / side
            state[f"{index}.bias"] = torch.zeros(outputs)
        torch.save(state, Path(folder) / name)


if __name__ == "__main__":
    globals()[sys.argv[1]](*json.loads(sys.argv[2]))
