"""A table's layout for runs that no study planned: runs that differ only in seed and target form a row."""

import json
from collections import Counter, defaultdict
from typing import Any

from dassl_ssdg.core.errors import InputError, some_of
from dassl_ssdg.reports.layout import Cell, Layout, RowHeading, file_name, target_label
from dassl_ssdg.reports.parts import find_parts
from dassl_ssdg.reports.runs import ResultStore, Run, dig

# These vary within a row, or say only where a run was made.
NOT_OF_THE_ROW = ("SEED", "DATASET.SOURCE_DOMAINS", "DATASET.TARGET_DOMAINS", "DATASET.ROOT", "USE_CUDA")


def layouts_of_runs(results: ResultStore) -> list[Layout]:
    folders = {path.parent for name in ("result.json", "split.json") for path in results.folder.rglob(name)}
    by_dataset: dict[tuple[str, ...], dict[str, Run]] = defaultdict(dict)
    notes = []
    for folder in sorted(folders):
        name = folder.relative_to(results.folder).as_posix()
        if run := results.get(name):
            by_dataset[(run.result["dataset"], *run.result.get("classes", ()))][name] = run
        else:
            notes.append(f"Not finished, and so in no row: {name}.")
    if not by_dataset:
        raise InputError(f"There is no result.json under {results.folder}, and no study.")
    names = Counter(key[0] for key in by_dataset)
    return [
        _layout(f"{name} ({some_of(classes)})" if names[name] > 1 else name, runs, list(notes))
        for (name, *classes), runs in by_dataset.items()
    ]


def _layout(dataset: str, runs: dict[str, Run], notes: list[str]) -> Layout:
    rows: dict[str, dict[str, Any]] = {}
    found: dict[tuple[str, str, int], str] = {}
    for name, run in runs.items():
        settings = _settings(run)
        key = json.dumps(settings, sort_keys=True)
        rows[key] = settings
        place = (key, target_label(run.result["target_domains"]), run.result["seed"])
        if found.setdefault(place, name) != name:
            notes.append(f"{name} repeats {found[place]} and is not counted again.")
    names = dict(zip(rows, _name_rows(list(rows.values()))))
    targets, seeds = sorted({place[1] for place in found}), sorted({place[2] for place in found})
    headings = [
        RowHeading(names[key], list(find_parts(each)) if "MODEL.HEAD.NAME" in each else [])
        for key, each in rows.items()
    ]
    # A row is expected on every target under each seed that it has; a seed that only others have is no gap.
    begun = {(key, seed) for key, _, seed in found}
    cells = [
        Cell(names[key], "", target, seed, found.get((key, target, seed), ""))
        for key, seed in sorted(begun)
        for target in targets
    ]
    metrics = ["accuracy" if any(run.result["test"] for run in runs.values()) else "val.accuracy"]
    name = file_name("runs", dataset)
    return Layout(
        name,
        f"Runs on {dataset}",
        headings,
        cells,
        [""],
        targets,
        seeds,
        metrics,
        headings[0].name,
        notes=notes,
    )


def _settings(run: Run) -> dict[str, Any]:
    settings = {key: value for key, value in run.config.items() if key not in NOT_OF_THE_ROW}
    domains = sorted(run.result["source_domains"] + run.result["target_domains"])
    # An earlier epoch's model, scored with --load-epoch, is not the run's model.
    epoch = (
        run.result["selection"]["epoch"] if run.result.get("selection", {}).get("rule") == "epoch" else None
    )
    # Equal settings may still have met other pictures, files or code.
    settings |= {"data": run.result.get("data") or run.config.get("DATASET.ROOT")}
    settings |= dig(run.result, "identity", "sources") or {}
    return settings | {"TRAINER.NAME": run.result["trainer"], "domains": domains, "epoch": epoch}


def _name_rows(rows: list[dict[str, Any]]) -> list[str]:
    """The trainer's name, and the keys on which the rows of that trainer differ."""
    values: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for row in rows:
        for key, value in row.items():
            values[row["TRAINER.NAME"], key][repr(value)] += 1
    sizes = Counter(row["TRAINER.NAME"] for row in rows)

    def name(row: dict[str, Any]) -> str:
        trainer = row["TRAINER.NAME"]
        telling = [key for key, value in row.items() if values[trainer, key][repr(value)] < sizes[trainer]]
        return ", ".join([trainer, *(f"{key} {row[key]}" for key in telling)])

    return list(map(name, rows))
