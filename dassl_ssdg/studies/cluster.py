"""Running jobs through submitit: a Slurm array with a task for each run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dassl_ssdg.allocator import keep_freed_memory
from dassl_ssdg.errors import InputError, StoppedError
from dassl_ssdg.studies.job import Job, Outcome
from dassl_ssdg.studies.local import Announce

DEFAULTS = {"timeout_min": 720, "cpus_per_task": 4, "gpus_per_node": 1}
MAX_REQUEUES = 100


@dataclass(frozen=True)
class Cluster:
    """`kind` is `slurm`, or `local` to try the same path without one. `options` are submitit's."""

    kind: str
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Requeued:
    """When time runs out or the node is taken, submitit queues the job again, and it resumes."""

    job: Job

    def __call__(self) -> Outcome:
        keep_freed_memory()
        while True:
            try:
                if (outcome := self.job()) != "busy":
                    return outcome
                self.job.wait_for_folder()
            except StoppedError:
                continue  # the run is saved; to end now would look like a failure and not be requeued

    def checkpoint(self) -> Any:
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def make_executor(cluster: Cluster, folder: Path, at_once: int | None) -> Any:
    try:
        import submitit
    except ImportError as error:
        raise InputError("A cluster needs submitit. Run: pip install 'dassl_ssdg[cluster]'") from error
    options: dict[str, Any] = DEFAULTS | {"name": "dassl_ssdg"}
    if cluster.kind == "local":
        options["gpus_per_node"] = 0
    if at_once:
        options["slurm_array_parallelism"] = at_once
    try:
        executor = submitit.AutoExecutor(
            folder / "submitit", cluster.kind, slurm_max_num_timeout=MAX_REQUEUES
        )
        executor.update_parameters(**options | dict(cluster.options))
    except (RuntimeError, NameError, ValueError, AssertionError) as error:
        raise InputError(f"submitit refuses the cluster {cluster.kind} or its options: {error}") from error
    return executor


def submit(executor: Any, jobs: Sequence[Job]) -> list[Any]:
    from submitit.core.utils import FailedJobError, FailedSubmissionError

    try:
        with executor.batch():
            return [executor.submit(Requeued(job)) for job in jobs]
    except (FailedSubmissionError, FailedJobError) as error:
        raise InputError(f"The cluster refused the jobs: {error}") from error


def run_on_cluster(executor: Any, jobs: Sequence[Job], announce: Announce) -> None:
    """Waits for the jobs. If this process ends first, they go on, and `report` reads what they wrote."""
    for job, submitted in zip(jobs, submit(executor, jobs)):
        error = submitted.exception()
        announce(job, job.fail(f"Its job ended early.\n\n{error}") if error else submitted.result())
