"""Names as a paper would print them, where there is no room for a config's keys."""

import re
from collections.abc import Iterable

KEY = re.compile(r"\b(?:DATASET|DATALOADER|INPUT|MODEL|OPTIM|TEST|TRAIN|TRAINER)(?:\.\w+)+")
SECTIONS = ("DATASET", "DATALOADER", "MODEL", "OPTIM", "TRAINER", "FILTERS", "LOSSES", "VIEWS", "NAME")


def spaced(name: str) -> str:
    return name.replace("_", " ")


def readable(text: str, parts: Iterable[str] = ()) -> str:
    """`TRAINER.FILTERS.confidence.THRESHOLD` becomes `confidence threshold`. A user's own words stay."""

    def words(key: re.Match[str]) -> str:
        steps = key[0].split(".")
        return spaced(" ".join([each for each in steps if each not in SECTIONS] or steps[:1])).lower()

    for part in parts:
        text = text.replace(part, spaced(part))
    return KEY.sub(words, text)
