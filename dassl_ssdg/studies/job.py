"""One run of a study, in a form that can be sent to another process or machine."""

import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dassl_ssdg import builtin  # noqa: F401 (a worker starts with empty registries)
from dassl_ssdg.config import changed, restore_config
from dassl_ssdg.engine.folder import FolderBusyError, RunFolder
from dassl_ssdg.engine.run import train
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.errors import InputError, StoppedError
from dassl_ssdg.files import write_text
from dassl_ssdg.plugins import load_plugins
from dassl_ssdg.studies.report.runs import FAILURE_FILE

Outcome = Literal["finished", "failed", "busy"]


@dataclass(frozen=True)
class Job:
    label: str
    config: str
    folder: Path
    plugins: Sequence[str]

    def __call__(self) -> Outcome:
        """Trains. A failure is written to the run's folder and not raised, so that the other runs go on."""
        try:
            load_plugins(self.plugins)
            cfg = changed(restore_config(self.config, self.label), {"OUTPUT_DIR": str(self.folder)})
            train(RunData(cfg), quiet=True)
        except FolderBusyError:
            return "busy"
        except StoppedError:
            raise
        except Exception as error:
            return self.fail(f"{type(error).__name__}: {error}\n\n{traceback.format_exc()}")
        (self.folder / FAILURE_FILE).unlink(missing_ok=True)
        return "finished"

    def fail(self, reason: str) -> Outcome:
        with suppress(InputError):  # a full disk may be the very reason
            write_text(self.folder / FAILURE_FILE, reason)
        return "failed"

    def wait_for_folder(self) -> None:
        with RunFolder(self.folder).lock():
            pass
