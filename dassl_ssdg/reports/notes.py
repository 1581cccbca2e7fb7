"""What a reviewer would want said under a table."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePath
from typing import Any

from dassl_ssdg.core.errors import some_of
from dassl_ssdg.reports.layout import Cell, Layout
from dassl_ssdg.reports.runs import Run, dig

COUNT = re.compile(r"\b\d[\d,]*\b")


def _length(run: Run) -> Any:
    """Early stopping is part of a method's result, so the planned length is what must be equal."""
    if run.config.get("TRAIN.PATIENCE"):
        return f"up to {run.config['TRAIN.MAX_STEPS'] or str(run.config['OPTIM.MAX_EPOCH']) + ' epochs'}"
    return run.result["steps"]


def _keys(*keys: str) -> Callable[[Run], str]:
    return lambda run: " ".join(str(run.config[key]) for key in keys if run.config.get(key) is not None)


def _backbone(run: Run) -> str:
    flags = {
        " frozen": run.config.get("MODEL.BACKBONE.FROZEN"),
        " untrained": run.config.get("MODEL.BACKBONE.PRETRAINED") is False,
    }
    weights = PurePath(run.config.get("MODEL.BACKBONE.WEIGHTS") or "")
    name = f"{run.config.get('MODEL.BACKBONE.NAME')} {PurePath(*weights.parts[-2:]) if weights.name else ''}"
    return name.strip() + "".join(filter(flags.get, flags))


def _selection(run: Run) -> str:
    selection = run.result.get("selection") or {}
    rules = {"last_step": "the last", "epoch": f"that of epoch {selection.get('epoch')}"}
    best = f"the best by {selection.get('metric')} on source validation, whose labels are beyond the budget"
    return (
        rules | {"best_val": best, "best_last_ema": f"a mean of the last, the moving average and {best}"}
    ).get(selection.get("rule", ""), "not recorded")


def _loss_scale(run: Run) -> str:
    scale = f"{run.result.get('loss_scale', 1):g}"
    if run.config.get("TRAINER.REDUCTION") != "sum":
        return scale
    terms = _keys("MODEL.NORM.NAME", "MODEL.HEAD.NAME")(run)
    per_domain = " per domain" if run.config.get("MODEL.NORM.PER_DOMAIN") else ""
    return f"{scale} times the number of terms of {terms}{per_domain}"


BUDGETS: dict[str, Callable[[Run], Any]] = {
    "data": lambda run: run.result.get("data", "not recorded")[:12],
    "steps": _length,
    "labels": lambda run: dig(run.result, "split", "labeled"),
    "source domains": lambda run: ", ".join(run.result["source_domains"]),
    "backbone": _backbone,
    "image size": _keys("INPUT.SIZE"),
    "batch": _keys("DATALOADER.TRAIN_X.BATCH_SIZE", "DATALOADER.TRAIN_U.BATCH_SIZE"),
    "optimiser": _keys("OPTIM.NAME", "OPTIM.LR", "OPTIM.HEAD_LR"),
    "loss scale": _loss_scale,
    "precision": lambda run: run.result.get("precision"),
    "processes": lambda run: run.result.get("processes", 1),
    "selection rule": _selection,
}
OF_THE_SPLIT = ("steps", "labels")  # these vary with the seed where whole groups are drawn


def protocol_note(layout: Layout) -> str:
    note = "Mean ± sample deviation over seeds (n)."
    if layout.targets[1:]:
        note += " The average is over targets, for the seeds that have them all."
    if layout.rows[1:]:
        note += (
            f" Differences are from '{layout.reference}', paired by seed and split, with a 95% t interval"
            " and a Holm-corrected p-value. Wins counts the paired runs that beat it."
        )
    return note


def fairness_notes(layout: Layout, runs: Mapping[Cell, Run]) -> list[str]:
    """The selection rule, and every way in which rows that stand side by side had unequal means."""
    runs = {cell: run for cell, run in runs.items() if run.result["steps"]}  # a zero-shot row has no means
    rules = dict.fromkeys(map(_selection, runs.values()))
    notes = [f"The model tested is {', or '.join(rules)}."] if rules else []
    for aspect, read in BUDGETS.items():
        columns: dict[tuple[str, str, int], dict[Any, dict[str, None]]] = defaultdict(
            lambda: defaultdict(dict)
        )
        for cell, run in runs.items():
            seed = cell.seed if aspect in OF_THE_SPLIT else 0
            columns[cell.budget, cell.target, seed][read(run)][cell.row] = None
        for (_, target, _), groups in columns.items():
            if len(groups) > 1:
                listed = "; ".join(f"{value} ({some_of(list(rows))})" for value, rows in groups.items())
                notes.append(f"Unequal {aspect}{f' on {target}' if layout.targets[1:] else ''}: {listed}.")
                break
    return notes


def backbone_notes(runs: Mapping[Cell, Run]) -> list[str]:
    """What a pretrained network knows already must not pass for a method's gain."""
    names = dict.fromkeys(_backbone(run) for run in runs.values() if run.config)
    notes = [f"The backbone is {', or '.join(names)}."] if names else []
    texts = [run for run in runs.values() if run.config.get("MODEL.HEAD.NAME") == "text"]
    if texts and all(run.result["steps"] for run in texts):
        notes.append(
            "A text head knows the classes by name, and no row shows what that gives. Add a run of ZeroShot."
        )
    return notes


def data_notes(runs: Mapping[Cell, Run]) -> list[str]:
    """What the runs said about their data, and which of them cannot show what they were made from."""
    notes = merged_notes(note for run in runs.values() for note in run.result.get("notes", ()))
    if unverified := list(dict.fromkeys(cell.row for cell, run in runs.items() if not run.is_verified)):
        notes.append(
            f"Unverified, as runs of version 0.1.0 record no pictures or code: {some_of(unverified, '; ')}."
        )
    return notes


def merged_notes(notes: Iterable[str]) -> list[str]:
    """Notes that differ only in their first number, as between splits, become one with the range."""
    kinds: dict[str, list[str]] = defaultdict(list)
    for note in dict.fromkeys(notes):
        kinds[COUNT.sub("\0", note, 1)] += COUNT.findall(note)[:1]
    merged = []
    for kind, counts in kinds.items():
        counts.sort(key=lambda count: int(count.replace(",", "")))
        merged.append(kind.replace("\0", " to ".join(dict.fromkeys(counts[:1] + counts[-1:]))))
    return merged


def gap_notes(failures: Mapping[Cell, str]) -> list[str]:
    """`failures` holds each unfinished cell, with the reason if it failed."""
    failed = [f"{cell.label} ({reason})" for cell, reason in failures.items() if reason]
    missing = [cell.label for cell, reason in failures.items() if not reason]
    return [
        f"{kind} runs: {some_of(each, '; ')}."
        for kind, each in {"Failed": failed, "Missing": missing}.items()
        if each
    ]
