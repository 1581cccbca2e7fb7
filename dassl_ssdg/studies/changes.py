"""What changed since a folder's earlier runs: why they are made again, and which tables are out of date."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from dassl_ssdg.config import flat_values, schema
from dassl_ssdg.core.errors import some_of
from dassl_ssdg.core.seeding import changed_names
from dassl_ssdg.engine.folder import RunFolder
from dassl_ssdg.reports.layout import Layout, editing, layout_file, load_layouts, save_layout
from dassl_ssdg.reports.runs import Run
from dassl_ssdg.studies.plan import Plan, Trial


def change_notes(plan: Plan) -> list[str]:
    """Why runs that the folder has are trained or scored again."""
    earlier: dict[str, list[Path]] = defaultdict(list)
    for path in (plan.results.folder / "runs").glob("*"):
        if (name := f"runs/{path.name}") not in plan.runs:
            earlier[_settings_of(name)].append(path)
    reasons = Counter(
        _reason(trials, earlier[_settings_of(name)], plan) for name, trials in plan.runs.items()
    )
    return [f"{count} of the runs {reason}." for reason, count in reasons.items() if reason]


def record_study(plan: Plan) -> None:
    """Saves its layout in place of any that it covers, and empties those that rest on inputs of before."""
    folder, new = plan.results.folder, plan.layout
    with editing(folder):
        for old in load_layouts(folder):
            if _covers(new, old):
                if old.name != new.name:
                    layout_file(folder, old).unlink()
            elif changed := list(dict.fromkeys(_outdating(plan, old))):
                note = f"Since this study ran, {some_of(changed)} changed. Run it again to fill its table."
                save_layout(
                    folder, replace(old, cells=[replace(cell, run="") for cell in old.cells], notes=[note])
                )
        save_layout(folder, new)


def _settings_of(run: str) -> str:
    return run.rpartition("-")[0]


def _reason(trials: list[Trial], earlier: list[Path], plan: Plan) -> str:
    if (trial := next((each for each in trials if not each.finished), None)) is None:
        return ""
    own = plan.results.get(trial.cell.run)
    if own and trial.trained:
        changed = changed_names(own.result["scoring"], trial.identity.scoring)
        return f"are only scored again, since {some_of(changed)} changed"
    if own:
        return "are trained again, since their model file is missing or cut short"
    identities = filter(None, (RunFolder(path).stored_identity() for path in earlier))
    changed = min(map(trial.identity.changed_inputs, identities), key=len, default=[])
    return f"are trained again, since {some_of(changed)} changed" if changed else ""


def _covers(new: Layout, old: Layout) -> bool:
    """Whether the new table has every cell of the old one, on the same data, though it may have moved."""
    places = [{(each.row, each.budget, each.target, each.seed) for each in one.cells} for one in (old, new)]
    has_same_runs = {cell.run for cell in old.cells} <= {cell.run for cell in new.cells}
    is_larger = places[0] <= places[1] and set(old.metrics) <= set(new.metrics)
    return old.title == new.title and is_larger and (old.root == new.root or has_same_runs)


def _outdating(plan: Plan, old: Layout) -> Iterator[str]:
    """The inputs by which the plan's runs differ from those of the same config in another study."""
    trials = {_settings_of(trial.cell.run): trial for trial in plan.trials}
    for cell in old.cells:
        trial = trials.get(_settings_of(cell.run))
        if trial and (cell.run, cell.scoring) != (trial.cell.run, trial.cell.scoring):
            run = plan.results.get(cell.run, cell.scoring)
            if run and run.is_verified and _has_config_of(run, trial):
                identity, scoring = run.result["identity"], run.result["scoring"]
                yield from changed_names(identity["data"] | identity["sources"], trial.identity.inputs)
                shared = scoring.keys() & trial.identity.scoring.keys() - {"the test keys"}
                yield from (name for name in sorted(shared) if scoring[name] != trial.identity.scoring[name])


def _has_config_of(run: Run, trial: Trial) -> bool:
    return set(changed_names(run.config, flat_values(trial.cfg))) <= set(schema.TEST_KEYS)
