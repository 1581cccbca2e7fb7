"""One run of a study, in a form that can be sent to another process or machine."""

import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dassl_ssdg.config import restore_config
from dassl_ssdg.core.errors import InputError, ProcessLostError, StoppedError, file_errors
from dassl_ssdg.core.files import write_text
from dassl_ssdg.core.formats import FAILURE_FILE
from dassl_ssdg.core.plugins import load_plugins
from dassl_ssdg.engine import builtin  # noqa: F401 (a worker starts with empty registries)
from dassl_ssdg.engine.folder import FolderBusyError, RunFolder
from dassl_ssdg.engine.identity import identify
from dassl_ssdg.engine.run import finish, prepare
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.reports.runs import ResultStore, scoring_name
from dassl_ssdg.runtime.device import isolated

Outcome = Literal["finished", "failed", "busy"]


@dataclass(frozen=True)
class Job:
    """`configs` are by the name of their scoring. They differ only in test keys, and share one training.

    A job `is_light` if it trains only a head, on a CPU, so that a second core would not speed it up.
    """

    label: str
    configs: Mapping[str, str]
    folder: Path
    plugins: Sequence[str]
    is_light: bool = False

    def __call__(self) -> Outcome:
        """Trains. A failure is written to the run's folder and not raised, so that the other runs go on."""
        try:
            load_plugins(self.plugins)
            for config in self.configs.values():
                self._run(RunData(restore_config(config, self.label)))
        except FolderBusyError:
            return "busy"
        except StoppedError:
            raise
        except ProcessLostError as error:
            self.fail(str(error))
            raise
        except Exception as error:
            return self.fail(f"{type(error).__name__}: {error}\n\n{traceback.format_exc()}")
        (self.folder / FAILURE_FILE).unlink(missing_ok=True)
        return "finished"

    def _run(self, data: RunData) -> None:
        run, results = RunFolder(self.folder, self.folder.parents[1] / "backbones"), ResultStore(self.folder)
        with file_errors(), isolated(data.device), run.locked():
            identity = identify(data)
            if identity.folder_name() != self.folder.name:
                raise InputError(
                    "Its data, files or code changed after the study began. Run the study again."
                )
            scoring = scoring_name(identity.scoring)
            if not (run.is_trained and results.get(".", scoring)):
                has_other_scores = run.is_trained and run.result.exists()
                scores = RunFolder(self.folder / scoring) if has_other_scores else run
                finish(prepare(data), identity, run, scores, None, quiet=True)
            run.checkpoint.unlink(missing_ok=True)

    def outcome(self) -> Outcome | None:
        """What its folder shows, once another process has worked on it; None if that was cut short."""
        results = ResultStore(self.folder)
        if RunFolder(self.folder).is_trained and all(results.get(".", scoring) for scoring in self.configs):
            return "finished"
        return "failed" if (self.folder / FAILURE_FILE).exists() else None

    def fail(self, reason: str) -> Outcome:
        with suppress(InputError):  # a full disk may be the very reason
            write_text(self.folder / FAILURE_FILE, reason)
        return "failed"

    def wait_for_folder(self) -> None:
        with RunFolder(self.folder).lock():
            pass
