"""Result files, and the metrics that can be read from them."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dassl_ssdg.core.errors import InputError, suggest
from dassl_ssdg.core.files import read_json
from dassl_ssdg.core.formats import FAILURE_FILE, RESULT_FILE, RESULT_VERSION, SCORES_PREFIX, read_version
from dassl_ssdg.core.seeding import short_digest

BRIEF_SCORES = ("accuracy", "balanced_accuracy", "macro_precision", "macro_recall", "macro_f1")
SCORES = (*BRIEF_SCORES, "auc", "calibration_error", "unscaled_calibration_error")
CLINICAL_SCORES = (
    "sensitivity",
    "specificity",
    "auc",
    "sensitivity_at_threshold",
    "specificity_at_threshold",
)
CLASS_SCORES = ("precision", "recall", "f1", *CLINICAL_SCORES)
SHIFTS = ("style", "corruption", "background")
LOWER_IS_BETTER = ("calibration_error", "seconds_per_step")
# Each metric's path in a result.
METRICS = {
    **{name: ("test", name) for name in SCORES},
    **{f"val.{name}": ("val", name) for name in SCORES},
    **{f"{shift}.{name}": ("test", "shifts", shift, name) for shift in SHIFTS for name in BRIEF_SCORES},
    **{f"pseudo_labels.{name}": ("pseudo_labels", "all", name) for name in BRIEF_SCORES},
    **{f"kept.{name}": ("pseudo_labels", "kept", name) for name in BRIEF_SCORES},
    "keep_rate": ("pseudo_labels", "keep_rate"),
    "seconds_per_step": ("seconds_per_step",),
}
REQUIRED = {
    "trainer": str,
    "dataset": str,
    "source_domains": list,
    "target_domains": list,
    "seed": int,
    "steps": int,
}


def metric_path(name: str) -> tuple[str, ...]:
    """Where a result holds the metric. Of `epochs`, the last is meant."""
    if name in METRICS:
        return METRICS[name]
    if found := re.fullmatch(r"(accuracy|balanced_accuracy|auc)\.(low|high)", name):
        return "test", "intervals", *found.groups()
    if found := re.fullmatch(rf"class\.(.+)\.({'|'.join(CLINICAL_SCORES)})\.(low|high)", name):
        return "test", "intervals", "per_class", *found.groups()
    if found := re.fullmatch(rf"(val\.)?class\.(.+)\.({'|'.join(CLASS_SCORES)})", name):
        return "val" if found[1] else "test", "per_class", found[2], found[3]
    if found := re.fullmatch(rf"group\.([^=]+)=(.*)\.({'|'.join(BRIEF_SCORES)})", name):
        return "test", "groups", *found.groups()
    if found := re.fullmatch(r"train\.(.+)", name):
        return "epochs", "train", found[1]
    forms = "class.NAME.sensitivity, accuracy.low, group.COLUMN=VALUE.accuracy and train.loss/supervised"
    raise InputError(f"Unknown metric '{name}'. {suggest(name, METRICS)} Others read like {forms}.")


def is_percentage(metric: str) -> bool:
    return metric_path(metric)[0] not in ("seconds_per_step", "epochs")


def dig(tree: Any, *path: str) -> Any:
    """The value at a path, or None if the way ends early."""
    for key in path:
        tree = tree.get(key) if isinstance(tree, dict) else None
    return tree


@dataclass(frozen=True)
class Run:
    path: Path
    result: dict[str, Any]

    @property
    def fingerprint(self) -> str:
        """Equal for runs on one split of the same pictures, which can be paired."""
        return f"{self.result['split']['fingerprint']} {self.result.get('data')}"

    @property
    def is_verified(self) -> bool:
        """Whether it records its data and code, which runs of version 0.1.0 do not."""
        return bool(self.result.get("identity"))

    @property
    def config(self) -> dict[str, Any]:
        return self.result.get("config") or {}

    @property
    def fusions(self) -> list[str]:
        return list(dig(self.result, "test", "fusions") or dig(self.result, "val", "fusions") or [])

    def scores(self, portion: str, fusion: str) -> Any:
        """Those of `test` or `val`. A network with no local tasks has one prediction under every name."""
        return dig(self.result, portion, "fusions", fusion) or self.result.get(portion)

    def value(self, metric: str, fusion: str = "auto") -> float | None:
        portion, *rest = metric_path(metric)
        is_own = fusion == dig(self.result, portion, "fusion")  # only that one has intervals
        scores = self.result[portion] if is_own else self.scores(portion, fusion)
        number = dig(scores[-1] if portion == "epochs" and scores else scores, *rest)
        if number is not None and (type(number) not in (int, float) or not math.isfinite(number)):
            raise InputError(
                f"{self.path} is damaged: its {metric} is {number!r}. Delete it to score the run anew."
            )
        return None if number is None else float(number)


def scoring_name(scoring: dict[str, str]) -> str:
    return f"{SCORES_PREFIX}{short_digest(scoring)[:8]}"


def read_run(path: Path) -> Run:
    result = read_json(path)
    read_version(result.get("format"), RESULT_VERSION, path)
    lacking = [key for key, kind in REQUIRED.items() if not isinstance(result.get(key), kind)]
    lacking += ["split"] * (dig(result, "split", "fingerprint") is None)
    lacking += ["test"] * (result.get("test", {}) is not None and dig(result, "test", "accuracy") is None)
    if lacking:
        raise InputError(f"{path} is damaged: it has no valid {lacking[0]}. Delete it to score the run anew.")
    return Run(path, result)


class ResultStore:
    """The runs under a folder, each read once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._runs: dict[str, Run] = {}

    def get(self, name: str, scoring: str = "") -> Run | None:
        """A run's first scores lie in its own folder, and any under another `scoring` in one of that name."""
        path = self.folder / name / RESULT_FILE
        if name and name not in self._runs and path.exists():
            self._runs[name] = read_run(path)
        run = self._runs.get(name)
        if not (name and scoring) or (run and scoring_name(run.result.get("scoring", {})) == scoring):
            return run
        return self.get(f"{name}/{scoring}")

    def failure(self, name: str) -> str:
        """The first line of the reason why the run failed, if it did."""
        path = self.folder / name / FAILURE_FILE
        return path.read_text("utf-8").partition("\n")[0] if name and path.exists() else ""
