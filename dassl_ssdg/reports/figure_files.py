"""A section's figures as SVG and PDF files, drawn again only when its results have changed."""

import warnings
from itertools import product
from pathlib import Path
from typing import Any

from dassl_ssdg import __version__
from dassl_ssdg.core.files import is_unedited, output_path, read_json, write_json
from dassl_ssdg.core.seeding import derive_seed
from dassl_ssdg.reports.tables import Section

# Text stays text, so that the viewer's fonts show any script.
STYLE: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
UNDATED: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def figure_files(section: Section, folder: Path) -> dict[str, Path]:
    """The files by caption."""
    home = folder / "figures" / section.layout.name
    index = home / "index.json"
    times = [run.path.stat().st_mtime_ns for run in section.runs.values()]
    stamp = derive_seed(__version__, section.layout, times)
    known = read_json(index) if index.exists() else {}
    if known.get("stamp") != stamp or not all((home / name).exists() for name in known["files"].values()):
        for name, kind in product(known.get("files", {}).values(), UNDATED):
            if is_unedited(path := home / f"{Path(name).stem}.{kind}"):
                path.unlink()
        known = {"stamp": stamp, "files": _draw(section, home)}
        write_json(index, known)
    return {caption: home / Path(name).name for caption, name in known["files"].items()}


def _draw(section: Section, home: Path) -> dict[str, str]:
    import matplotlib

    from dassl_ssdg.reports.figures import FIGURES

    files = {}
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        for name, draw in FIGURES.items():
            if drawn := draw(section):
                caption, figure = drawn
                files[caption] = f"{name}.svg"
                for kind, metadata in UNDATED.items():
                    with output_path(home / f"{name}.{kind}", b"matplotlib.org" * (kind == "svg")) as scratch:
                        figure.savefig(scratch, format=kind, metadata=metadata)
    return files
