"""Tuning from start to end: a search for each method and target, then a study of what they chose."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import yaml

from dassl_ssdg.config import ConfigSources, changed, load_config
from dassl_ssdg.core.errors import InputError, suggest
from dassl_ssdg.core.files import check_output, write_csv, write_output
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.reports import check_report_files
from dassl_ssdg.reports.layout import target_label
from dassl_ssdg.reports.runs import SCORES
from dassl_ssdg.studies import requests, running
from dassl_ssdg.studies.checking import check_plan
from dassl_ssdg.studies.cluster import Cluster
from dassl_ssdg.studies.plan import Sources, make_plan, row_context, targets_of
from dassl_ssdg.studies.search import Search
from dassl_ssdg.studies.search_space import search_space
from dassl_ssdg.studies.study import Study, check_size

RULES = ("leave-one-source-out", "in-domain")
TRIALS_AT_ONCE = 4  # of each search, however many jobs there are, so that the choice does not depend on those
Searches = Mapping[tuple[str, str], Search]  # by row and target


@dataclass(frozen=True)
class Tuning:
    """With no `trainers`, the config's own is tuned; with no `ranges`, its parts' own are searched."""

    sources: ConfigSources
    trainers: Sequence[str] = ()
    ranges: Mapping[str, str | Sequence[Any]] = field(default_factory=dict)
    trials: int = 20
    metric: str = "accuracy"
    rule: str = RULES[0]
    seeds: Sequence[int] = ()
    targets: Sequence[str] = ()


def tune(
    tuning: Tuning,
    folder: Path,
    jobs: int | None = None,
    cluster: Cluster | None = None,
    figures: bool = True,
    quiet: bool = False,
) -> running.Conclusion:
    running.check_jobs(jobs)
    check_report_files(folder)
    datasets = Sources()
    study = _untuned_study(tuning, datasets)
    searches = _searches(tuning, study, datasets)
    check_size(tuning.trials * sum(len(search.folds) for search in searches.values()))
    homes = {(row, target): _home(folder, study, row, target) for row, target in searches}
    for home in homes.values():
        check_output(home / "best.yaml")
        check_output(home / "trials.csv")
    check_plan(make_plan(study, folder, datasets))  # so that no fault of the data waits for the search's end

    with running.job_runner(jobs, cluster, folder / "search") as run_jobs:
        for done in range(0, tuning.trials, TRIALS_AT_ONCE):
            count = min(TRIALS_AT_ONCE, tuning.trials - done)
            if not quiet:
                print(f"Trials {done + 1} to {done + count} of {tuning.trials}", flush=True)
            for search in searches.values():
                search.propose(count)
            while busy := [search for search in searches.values() if search.running]:
                plans = [search.plan(folder / "search", datasets) for search in busy]
                missing = {job.folder: job for plan in plans for job in running.missing_jobs(plan)}
                run_jobs(list(missing.values()), lambda job, outcome: None)
                for search, plan in zip(busy, plans):
                    search.record(plan)

    for place, search in searches.items():
        _write_choice(homes[place], search, tuning.sources.config_files)
        if not quiet:
            chosen = ", ".join(f"{key} {value}" for key, value in search.best.settings.items())
            print(f"{homes[place] / 'best.yaml'}: {chosen}")
    return running.run_study(_tuned_study(tuning, study, searches), folder, jobs, cluster, figures, quiet)


def _untuned_study(tuning: Tuning, datasets: Sources) -> Study:
    for kind, name, known in [("metric", tuning.metric, SCORES), ("selection rule", tuning.rule, RULES)]:
        if name not in known:
            raise InputError(f"Unknown {kind} '{name}'. {suggest(name, known)}")
    if tuning.trials < 1:
        raise InputError(f"--trials must be 1 or more, not {tuning.trials}.")
    trainers = tuning.trainers or [load_config(tuning.sources).TRAINER.NAME]
    given = tuning.sources
    (study,) = (
        requests.choose(given, None, trainers, None, False, False)
        if tuning.trainers
        else [requests.compare_trainers(given, trainers)]
    )
    cfg = load_config(replace(given, overrides=[*given.overrides, *study.rows[0].layers]))
    keys, dataset = cfg.DATASET, datasets.of(cfg).dataset
    if keys.VAL_DOMAINS:
        raise InputError("tune holds out each source domain in turn itself. Leave DATASET.VAL_DOMAINS out.")
    has_targets = tuning.targets or keys.TARGET_DOMAINS or dataset.needs_target or dataset.default_target
    if not (has_targets or keys.SOURCE_DOMAINS):  # for deployment
        given = replace(
            given, overrides=[*given.overrides, {"DATASET.SOURCE_DOMAINS": list(dataset.domains)}]
        )
    study = replace(study, name="tuned", title=f"Tuned: {study.title}", sources=given)
    return requests.narrowed(study, tuning.seeds, tuning.targets, None, [tuning.metric])


def _searches(tuning: Tuning, study: Study, datasets: Sources) -> Searches:
    searches = {}
    for row in study.expanded_rows():
        given = replace(study.sources, overrides=[*study.sources.overrides, *row.layers])
        with row_context(row.name):
            cfg = load_config(given)
            space, source = search_space(cfg, tuning.ranges), datasets.of(cfg)
            for key, value in ((key, value) for key, each in space.items() for value in each.extremes):
                load_config(replace(given, overrides=[*given.overrides, {key: value}]))
            for target in targets_of(study, cfg, source.dataset):
                seed = study.seeds[0] if study.seeds else cfg.SEED
                data = RunData(changed(cfg, {"SEED": seed, "DATASET.TARGET_DOMAINS": target}), source)
                search = Search(given, data, space, tuning.metric, tuning.rule == RULES[0])
                searches[row.name, target_label(target)] = search
    return searches


def _home(folder: Path, study: Study, row: str, target: str) -> Path:
    """A user's names cannot lead out of the folder."""
    names = [target, row] if study.rows[1:] else [target]
    return folder.joinpath(
        *(re.sub(r"[^\w +-]", lambda found: f"%{ord(found[0]):02X}", each) for each in names)
    )


