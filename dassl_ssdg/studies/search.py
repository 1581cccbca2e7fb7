"""One method's search for its settings, with one target left out. No run of it opens a target's image.

Optuna's state is never stored. It is seeded, and runs are found again by what they compute, so a search that
was cut is simply made again, and trains only what is missing.
"""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import optuna

from dassl_ssdg.config import ConfigSources
from dassl_ssdg.config.parts import settings_of
from dassl_ssdg.core.errors import DivergedError, InputError
from dassl_ssdg.core.formats import FAILURE_FILE
from dassl_ssdg.core.seeding import derive_seed
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.reports.runs import LOWER_IS_BETTER, ResultStore
from dassl_ssdg.studies.plan import Plan, Sources, make_plan
from dassl_ssdg.studies.search_space import Range
from dassl_ssdg.studies.study import Row, Study

RANDOM_TRIALS = 8  # before the sampler has enough scores to model
UNPRUNED_TRIALS = 4


@dataclass
class Candidate:
    """A trial, with its score on each fold so far."""

    trial: optuna.Trial
    settings: dict[str, Any]
    scores: list[float] = field(default_factory=list)
    state: str = "running"


class Search:
    """A fold is the list of source domains that validate; an empty one validates within the sources."""

    def __init__(
        self, given: ConfigSources, data: RunData, space: dict[str, Range], metric: str, by_domain: bool
    ) -> None:
        self.data, self.space, self.metric = data, space, f"val.{metric}"
        self.folds = [[name] for name in data.sources] if by_domain and data.sources[1:] else [[]]
        self.sign = -1 if metric.endswith(LOWER_IS_BETTER) else 1
        self.candidates: list[Candidate] = []
        blind = {
            "SEED": data.cfg.SEED,
            "DATASET.SOURCE_DOMAINS": data.sources,
            "DATASET.TARGET_DOMAINS": data.cfg.DATASET.TARGET_DOMAINS,
            "TEST": {"NO_TEST": True, "PSEUDO_LABELS": False, "GROUP_BY": [], "SHIFTS": []},
        }
        self.given = replace(given, overrides=[*given.overrides, blind])
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        seed = derive_seed(data.cfg.SEED, "search") % 2**32
        self.study = optuna.create_study(
            direction="maximize",
            sampler=optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=UNPRUNED_TRIALS),
        )
        # The config's own values go first, so that the choice is never worse than they are on validation.
        own = {each.key.upper(): each.value for each in settings_of(data.cfg)}
        first = {key: each.spelling(own.get(key.upper())) for key, each in space.items()}
        self.study.enqueue_trial({key: value for key, value in first.items() if value is not None})

    @property
    def running(self) -> list[Candidate]:
        return [each for each in self.candidates if each.state == "running"]

    @property
    def best(self) -> Candidate:
        complete = [each for each in self.candidates if each.state == "complete"]
        if not complete:
            raise DivergedError(f"Every trial of {self.data.cfg.TRAINER.NAME} diverged. Search lower rates.")
        return max(complete, key=lambda each: self.sign * fmean(each.scores))

    @property
    def label_count(self) -> int:
        """The labels on which trials were trained or scored."""
        return len(self.data.split.labeled) + len(self.data.contents.val)

    def propose(self, count: int) -> None:
        for trial in (self.study.ask() for _ in range(count)):
            settings = {key: each.draw(trial, key) for key, each in self.space.items()}
            self.candidates.append(Candidate(trial, settings))

    def plan(self, folder: Path, sources: Sources) -> Plan:
        """The next fold of every running trial."""
        rows = [
            Row(
                f"trial {each.trial.number + 1}",
                [each.settings, {"DATASET.VAL_DOMAINS": self.folds[len(each.scores)]}],
            )
            for each in self.running
        ]
        study = Study("search", "", self.given, rows, metrics=[self.metric], shows_zero_shot=False)
        return make_plan(study, folder, sources)

    def record(self, plan: Plan) -> None:
        """Reads the plan's scores, and ends the trials that are complete, hopeless or have diverged."""
        results = ResultStore(plan.results.folder)
        for candidate, cell in zip(self.running, plan.layout.cells, strict=True):
            run, failure = results.get(cell.run, cell.scoring), results.failure(cell.run)
            if run is None and failure.startswith(DivergedError.__name__):
                candidate.state = "diverged"
                self.study.tell(candidate.trial, -math.inf)
            elif run is None:  # to count it as a bad score would let an accident make the choice
                raise InputError(f"A trial failed: {failure} See {results.folder / cell.run / FAILURE_FILE}.")
            elif (score := run.value(self.metric, cell.fusion)) is None:
                raise InputError(f"{run.path} has no {self.metric}. Raise DATASET.VAL_PERCENT.")
            else:
                self._advance(candidate, score)

    def _advance(self, candidate: Candidate, score: float) -> None:
        candidate.scores.append(score)
        trial, mean = candidate.trial, self.sign * fmean(candidate.scores)
        trial.report(mean, len(candidate.scores))
        if len(candidate.scores) == len(self.folds):
            candidate.state = "complete"
            self.study.tell(trial, mean)
        elif trial.should_prune():
            candidate.state = "pruned"
            self.study.tell(trial, state=optuna.trial.TrialState.PRUNED)
