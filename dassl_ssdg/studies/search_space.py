"""The settings that a search may vary, and their ranges."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dassl_ssdg.config import Config
from dassl_ssdg.config.parts import parts_of
from dassl_ssdg.core.errors import InputError

RATE_FACTOR = 50  # by default a rate is sought from this many times below the config's to as many above
# With another value of one of these, a trial would be scored on other images, or be another method.
FIXED_KEYS = ("DATASET", "SEED", "OUTPUT_DIR", "TRAINER.NAME", "TEST.NO_TEST")


@dataclass(frozen=True)
class Range:
    """Choices if it has `choices`; otherwise the numbers from `low` to `high`, whole if both are."""

    choices: tuple[str, ...] = ()
    low: float = 0
    high: float = 0

    @property
    def extremes(self) -> Sequence[Any]:
        return self.choices or (self.low, self.high)

    def draw(self, trial: Any, key: str) -> Any:
        """`trial` is Optuna's. A range over a factor of ten or more is searched on a log scale."""
        if self.choices:
            return trial.suggest_categorical(key, self.choices)
        log = 0 < 10 * self.low <= self.high
        if isinstance(self.low, int) and isinstance(self.high, int):
            return trial.suggest_int(key, self.low, self.high, log=log)
        rounded = float(f"{trial.suggest_float(key, self.low, self.high, log=log):.3g}")
        return min(max(rounded, self.low), self.high)

    def spelling(self, value: Any) -> Any:
        """A config's value as this range holds it; None if it lies outside."""
        if self.choices:
            return str(value) if str(value) in self.choices else None
        return value if type(value) in (int, float) and self.low <= value <= self.high else None


def read_range(key: str, text: str | Sequence[Any]) -> Range:
    """Reads `LOW..HIGH`, `A,B,C`, or a list of choices."""
    if any(f"{key.upper()}.".startswith(f"{fixed}.") for fixed in FIXED_KEYS) or key.upper() == "TRAINER":
        raise InputError(f"{key} cannot be searched: all trials must be one method on the same data.")
    low, dots, high = text.partition("..") if isinstance(text, str) else ("", "", "")
    if not dots:
        words = text.split(",") if isinstance(text, str) else text
        choices = tuple(dict.fromkeys(filter(None, (str(word).strip() for word in words))))
        if len(choices) > 1:
            return Range(choices)
    else:
        try:
            ends = [int(end) if end.strip().isdigit() else float(end) for end in (low, high)]
            if ends[0] < ends[1] and all(map(math.isfinite, ends)):
                return Range((), *ends)
        except ValueError:
            pass
    raise InputError(f"The range of {key} must read like 1e-4..1e-1 or like 0.8,0.9,0.95, not {text!r}.")


def search_space(cfg: Config, asked: Mapping[str, str | Sequence[Any]]) -> dict[str, Range]:
    """With nothing asked for: the learning rates, and whatever the config's parts offer."""
    if asked:
        return {key: read_range(key, text) for key, text in asked.items()}
    rates = {"OPTIM.LR": cfg.OPTIM.LR, "OPTIM.HEAD_LR": cfg.OPTIM.HEAD_LR}
    if cfg.MODEL.BACKBONE.FROZEN and cfg.OPTIM.HEAD_LR:
        del rates["OPTIM.LR"]
    space = {key: Range((), rate / RATE_FACTOR, rate * RATE_FACTOR) for key, rate in rates.items() if rate}
    for place, entry, _ in parts_of(cfg):
        for option, text in getattr(entry.factory, "search_ranges", {}).items():
            space[f"{place}.{option.upper()}"] = read_range(f"{place}.{option}", text)
    return space