def _write_choice(home: Path, search: Search, config_files: Sequence[str]) -> None:
    base = [str(Path(name).resolve()) if Path(name).is_file() else name for name in config_files]
    settings = {"TRAINER.NAME": search.data.cfg.TRAINER.NAME} | search.best.settings
    text = yaml.safe_dump(
        {"_BASE_": base} | settings if base else settings, sort_keys=False, allow_unicode=True
    )
    write_output(home / "best.yaml", text)
    folds = [" + ".join(fold) or "in-domain" for fold in search.folds]
    lines: list[list[Any]] = [["trial", "state", *search.space, *folds, "mean"]]
    for each in search.candidates:
        scores = [*each.scores, *[None] * (len(folds) - len(each.scores))]
        mean = fmean(each.scores) if each.state == "complete" else None
        lines.append([each.trial.number + 1, each.state, *each.settings.values(), *scores, mean])
    write_csv(home / "trials.csv", lines)


def _tuned_study(tuning: Tuning, study: Study, searches: Searches) -> Study:
    rows = [
        replace(
            row,
            by_target={
                target: search.best.settings
                for (name, target), search in searches.items()
                if name == row.name
            },
        )
        for row in study.rows
    ]
    rules = dict.fromkeys(RULES[0] if search.folds[0] else RULES[1] for search in searches.values())
    counts = sorted(search.label_count for search in searches.values())
    labels = " to ".join(dict.fromkeys(f"{count:,}" for count in (counts[0], counts[-1])))
    seed = next(iter(searches.values())).data.cfg.SEED
    note = (
        f"Each row's settings for each target are the best of {tuning.trials} trials by {' or '.join(rules)} "
        f"validation, which used the {labels} training and validation labels of seed {seed}."
    )
    return replace(study, rows=rows, notes=[note])
