"""Trying a plan's configs before any of them trains, and estimating its time."""

import time
from dataclasses import dataclass, field

from tabulate import tabulate
from tqdm import tqdm

from dassl_ssdg.engine.loop import Loop
from dassl_ssdg.engine.run import prepare
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.engine.soundness import check_soundness
from dassl_ssdg.reports.notes import merged_notes
from dassl_ssdg.runtime.device import isolated
from dassl_ssdg.studies.changes import change_notes
from dassl_ssdg.studies.plan import Plan, Trial, row_context

TIMED_STEPS = 2


@dataclass
class Checked:
    """The notes on the data, the steps by row, budget and target, and each row's time for a step."""

    notes: dict[str, None] = field(default_factory=dict)
    steps: dict[tuple[str, str, str], int] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)


def check_plan(plan: Plan, timed: bool = False) -> Checked:
    """Builds each row once, and checks the data of each split."""
    checked, built, splits = Checked(), set(), set()
    for trial in sorted(plan.trials, key=lambda trial: trial.cell.target):
        cell = trial.cell
        row, split = (cell.row, cell.budget), (cell.budget, cell.target, cell.seed)
        is_known = row in built and split in splits and (not timed or (*row, cell.target) in checked.steps)
        if is_known or (trial.finished and _has_its_fusion(trial, plan)):
            continue
        with row_context(cell.row):
            data = RunData(trial.asked, trial.source)
            if split not in splits:
                checked.notes |= dict.fromkeys(check_soundness(data).notes)
            checked.steps[(*row, cell.target)] = data.total_steps
            if row not in built:
                with isolated(data.device):
                    loop = prepare(data)
                    # Its first step would fill the feature cache, which is no dry run.
                    if timed and cell.row not in checked.seconds and not loop.unfilled_features():
                        checked.seconds[cell.row] = _time_steps(loop)
        built.add(row)
        splits.add(split)
    return checked


def describe_plan(plan: Plan, jobs: int) -> str:
    """Checks the plan, and lists its runs with the time that their steps would take."""
    checked, lines, total = check_plan(plan, timed=True), [], 0.0
    for name, trials in plan.runs.items():
        cell = trials[0].cell
        if trials[0].trained:
            state = "finished" if all(trial.finished for trial in trials) else "needs scores"
        elif cell.row not in checked.seconds:
            state = "needs features"
        else:
            seconds = checked.steps[cell.row, cell.budget, cell.target] * checked.seconds[cell.row]
            state, total = tqdm.format_interval(seconds), total + seconds
        lines.append([cell.row, cell.budget, cell.target, cell.seed, state, name])
    missing = sum(not trials[0].trained for trials in plan.runs.values())
    table = tabulate(lines, ["Row", "Labels", "Target", "Seed", "Time", "Folder"], disable_numparse=True)
    shared = f" {jobs} jobs divide that only if each has a GPU or cores to spare." if jobs > 1 else ""
    if any("needs features" in line for line in lines):
        shared += " That leaves out the runs whose features are not cached yet."
    summary = (
        f"{missing} of {len(lines)} runs are to be trained. Their steps would take about "
        f"{tqdm.format_interval(total)} here, one run at a time; evaluation comes on top.{shared}"
    )
    return "\n".join([table, "", summary, *change_notes(plan), *merged_notes(checked.notes)])


def _has_its_fusion(trial: Trial, plan: Plan) -> bool:
    """A row that only asks for another fusion of a finished run may ask for one that is not there."""
    run = plan.results.get(trial.cell.run, trial.cell.scoring)
    return trial.cell.fusion == "auto" or bool(run and trial.cell.fusion in run.fusions)


def _time_steps(loop: Loop) -> float:
    if loop.finished:  # it takes none
        return 0.0
    loop.train_state.settle([loop.step()])
    started = time.perf_counter()
    loop.train_state.settle([loop.step() for _ in range(TIMED_STEPS)])
    return (time.perf_counter() - started) / TIMED_STEPS
