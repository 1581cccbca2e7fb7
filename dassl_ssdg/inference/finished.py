"""A finished run, loaded for use."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from dassl_ssdg.config import Config, restore_config
from dassl_ssdg.config.layers import parse_yaml
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.files import read_json
from dassl_ssdg.core.formats import MODEL_FILE, RESULT_FILE
from dassl_ssdg.data.images import load_image
from dassl_ssdg.data.listing import passed_over_notes, scan_folder
from dassl_ssdg.data.readers.manifest import listed_images
from dassl_ssdg.data.readers.sheet import SHEET_SUFFIXES
from dassl_ssdg.data.store import as_unit_floats
from dassl_ssdg.engine.folder import Result
from dassl_ssdg.inference.deployed import Deployed
from dassl_ssdg.modeling.model_file import Model, load_model
from dassl_ssdg.runtime.device import choose_device, isolated

if TYPE_CHECKING:
    import pandas

CPU_BATCH_PIXELS = 32 * 224 * 224
GPU_BATCH_PIXELS = 128 * 224 * 224
Row = list[Any]


@dataclass
class FinishedRun:
    """`result` is None for a model file that has no result.json beside it."""

    path: Path
    model: Model
    result: Result | None

    @classmethod
    def load(cls, model_file: Path, folder: Path) -> "FinishedRun":
        beside = folder / RESULT_FILE
        is_its_own = model_file.name == MODEL_FILE and beside.exists()
        return cls(model_file, load_model(model_file), read_json(beside) if is_its_own else None)

    @property
    def classes(self) -> list[str]:
        return self.model.classes

    @cached_property
    def config(self) -> Config:
        """The whole config of its run, which needs every plug-in of that."""
        return restore_config(self.model.config_text, str(self.path))

    @property
    def columns(self) -> list[str]:
        return ["path", "prediction", "confidence", *(f"p_{name}" for name in self.classes)]

    @cached_property
    def deployed(self) -> Deployed:
        """A module from images in [0, 1] to class probabilities, on a GPU if there is one."""
        return Deployed(self.model).to(choose_device(True))

    def predict(self, *inputs: str | Path) -> "pandas.DataFrame":
        """A row for each image in these files, folders and manifests. An unreadable one raises InputError."""
        import pandas

        rows, (images, notes) = [], self.find_images(inputs)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        for row in self.stream(images):
            if isinstance(row, InputError):
                raise row
            rows.append(row)
        return pandas.DataFrame(rows, columns=self.columns)

    def find_images(
        self, inputs: Sequence[str | Path], path_column: str = ""
    ) -> tuple[list[tuple[str, Path]], list[str]]:
        """Each image's name for the output with its file, and a note on any files that were passed over."""
        found: list[tuple[str, Path]] = []
        others: list[Path] = []
        for path in (Path(each).expanduser() for each in inputs):
            if path.is_dir():
                images, more = scan_folder(path)
                found += [(str(image), image) for image in images]
                others += more
            elif path.suffix.lower() in SHEET_SUFFIXES:
                keys = parse_yaml(self.model.config_text, str(self.path))["DATASET"]
                is_its_own = str(path.resolve()) == keys["ROOT"]
                image_dir = keys.get("IMAGE_DIR", "") if is_its_own else ""
                found += listed_images(path, path_column or keys.get("PATH_COLUMN", "path"), image_dir)
            else:
                found.append((str(path), path))
        notes = passed_over_notes(others)
        if not found:
            raise InputError(" ".join([f"There is no image in {', '.join(map(str, inputs))}.", *notes]))
        return found, notes

    def stream(self, images: Iterable[tuple[str, Path]]) -> Iterator[Row | InputError]:
        """A row of `columns` for each image, or why it has none. It holds one batch at a time."""
        geometry, device = self.model.geometry, self.deployed.mean.device
        budget = CPU_BATCH_PIXELS if device.type == "cpu" else GPU_BATCH_PIXELS
        size, waiting = max(1, budget // (geometry.height * geometry.width)), iter(images)

        def decode(path: Path) -> np.ndarray | InputError:
            try:
                return load_image(path, geometry)
            except InputError as error:
                return error

        with ThreadPoolExecutor(torch.get_num_threads()) as threads:
            while batch := list(islice(waiting, size)):
                decoded = list(threads.map(decode, (path for _, path in batch)))
                readable = [each for each in decoded if isinstance(each, np.ndarray)]
                probabilities = iter(self._probabilities(np.stack(readable), device) if readable else ())
                for (name, _), pixels in zip(batch, decoded):
                    if isinstance(pixels, InputError):
                        yield pixels
                    else:
                        row = next(probabilities)
                        yield [name, self.classes[row.argmax()], row.max(), *row]

    def _probabilities(self, pixels: np.ndarray, device: torch.device) -> np.ndarray:
        with isolated(device), torch.no_grad():
            return np.asarray(
                self.deployed(as_unit_floats(torch.from_numpy(pixels).to(device))).cpu().numpy()
            )
