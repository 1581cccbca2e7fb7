"""A study from start to end: plan, check, train what is missing, report."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from dassl_ssdg.config import dump_config
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.formats import FAILURE_FILE
from dassl_ssdg.reports import check_report_files, write_report
from dassl_ssdg.reports.notes import merged_notes
from dassl_ssdg.reports.runs import ResultStore
from dassl_ssdg.reports.tables import Section, build_section
from dassl_ssdg.runtime import allocator, processes
from dassl_ssdg.runtime.device import choose_device
from dassl_ssdg.studies.changes import change_notes, record_study
from dassl_ssdg.studies.checking import check_plan
from dassl_ssdg.studies.cluster import Cluster, make_executor, run_on_cluster
from dassl_ssdg.studies.job import Job, Outcome
from dassl_ssdg.studies.local import Announce, Machine
from dassl_ssdg.studies.plan import Plan, Trial, make_plan
from dassl_ssdg.studies.study import Study

Runner = Callable[[Sequence[Job], Announce], None]


@dataclass(frozen=True)
class Conclusion:
    section: Section
    failed: list[Path]


def run_study(
    study: Study,
    folder: Path,
    jobs: int | None = None,
    cluster: Cluster | None = None,
    figures: bool = True,
    quiet: bool = False,
) -> Conclusion:
    """`jobs` is the number of runs at once: by default as many as a cluster allows, or see `Machine`."""
    check_jobs(jobs)
    check_report_files(folder)
    plan = make_plan(study, folder)
    notes = [*change_notes(plan), *merged_notes(check_plan(plan).notes)]
    missing = missing_jobs(plan)
    outcomes: dict[Path, Outcome] = {}

    def announce(job: Job, outcome: Outcome) -> None:
        outcomes[job.folder] = outcome
        where = f": see {job.folder / FAILURE_FILE}" if outcome == "failed" else ""
        if not quiet:
            print(f"[{len(outcomes)}/{len(missing)}] {job.label} {outcome}{where}", flush=True)

    with job_runner(jobs, cluster, folder) as run_jobs:
        record_study(plan)
        if not quiet:
            untrained = sum(not trials[0].trained for trials in plan.runs.values())
            heading = f"{untrained} of {len(plan.runs)} runs to train; each logs to {folder / 'runs'}"
            print(heading, *notes, sep="\n", flush=True)
        run_jobs(missing, announce)
    results = ResultStore(folder) if missing else plan.results
    write_report(folder, figures, results=results)
    section = build_section(plan.layout, results)  # under its own title, whatever else the folder holds
    return Conclusion(section, [path for path, outcome in outcomes.items() if outcome == "failed"])


def check_jobs(jobs: int | None) -> None:
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs must be 1 or more, not {jobs}.")
    if (jobs or 1) > 1 and processes.count() > 1:
        raise InputError("Under torchrun, all processes share one run at a time. Leave --jobs out.")


def missing_jobs(plan: Plan) -> list[Job]:
    unfinished = ([trial for trial in trials if not trial.finished] for trials in plan.runs.values())
    return [_job(trials, plan.results.folder) for trials in unfinished if trials]


@contextmanager
def job_runner(jobs: int | None, cluster: Cluster | None, folder: Path) -> Iterator[Runner]:
    allocator.end_start_up()
    if cluster:
        yield partial(run_on_cluster, make_executor(cluster, folder, jobs))
    else:
        with Machine(jobs) as machine:
            yield machine.run


def _job(trials: list[Trial], folder: Path) -> Job:
    first, configs = trials[0], {trial.cell.scoring: dump_config(trial.cfg) for trial in trials}
    backbone, device = first.cfg.MODEL.BACKBONE, choose_device(first.cfg.USE_CUDA)
    is_light = bool(backbone.FROZEN and backbone.DRAWS) and device.type == "cpu"
    return Job(first.cell.label, configs, (folder / first.cell.run).resolve(), first.cfg.PLUGINS, is_light)
