"""Names that people type in several ways."""

import re
import unicodedata
from collections.abc import Mapping

from dassl_ssdg.errors import InputError


def loose(name: str) -> str:
    """A form without what typing and spreadsheets change: case, spacing, leading zeros and a final .0."""
    name = "".join(filter(str.isprintable, " ".join(name.casefold().split())))
    number = re.fullmatch(r"0*(\d+)([.,]0*)?", name)
    return number[1] if number else name


def tidy(name: str) -> str:
    """Without outer spaces, and with accents composed, which macOS and Windows store differently."""
    return unicodedata.normalize("NFC", name.strip())


def refuse_lookalikes(kind: str, places: Mapping[str, str]) -> None:
    """`places` says where each name first stands. To join or to part two such names would be a guess."""
    first: dict[str, str] = {}
    for name in places:
        other = first.setdefault(loose(name), name)
        if other != name:
            raise InputError(
                f"The {kind} '{other}' ({places[other]}) and '{name}' ({places[name]}) look like one. "
                "Spell them alike or, if they really differ, set DATASET.EXACT_NAMES on."
            )
