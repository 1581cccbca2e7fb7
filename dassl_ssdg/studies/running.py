"""A study from start to end: plan, check, train what is missing, report."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dassl_ssdg.config import dump_config
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.formats import FAILURE_FILE
from dassl_ssdg.reports import check_report_files, write_report
from dassl_ssdg.reports.notes import merged_notes
from dassl_ssdg.reports.runs import ResultStore
from dassl_ssdg.reports.tables import Section, build_section
from dassl_ssdg.studies.changes import change_notes, record_study
from dassl_ssdg.studies.checking import check_plan
from dassl_ssdg.studies.cluster import Cluster, make_executor, run_on_cluster
from dassl_ssdg.studies.job import Job, Outcome
from dassl_ssdg.studies.local import Announce, run_locally
from dassl_ssdg.studies.plan import Plan, Trial, make_plan
from dassl_ssdg.studies.study import Study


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
    """`jobs` is the number of runs at once: by default one here, and as many as a cluster allows."""
    check_jobs(jobs)
    check_report_files(folder)
    plan = make_plan(study, folder)
    notes = [*change_notes(plan), *merged_notes(check_plan(plan).notes)]
    executor = make_executor(cluster, folder, jobs) if cluster else None
    record_study(plan)
    missing = missing_jobs(plan)
    outcomes: dict[Path, Outcome] = {}

    def announce(job: Job, outcome: Outcome) -> None:
        outcomes[job.folder] = outcome
        where = f": see {job.folder / FAILURE_FILE}" if outcome == "failed" else ""
        if not quiet:
            print(f"[{len(outcomes)}/{len(missing)}] {job.label} {outcome}{where}", flush=True)

    if not quiet:
        untrained = sum(not trials[0].trained for trials in plan.runs.values())
        heading = f"{untrained} of {len(plan.runs)} runs to train; each logs to {folder / 'runs'}"
        print(heading, *notes, sep="\n", flush=True)
    run_jobs(missing, jobs, executor, announce)
    results = ResultStore(folder) if missing else plan.results
    write_report(folder, figures, results=results)
    section = build_section(plan.layout, results)
    return Conclusion(section, [path for path, outcome in outcomes.items() if outcome == "failed"])


def check_jobs(jobs: int | None) -> None:
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs must be 1 or more, not {jobs}.")


def missing_jobs(plan: Plan) -> list[Job]:
    unfinished = ([trial for trial in trials if not trial.finished] for trials in plan.runs.values())
    return [_job(trials, plan.results.folder) for trials in unfinished if trials]


def run_jobs(missing: list[Job], jobs: int | None, executor: Any, announce: Announce) -> None:
    if executor and missing:
        run_on_cluster(executor, missing, announce)
    else:
        run_locally(missing, jobs or 1, announce)


def _job(trials: list[Trial], folder: Path) -> Job:
    first, configs = trials[0], {trial.cell.scoring: dump_config(trial.cfg) for trial in trials}
    return Job(first.cell.label, configs, (folder / first.cell.run).resolve(), first.cfg.PLUGINS)
