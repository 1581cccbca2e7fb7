"""Running jobs through submitit: one Slurm array, with a task for each run as far as the cluster allows."""

import getpass
import re
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from dassl_ssdg.core.errors import InputError, StoppedError, import_extra
from dassl_ssdg.core.files import write_text
from dassl_ssdg.core.formats import FAILURE_FILE
from dassl_ssdg.engine.helping import with_helpers
from dassl_ssdg.runtime.allocator import tune_own_process
from dassl_ssdg.studies.cluster_options import with_defaults
from dassl_ssdg.studies.job import Job
from dassl_ssdg.studies.local import Announce

MAX_REQUEUES = 100
USUAL_ARRAY_LIMIT = 1000
TASK_FILE = ".task"  # in a run's folder: the cluster's name for the task that was last given the run
SECONDS_BETWEEN_POLLS = {"slurm": 10, "local": 0.2}


@dataclass(frozen=True)
class Cluster:
    """`kind` is `slurm`, or `local` to try the same path without one. `options` are submitit's."""

    kind: str
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Task:
    """When time runs out or the node is taken, submitit queues the task again, and its runs resume.

    With `tasks_per_node` or `nodes`, the cluster starts it several times, and those processes share each run.
    """

    jobs: Sequence[Job]

    def __call__(self) -> None:
        import submitit

        tune_own_process()
        if submitit.JobEnvironment().num_tasks == 1:
            self._run()
            return
        submitit.helpers.TorchDistributedEnvironment().export(set_cuda_visible_devices=False, overwrite=True)
        with_helpers(self._run)

    def _run(self) -> None:
        waiting = list(self.jobs)
        while waiting:
            try:
                if waiting[0]() == "busy":
                    waiting[0].wait_for_folder()
                else:
                    waiting.pop(0)
            except StoppedError:
                continue  # the run is saved; to end now would look like a failure and not be requeued

    def checkpoint(self) -> Any:
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def make_executor(cluster: Cluster, folder: Path, at_once: int | None) -> Any:
    submitit = import_extra("submitit", "cluster", "A cluster")
    options = {"gpus_per_node": 0} if cluster.kind == "local" else {}
    options |= {"slurm_array_parallelism": at_once} if at_once else {}
    try:
        executor = submitit.AutoExecutor(
            folder / "submitit", cluster.kind, slurm_max_num_timeout=MAX_REQUEUES
        )
        executor.update_parameters(**with_defaults(options | dict(cluster.options)))
    except (RuntimeError, NameError, ValueError, AssertionError, TypeError) as error:
        raise InputError(f"submitit refuses the cluster {cluster.kind} or its options: {error}") from error
    return executor


def submit(executor: Any, jobs: Sequence[Job]) -> list[Any]:
    """If there are more jobs than an array may have tasks, each task takes several in turn."""
    from submitit.core.utils import FailedJobError, FailedSubmissionError

    count = min(len(jobs), _array_limit() if executor.cluster == "slurm" else len(jobs))
    shares = [jobs[start::count] for start in range(count)]
    for job in jobs:
        (job.folder / FAILURE_FILE).unlink(missing_ok=True)
    try:
        with executor.batch():
            tasks = [executor.submit(Task(share)) for share in shares]
    except (FailedSubmissionError, FailedJobError) as error:
        raise InputError(f"The cluster refused the jobs: {error}") from error
    for task, share in zip(tasks, shares):
        for job in share:
            write_text(job.folder / TASK_FILE, task.job_id)
    return tasks


def run_on_cluster(executor: Any, jobs: Sequence[Job], announce: Announce) -> None:
    """Submits the jobs that are not in the queue already, and waits for all.

    If this process ends first, they go on, and the same command or `report` reads what they wrote.
    """
    if not jobs:
        return
    tasks: list[Any] = []

    def live() -> set[str] | None:
        return (
            _queued() if executor.cluster == "slurm" else {each.job_id for each in tasks if not each.done()}
        )

    executor.folder.mkdir(parents=True, exist_ok=True)
    with FileLock(executor.folder / ".lock"):
        if (queued := live()) is None:
            raise InputError(
                "squeue does not answer, so runs that are in the queue cannot be told from others."
            )
        if new := [job for job in jobs if _task_of(job) not in queued]:
            tasks += submit(executor, new)
    waiting = {job.folder: (job, _task_of(job)) for job in jobs}
    while waiting:
        time.sleep(SECONDS_BETWEEN_POLLS[executor.cluster])
        queued = live()
        for job, task in list(waiting.values()):
            if queued is not None and task not in queued:
                del waiting[job.folder]
                ended = f"Its task {task} ended early. Its log is in {executor.folder}."
                announce(job, job.outcome() or job.fail(ended))


def _task_of(job: Job) -> str:
    path = job.folder / TASK_FILE
    return path.read_text() if path.exists() else ""


def _queued() -> set[str] | None:
    """The user's tasks that wait or run; None if Slurm does not answer. It needs no accounting database."""
    listed = _ask("squeue", "--noheader", "--array", "--all", "--format=%i", f"--user={getpass.getuser()}")
    return None if listed is None else set(listed.split())


def _array_limit() -> int:
    limits = re.findall(
        r"(?:MaxArraySize|max_array_tasks)\s*=\s*(\d+)", _ask("scontrol", "show", "config") or ""
    )
    return max(1, min(map(int, limits), default=USUAL_ARRAY_LIMIT))


def _ask(*command: str) -> str | None:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    except (OSError, subprocess.SubprocessError):
        return None
