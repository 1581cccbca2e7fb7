"""Which run fills which cell of a table. A study's folder keeps this under studies/."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.core.files import read_json, write_json
from dassl_ssdg.core.formats import STUDY_VERSION, read_version
from dassl_ssdg.core.seeding import short_digest

AVERAGE = "average"


@dataclass(frozen=True)
class Cell:
    """`run` is a folder within the report's; `fusion` is `auto` for the run's own.

    `scoring` names the test keys and test images, where a run may have been scored under several.
    """

    row: str
    budget: str
    target: str
    seed: int
    run: str
    fusion: str = "auto"
    scoring: str = ""

    @property
    def label(self) -> str:
        return ", ".join(filter(None, (self.row, self.budget, self.target, f"seed {self.seed}")))


@dataclass(frozen=True)
class RowHeading:
    """A row. Each of `published` is a budget, a metric, a target and the number."""

    name: str
    parts: list[str]
    published: list[tuple[str, str, str, float]] = field(default_factory=list)
    series: str = ""
    value: str = ""


@dataclass(frozen=True)
class Layout:
    name: str
    title: str
    rows: list[RowHeading]
    cells: list[Cell]
    budgets: list[str]
    targets: list[str]
    seeds: list[int]
    metrics: list[str]
    reference: str
    swept: str = ""
    published_in: str = ""
    notes: list[str] = field(default_factory=list)
    root: str = ""


def file_name(name: str, details: object) -> str:
    """Studies that differ in any of the details do not replace each other's file."""
    return f"{re.sub(r'[^A-Za-z0-9_]+', '-', name)[:60]}-{short_digest(details)[:8]}"


def target_label(domains: Sequence[str]) -> str:
    label = " + ".join(domains) or "test"
    return f"{label} (domain)" if label == AVERAGE else label


@contextmanager
def editing(folder: Path) -> Iterator[None]:
    """One process at a time writes a folder's tables."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".report.lock"):
            yield
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error


def layout_file(folder: Path, layout: Layout) -> Path:
    return folder / "studies" / f"{layout.name}.json"


def save_layout(folder: Path, layout: Layout) -> None:
    write_json(layout_file(folder, layout), {"format": STUDY_VERSION} | asdict(layout))


def load_layouts(folder: Path) -> list[Layout]:
    return [_load(path) for path in sorted((folder / "studies").glob("*.json"))]


def _load(path: Path) -> Layout:
    content = read_json(path)
    version = read_version(content.pop("format", None), STUDY_VERSION, path)
    try:
        rows = [RowHeading(**each) for each in content.pop("lines" if version == 1 else "rows")]
        content.update(name=path.stem, rows=rows, cells=[Cell(**each) for each in content["cells"]])
        return Layout(**content)
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Run its study again to rewrite it.") from error
