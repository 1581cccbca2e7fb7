"""Trying a plan's configs before any of them trains, and estimating its time."""

import time

from tabulate import tabulate
from tqdm import tqdm

from dassl_ssdg.engine.folder import RunFolder
from dassl_ssdg.engine.hardware import isolated
from dassl_ssdg.engine.loop import Loop
from dassl_ssdg.engine.run import prepare
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.studies.plan import Plan, blaming
from dassl_ssdg.studies.report.runs import read_run

TIMED_STEPS = 2


def check_plan(plan: Plan, timed: bool = False) -> dict[str, float]:
    """Builds each row once and opens each target's images. Returns, if `timed`, each row's seconds a step."""
    seconds: dict[str, float] = {}
    seen: set[tuple[str, str, str]] = set()
    for trial in plan.trials:
        cell = trial.cell
        aspects = {("row", cell.row, cell.budget), ("target", cell.target, cell.budget)}
        # A row that only asks for another fusion of a finished run may still ask for one that is not there.
        if aspects <= seen or (trial.finished and _has_fusion(RunFolder.of(trial.cfg), cell.fusion)):
            continue
        seen |= aspects
        with blaming(cell.row):
            data = RunData(trial.asked)
            with isolated(data.device):
                loop = prepare(data)
                # Its first step would fill the feature cache, which is no dry run.
                if timed and cell.row not in seconds and not loop.unfilled_features():
                    seconds[cell.row] = _time_steps(loop)
    return seconds


def describe_plan(plan: Plan, jobs: int) -> str:
    """Checks the plan, and lists its runs with the time that their steps would take."""
    seconds = check_plan(plan, timed=True)
    steps: dict[tuple[str, str, str], int] = {}
    lines, total = [], 0.0
    for name, trial in plan.runs.items():
        cell, state = trial.cell, "finished"
        if not trial.finished and cell.row not in seconds:
            state = "needs features"
        elif not trial.finished:
            key = (cell.row, cell.budget, cell.target)
            steps[key] = steps.get(key) or RunData(trial.cfg).total_steps
            total += steps[key] * seconds[cell.row]
            state = tqdm.format_interval(steps[key] * seconds[cell.row])
        lines.append([cell.row, cell.budget, cell.target, cell.seed, state, name])
    missing = sum(not trial.finished for trial in plan.runs.values())
    table = tabulate(lines, ["Row", "Labels", "Target", "Seed", "Time", "Folder"], disable_numparse=True)
    shared = f" {jobs} jobs divide that only if each has a GPU or cores to spare." if jobs > 1 else ""
    if any("needs features" in line for line in lines):
        shared += " That leaves out the runs whose features are not cached yet."
    return (
        f"{table}\n\n{missing} of {len(lines)} runs are to be trained. Their steps would take about "
        f"{tqdm.format_interval(total)} here, one run at a time; evaluation comes on top.{shared}"
    )


def _has_fusion(run: RunFolder, fusion: str) -> bool:
    return fusion == "auto" or fusion in read_run(run.result).fusions


def _time_steps(loop: Loop) -> float:
    loop.journal.settle([loop.step()])
    started = time.perf_counter()
    loop.journal.settle([loop.step() for _ in range(TIMED_STEPS)])
    return (time.perf_counter() - started) / TIMED_STEPS
