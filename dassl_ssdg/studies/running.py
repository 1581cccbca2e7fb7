"""A study from start to end: plan, check, train what is missing, report."""

from dataclasses import dataclass
from pathlib import Path

from dassl_ssdg.config import dump_config
from dassl_ssdg.errors import InputError
from dassl_ssdg.studies.checking import check_plan
from dassl_ssdg.studies.cluster import Cluster, make_executor, run_on_cluster
from dassl_ssdg.studies.job import Job, Outcome
from dassl_ssdg.studies.local import run_locally
from dassl_ssdg.studies.plan import make_plan
from dassl_ssdg.studies.report import write_report
from dassl_ssdg.studies.report.layout import save_layout
from dassl_ssdg.studies.report.runs import FAILURE_FILE
from dassl_ssdg.studies.report.tables import Section
from dassl_ssdg.studies.study import Study


@dataclass(frozen=True)
class Conclusion:
    section: Section
    failed: list[Path]


def conduct(
    study: Study,
    folder: Path,
    jobs: int | None = None,
    cluster: Cluster | None = None,
    figures: bool = True,
    quiet: bool = False,
) -> Conclusion:
    """`jobs` is the number of runs at once: by default one here, and as many as a cluster allows."""
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs must be 1 or more, not {jobs}.")
    plan = make_plan(study, folder)
    check_plan(plan)
    executor = make_executor(cluster, folder, jobs) if cluster else None
    save_layout(folder, plan.layout)
    missing = [
        Job(trial.cell.label, dump_config(trial.cfg), Path(trial.cfg.OUTPUT_DIR), trial.cfg.PLUGINS)
        for trial in plan.runs.values()
        if not trial.finished
    ]
    outcomes: dict[Path, Outcome] = {}

    def announce(job: Job, outcome: Outcome) -> None:
        outcomes[job.folder] = outcome
        where = f": see {job.folder / FAILURE_FILE}" if outcome == "failed" else ""
        if not quiet:
            print(f"[{len(outcomes)}/{len(missing)}] {job.label} {outcome}{where}", flush=True)

    if not quiet:
        print(f"{len(missing)} of {len(plan.runs)} runs to train; each logs to {folder / 'runs'}", flush=True)
    if executor and missing:
        run_on_cluster(executor, missing, announce)
    else:
        run_locally(missing, jobs or 1, announce)
    (section,) = (each for each in write_report(folder, figures) if each.layout.name == plan.layout.name)
    return Conclusion(section, [path for path, outcome in outcomes.items() if outcome == "failed"])
