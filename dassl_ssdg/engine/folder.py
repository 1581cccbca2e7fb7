"""A run's folder: its files, and who may write to it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from dassl_ssdg.config import Config, dump_config, restore_config
from dassl_ssdg.core import formats
from dassl_ssdg.core.errors import InputError, some_of
from dassl_ssdg.core.files import is_unedited, read_json, read_text, write_json, write_output, write_text
from dassl_ssdg.data.splits import Split
from dassl_ssdg.engine.identity import Identity, training_settings
from dassl_ssdg.modeling.model_file import is_whole

Result = dict[str, Any]
ELSEWHERE = "Choose another --output-dir."


class RunFolder:
    """A study's runs keep their frozen backbones in one folder, `backbones`."""

    def __init__(self, path: Path, backbones: Path | None = None) -> None:
        self.path, self.backbones = path, backbones
        self.config, self.split = path / formats.CONFIG_FILE, path / formats.SPLIT_FILE
        self.identity, self.checkpoint = path / formats.IDENTITY_FILE, path / formats.CHECKPOINT_FILE
        self.model, self.parts = path / formats.MODEL_FILE, path / formats.PARTS_FILE
        self.result, self.features = path / formats.RESULT_FILE, path / formats.FEATURES_FILE
        self.log, self.metrics = path / "log.txt", path / "metrics.jsonl"
        self.predictions, self.val_predictions = path / "predictions.csv", path / "val_predictions.csv"
        self.page = path / "page.html"

    def epoch_model(self, epoch: int) -> Path:
        return self.path / f"model-epoch-{epoch}.safetensors"

    def lock(self) -> BaseFileLock:
        return FileLock(self.path / ".lock")

    @property
    def is_trained(self) -> bool:
        return is_whole(self.model)

    def stored_identity(self) -> Identity | None:
        """None for a new folder, and for a run of version 0.1.0, whose inputs cannot be verified."""
        if not self.identity.exists():
            return None
        content = read_json(self.identity)
        formats.read_version(content.pop("format", None), formats.IDENTITY_VERSION, self.identity)
        try:
            return Identity(**content)
        except TypeError as error:
            raise InputError(f"{self.identity} is damaged. Restore it. {ELSEWHERE}") from error

    def check(self, identity: Identity, split: Split) -> None:
        """Refuses a folder that holds anything but this very run."""
        if stored := self.stored_identity():
            settings, changed = stored.settings, identity.changed_inputs(stored)
        elif self.split.exists() and self.config.exists():
            settings = training_settings(restore_config(read_text(self.config), str(self.config)))
            changed = ["the dataset"] * (read_json(self.split).get("fingerprint") != split.fingerprint)
        else:
            self.refuse_foreign_files()
            return
        if unlike := identity.other_settings(settings):
            raise InputError(
                f"{self.path} holds a run with another config: {unlike}. {ELSEWHERE} "
                "To go on with that run as it was, pass only --resume."
            )
        if changed:
            raise InputError(
                f"Since the run in {self.path} began, {some_of(changed)} changed. Undo that, or train anew. "
                f"{ELSEWHERE}"
            )

    def refuse_foreign_files(self) -> None:
        """For a folder that holds no run yet."""
        stored = [
            self.config,
            self.split,
            self.checkpoint,
            self.model,
            self.parts,
            self.result,
            self.features,
        ]
        names = [
            *stored,
            self.log,
            self.metrics,
            self.predictions,
            self.val_predictions,
            self.page,
            *self.path.glob("model-epoch-*"),
        ]
        if taken := [path.name for path in names if path.exists()]:
            raise InputError(f"{self.path} holds a {taken[0]} of something else. {ELSEWHERE}")

    def begin(self, cfg: Config, identity: Identity | None, split: Split) -> None:
        """Records what the run is, and where its files now are. With no `identity` it stays unverified."""
        if identity and not self.split.exists():
            write_json(self.identity, {"format": formats.IDENTITY_VERSION} | identity.document())
        if not self.config.exists() or is_unedited(self.config):
            write_output(self.config, dump_config(cfg))
        write_json(self.split, split.document())

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other processes out."""
        lock = self.lock()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(blocking=False)
        except Timeout as error:
            raise FolderBusyError(
                f"Another process is running in {self.path}. Wait for it to end."
            ) from error
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}. {ELSEWHERE}") from error
        try:
            yield
        finally:
            lock.release()

    def rewrite_metrics(self, entries: list[dict[str, Any]]) -> None:
        write_text(self.metrics, "".join(json.dumps(entry) + "\n" for entry in entries))

    def epochs(self) -> list[dict[str, Any]]:
        """The entry of each epoch, as far as the log is still there."""
        try:
            entries = map(json.loads, self.metrics.read_bytes().splitlines()) if self.metrics.exists() else ()
            return [entry for entry in entries if entry["kind"] == "epoch"]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self.metrics} is damaged. Restore or remove it.") from error


class FolderBusyError(InputError):
    """Another process holds the folder."""
