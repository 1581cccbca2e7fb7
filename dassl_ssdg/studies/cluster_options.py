"""From `name=value` words to submitit's parameters."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from dassl_ssdg.config.layers import parse_yaml
from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.options import read_value

DEFAULTS = {"timeout_min": 720, "cpus_per_task": 4, "gpus_per_node": 1, "name": "dassl_ssdg"}
LISTS = ("setup", "teardown", "srun_args")
ON_BY_DEFAULT = ("use_srun",)
OTHER_GPU_REQUESTS = ("gres", "gpus_per_task")
SWITCH_WORDS = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}
# Slurm's forms: minutes, minutes:seconds, hours:minutes:seconds, and days-hours with perhaps the rest.
TIME = re.compile(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?")


def read_options(words: Sequence[str]) -> dict[str, Any]:
    options = {}
    for word in words:
        name, equals, text = word.partition("=")
        if not equals:
            raise InputError(f"The cluster option '{word}' must read name=value.")
        # Only under its general name does a limit replace the default one.
        name = "timeout_min" if name == "slurm_time" else name
        options[name] = _value(name, text)
    return options


def with_defaults(options: Mapping[str, Any]) -> dict[str, Any]:
    """Without what is switched off or asks for no GPU: submitit would write it as `--exclusive=False`."""
    names = {name.removeprefix("slurm_") for name in options}
    names |= {"gpus_per_node"} if names & set(OTHER_GPU_REQUESTS) else set()
    merged = {name: value for name, value in DEFAULTS.items() if name not in names} | dict(options)
    return {
        name: value
        for name, value in merged.items()
        if value or (value is not False and "gpus" not in name) or name.endswith(ON_BY_DEFAULT)
    }


def _value(name: str, text: str) -> Any:
    if name == "timeout_min":
        return _minutes(text)
    if name.endswith(LISTS):
        return read_value(name, text, list[str]) if text.startswith("[") else [text]
    if name.endswith("additional_parameters"):
        values = {key: _scalar(str(each)) for key, each in parse_yaml(text, name).items()}
        return {key: value for key, value in values.items() if value is not False}
    if text.startswith("["):  # Slurm's own lists, such as of partitions, are joined by commas
        return ",".join(read_value(name, text, list[str]))
    return _scalar(text)


def _scalar(text: str) -> Any:
    if re.fullmatch(r"(0|[1-9]\d*)(\.\d+)?", text):
        return float(text) if "." in text else int(text)
    return SWITCH_WORDS.get(text.lower(), text)


def _minutes(text: str) -> int:
    if not (found := TIME.fullmatch(text)):
        raise InputError(f"The time limit '{text}' must read like 90, 12:00:00 or 2-00:00:00.")
    days, *clock = (int(each or 0) for each in found.groups())
    hours, minutes, seconds = clock if found[1] or found[4] else (0, *clock[:2])
    return math.ceil((days * 24 + hours) * 60 + minutes + seconds / 60)
