"""A run's folder: who may write to it, and the files that make a run resumable."""

import json
import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from filelock import BaseFileLock, FileLock, Timeout

from dassl_ssdg.config import Config, differences, digest, dump_config, restore_config
from dassl_ssdg.data.readers.layout import read_text
from dassl_ssdg.errors import InputError
from dassl_ssdg.files import atomic_path, read_json, write_json, write_text

CHECKPOINT_FORMAT = 1
Result = dict[str, Any]


def run_name(cfg: Config) -> str:
    words = [cfg.DATASET.NAME, cfg.TRAINER.NAME, *cfg.DATASET.TARGET_DOMAINS[:3], f"seed{cfg.SEED}"]
    return "-".join([*(re.sub(r"\W+", "_", word.lower())[:24] for word in words), digest(cfg)])


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config, self.split = path / "config.yaml", path / "split.json"
        self.log, self.metrics, self.tensorboard = (
            path / "log.txt",
            path / "metrics.jsonl",
            path / "tensorboard",
        )
        self.checkpoint, self.model = path / "checkpoint.pt", path / "model.safetensors"
        self.predictions, self.result = path / "predictions.csv", path / "result.json"
        self.features = path / "features.npz"

    @classmethod
    def of(cls, cfg: Config) -> "RunFolder":
        return cls(Path(cfg.OUTPUT_DIR).expanduser() if cfg.OUTPUT_DIR else Path("output") / run_name(cfg))

    def epoch_model(self, epoch: int) -> Path:
        return self.path / f"model-epoch-{epoch}.safetensors"

    def lock(self) -> BaseFileLock:
        return FileLock(self.path / ".lock")

    def stored_config(self) -> Config:
        return restore_config(read_text(self.config), str(self.config))

    def check(self, cfg: Config, fingerprint: str) -> None:
        """Refuses a folder that holds anything but this very run."""
        if not self.config.exists():
            ours = (
                self.split,
                self.log,
                self.metrics,
                self.checkpoint,
                self.model,
                self.predictions,
                self.result,
            )
            if taken := [path.name for path in ours if path.exists()]:
                raise InputError(
                    f"{self.path} holds a {taken[0]} of something else. Choose another --output-dir."
                )
            return
        if unlike := differences(self.stored_config(), cfg):
            listed = "; ".join(
                f"{key} is {old} there and {new} here" for key, (old, new) in list(unlike.items())[:4]
            )
            raise InputError(
                f"{self.path} holds a run with another config: {listed}. Choose another --output-dir."
            )
        if self.split.exists() and read_json(self.split).get("fingerprint") != fingerprint:
            raise InputError(
                f"The dataset has changed since the run in {self.path}. Choose another --output-dir."
            )

    @contextmanager
    def claimed(self, cfg: Config, split: dict[str, Any]) -> Iterator[None]:
        """Makes the folder this run's, and keeps other processes out of it."""
        lock = self.lock()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(blocking=False)
        except Timeout as error:
            raise FolderBusyError(
                f"Another process is running in {self.path}. Wait for it to end."
            ) from error
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.path}: {error.strerror}. Choose another --output-dir."
            ) from error
        try:
            self.check(cfg, split["fingerprint"])
            if not self.config.exists():
                write_text(self.config, dump_config(cfg))
            if not self.split.exists():
                write_json(self.split, split)
            yield
        finally:
            lock.release()

    def save_checkpoint(self, state: dict[str, Any]) -> None:
        with atomic_path(self.checkpoint) as scratch:
            torch.save({"format": CHECKPOINT_FORMAT} | state, scratch)

    def load_checkpoint(self, device: torch.device) -> dict[str, Any] | None:
        if not self.checkpoint.exists():
            return None
        try:
            state: dict[str, Any] = torch.load(self.checkpoint, device, weights_only=True)
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
            raise InputError(f"{self.checkpoint} is damaged. Delete it to train from the start.") from error
        if state.get("format") != CHECKPOINT_FORMAT:
            raise InputError(f"{self.checkpoint} was written by a later version of dassl_ssdg. Upgrade.")
        return state

    def rewrite_metrics(self, entries: list[dict[str, Any]]) -> None:
        write_text(self.metrics, "".join(json.dumps(entry) + "\n" for entry in entries))


class FolderBusyError(InputError):
    """Another process holds the folder."""
