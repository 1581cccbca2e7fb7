"""Names that people type in several ways."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence

from dassl_ssdg.core.errors import InputError

# These can only mean that a value is not known.
BLANKS = {"unlabeled", "unlabelled", "no label", "nan", "null", "#n/a", "<na>", "?"}
# These may mean that, or may be names.
PLACEHOLDERS = {"na", "n/a", "n.a.", "none", "unknown", "unk", "missing", "undefined", "tbd", "-", "--", "-1"}
SIGN_PAIRS = ({"-1", "1"}, {"-1", "+1"}, {"-", "+"})


def loose(name: str) -> str:
    """A form without what typing and spreadsheets change: case, spacing, leading zeros and a final .0."""
    name = "".join(filter(str.isprintable, " ".join(name.casefold().split())))
    number = re.fullmatch(r"(-?)0*(\d+)([.,]0*)?", name)
    return number[1] + number[2] if number else name


def tidy(name: str) -> str:
    """Without outer spaces, and with accents composed, which macOS and Windows store differently.

    A byte of a file's name that is no UTF-8 is spelled out, as in \\xe9, so that the name can be written.
    """
    text = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", text.strip())


def refuse_lookalikes(kind: str, places: Mapping[str, str]) -> None:
    """`places` says where each name first stands. To join or to part two such names would be a guess."""
    first: dict[str, str] = {}
    for name in places:
        typed = unicodedata.normalize("NFKC", name).rstrip(".,;")  # full-width letters, a stray stop
        other = first.setdefault(loose(typed), name)
        if other != name:
            raise InputError(
                f"The {kind} '{other}' ({places[other]}) and '{name}' ({places[name]}) look like one. "
                "Spell them alike or, if they really differ, set DATASET.EXACT_NAMES on."
            )


def is_placeholder(name: str) -> bool:
    return loose(name) in BLANKS or loose(name) in PLACEHOLDERS


def blank_names(kind: str, places: Mapping[str, str], missing: Sequence[str], exact: bool) -> set[str]:
    """The names that stand for no value. `missing` are known to; one that may or may not is refused."""
    marks = {*map(loose, missing), *(() if exact else BLANKS)}
    blanks = {name for name in places if loose(name) in marks}
    others = {loose(name): name for name in places if name not in blanks}
    if exact or set(others) in SIGN_PAIRS:
        return blanks
    if "-1" in others and not _has_numbers(others.keys() - {"-1"}):
        blanks |= {name for name in places if loose(name) == "-1"}
    for name in places:
        if name not in blanks and is_placeholder(name):
            raise InputError(
                f"The {kind} '{name}' ({places[name]}) may mean that there is none. If so, set "
                f"DATASET.MISSING '{name}'. If it is a name, set DATASET.EXACT_NAMES on."
            )
    return blanks


def _has_numbers(names: Collection[str]) -> bool:
    return any(name.lstrip("+-").isdecimal() for name in names)


def match_class(name: str, classes: Collection[str]) -> str | None:
    """The one class that a typed label stands for. Unlike in a key, a hyphen counts: -1 is not 1."""
    if name in classes:
        return name
    alike = {each for each in classes if loose(each.replace("_", " ")) == loose(name.replace("_", " "))}
    return alike.pop() if len(alike) == 1 else None
