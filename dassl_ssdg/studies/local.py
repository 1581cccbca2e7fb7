"""Running jobs on this machine: in this process, or in workers that each live for many runs."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager

import torch

from dassl_ssdg.core.errors import StoppedError
from dassl_ssdg.runtime import processes
from dassl_ssdg.runtime.allocator import tune_own_process
from dassl_ssdg.runtime.signals import deferred_signals
from dassl_ssdg.studies.job import Job, Outcome

Announce = Callable[[Job, Outcome], None]
MIN_LIGHT_JOBS = 4  # fewer end sooner than workers start
MAX_LIGHT_WORKERS = 8  # each holds a backbone


class Machine(AbstractContextManager["Machine"]):
    """Runs `at_once` jobs at a time. With None that is one, but one for each core if they are light.

    Its workers live until the block ends, so many short lists of jobs pay once for starting them.
    """

    def __init__(self, at_once: int | None) -> None:
        self.at_once = at_once
        self.workers: list[Worker] = []

    def run(self, jobs: Sequence[Job], announce: Announce) -> None:
        """A run that another process holds is put off to the end, and then waited for."""
        busy: list[Job] = []

        def note(job: Job, outcome: Outcome) -> None:
            if outcome == "busy":
                busy.append(job)
            else:
                announce(job, outcome)

        are_light = len(jobs) >= MIN_LIGHT_JOBS and all(job.is_light for job in jobs)
        count = self.at_once or (min(torch.get_num_threads(), MAX_LIGHT_WORKERS) if are_light else 1)
        if not self.workers and processes.count() == 1 and (count := min(count, len(jobs))) > 1:
            self.workers = [Worker(rank, count) for rank in range(count)]
        if self.workers:
            _run_in_workers(list(jobs), self.workers, note)
        else:
            for job in jobs:
                note(job, job())
        while busy:
            job = busy.pop(0)
            job.wait_for_folder()
            note(job, job())

    def __exit__(self, error: object, *_: object) -> None:
        # Idle workers are waited for: inside a multiprocessing child, exit could hang on one that is left.
        for worker in self.workers:
            worker.pool.shutdown(wait=error in (None, StoppedError), cancel_futures=True)


class Worker:
    """A pool of one process, so that a crash, such as running out of memory, costs only its own run."""

    def __init__(self, rank: int, count: int) -> None:
        self.share = (rank, max(1, torch.get_num_threads() // count))
        self.restart()

    def restart(self) -> None:
        self.pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_worker, self.share)
        self.pid = self.pool.submit(os.getpid)


def _run_in_workers(waiting: list[Job], workers: list[Worker], note: Announce) -> None:
    running: dict[Future[Outcome], tuple[Worker, Job]] = {}
    idle, stopping = list(workers), False
    with deferred_signals() as signals:
        while running or (waiting and not signals):
            while idle and waiting and not signals:
                worker, job = idle.pop(), waiting.pop(0)
                running[worker.pool.submit(job)] = worker, job
            if signals and not stopping:
                stopping = True
                for worker, _ in running.values():
                    if not worker.pid.exception():
                        os.kill(worker.pid.result(), signal.SIGTERM)  # it saves its run first
            for future in wait(running, 0.2, FIRST_COMPLETED).done:
                worker, job = running.pop(future)
                idle.append(worker)
                if not (error := future.exception()):
                    note(job, future.result())
                elif not signals:
                    note(job, job.fail(f"Its process ended, perhaps for lack of memory: {error}"))
                    if isinstance(error, BrokenProcessPool):
                        worker.restart()
    if signals:
        raise StoppedError("Stopped. The same command goes on with the study.", signals[0])


def _start_worker(rank: int, threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    tune_own_process()
    torch.set_num_threads(threads)
    if torch.cuda.is_available():
        torch.cuda.set_device(rank % torch.cuda.device_count())


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
