"""A section's figures as SVG files, drawn again only when its results have changed."""

from pathlib import Path
from typing import Any

from dassl_ssdg import __version__
from dassl_ssdg.files import atomic_path, read_json, write_json
from dassl_ssdg.seeding import derive_seed
from dassl_ssdg.studies.report.tables import Section

STYLE: Any = {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}


def figure_files(section: Section, folder: Path) -> dict[str, Path]:
    """The files by caption."""
    home = folder / "figures" / section.layout.name
    index = home / "index.json"
    times = [run.path.stat().st_mtime_ns for run in section.runs.values()]
    stamp = derive_seed(__version__, section.layout, times)
    known = read_json(index) if index.exists() else {}
    if known.get("stamp") != stamp or not all((home / name).exists() for name in known["files"].values()):
        for name in known.get("files", {}).values():
            (home / Path(name).name).unlink(missing_ok=True)
        known = {"stamp": stamp, "files": _draw(section, home)}
        write_json(index, known)
    return {caption: home / Path(name).name for caption, name in known["files"].items()}


def _draw(section: Section, home: Path) -> dict[str, str]:
    import matplotlib

    from dassl_ssdg.studies.report.figures import FIGURES

    files = {}
    with matplotlib.rc_context(STYLE):
        for name, draw in FIGURES.items():
            if drawn := draw(section):
                caption, figure = drawn
                files[caption] = f"{name}.svg"
                with atomic_path(home / files[caption]) as scratch:
                    figure.savefig(scratch, format="svg", metadata={"Date": None})
    return files
