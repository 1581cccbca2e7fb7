"""A tiny dataset in the layout of PACS, and a protocol that trains on it in a moment."""

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from dassl_ssdg import api
from dassl_ssdg.config.loading import recipe_config
from dassl_ssdg.core.registry import TRAINER_REGISTRY
from dassl_ssdg.data.readers.pacs import CLASSES, DOMAINS
from dassl_ssdg.engine.run import prepare
from dassl_ssdg.engine.run_data import RunData

PROTOCOL = """
DATASET: {{NAME: PACS, ROOT: '{root}', LABELS_PER_CLASS: 1, TARGET_DOMAINS: [sketch]}}
INPUT: {{SIZE: 16}}
MODEL: {{BACKBONE: {{NAME: small_cnn, WIDTH: 4}}}}
DATALOADER: {{TRAIN_X: {{BATCH_SIZE: 9}}, TRAIN_U: {{BATCH_SIZE: 12}}}}
OPTIM: {{LR: 0.02}}
TRAIN: {{MAX_STEPS: 3, PRECISION: fp32}}
TRAINER: {{VIEWS: {{strong: {{cutout: {{SIZE: 4}}}}}}}}
TEST: {{PAGE: off, BOOTSTRAP: 0}}
USE_CUDA: off
"""
STEPS_PER_EPOCH = 5
TRAINERS = [entry.name for entry in TRAINER_REGISTRY if entry.name != "ZeroShot"]  # those that take steps
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def write_image(path, seed, shade=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(
        np.random.default_rng(seed).integers(shade, shade + 90, (20, 24, 3), dtype=np.uint8)
    ).save(path)


class Toy:
    """`count` training images and one validation image of each class in each domain."""

    def __init__(self, root, count=4):
        self.root, self.images, self.lists = root, root / "pacs/images", root / "pacs/splits"
        self.lists.mkdir(parents=True)
        for place, domain in enumerate(DOMAINS):
            for portion, numbers in {"train": range(count), "crossval": [count]}.items():
                lines = []
                for label, name in enumerate(CLASSES):
                    for number in numbers:
                        path = f"{domain}/{name}/{number}.png"
                        write_image(self.images / path, (place, label, number), 25 * label)
                        lines.append(f"{path} {label + 1}\n")
                (self.lists / f"{domain}_{portion}_kfold.txt").write_text("".join(lines))
        self.file = root / "toy.yaml"
        self.file.write_text(PROTOCOL.format(root=root))

    def config(self, trainer="FixMatch", settings=None):
        return api.make_config(trainer, self.file, settings)

    def loop(self, trainer="FixMatch", settings=None):
        return prepare(RunData(self.config(trainer, settings)))

    def train(self, folder, trainer="FixMatch", settings=None):
        return api.train(self.config(trainer, {"OUTPUT_DIR": folder} | (settings or {})), quiet=True).result

    def flags(self, folder, trainer="FixMatch"):
        return ["--trainer", trainer, "--dataset-config-file", str(self.file), "--output-dir", str(folder)]


class Clinics(Toy):
    """A user's own data in a manifest: twelve cats and twelve dogs at each of a, b and the target c."""

    def __init__(self, root):
        self.root, self.file, self.rows = root, root / "toy.yaml", []
        for place, domain in enumerate("abc"):
            for label, name in enumerate(["cat", "dog"]):
                for number in range(12):
                    path = f"{domain}/{name}/{number}.png"
                    write_image(root / path, (place, label, number), 150 * label)
                    self.rows.append(
                        {"path": path, "label": name, "domain": domain, "split": "", "sex": "fm"[number % 2]}
                    )
        self.edit(lambda row: False)
        dataset = f"DATASET: {{NAME: manifest, ROOT: '{root}/sheet.csv', TARGET_DOMAINS: [c]}}"
        self.file.write_text("\n".join([dataset, *PROTOCOL.format(root="").splitlines()[2:]]))

    def edit(self, is_chosen, **cells):
        self.rows = [row | cells if is_chosen(row) else row for row in self.rows]
        lines = [self.rows[0], *(row.values() for row in self.rows)]
        (self.root / "sheet.csv").write_text("".join(f"{','.join(line)}\n" for line in lines))


def keeping_some(trainer):
    """An untrained network is never 95% sure, so at the usual threshold no unlabelled term would train."""
    has_threshold = recipe_config(trainer).TRAINER.FILTERS.get("confidence")
    return {"TRAINER.FILTERS.confidence.THRESHOLD": 0.17} if has_threshold else {}


def weights(folder):
    return load_file(folder / "model.safetensors")


def same(one, other):
    return one.keys() == other.keys() and all(torch.equal(one[name], other[name]) for name in one)


def trained(loop, steps=2):
    for _ in range(steps):
        loop.step()
    return loop.network.state_dict()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}
