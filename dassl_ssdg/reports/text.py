"""Reports for the terminal and in Markdown."""

import re
import textwrap
from collections.abc import Sequence

from tabulate import tabulate

from dassl_ssdg.reports.grid import make_grid
from dassl_ssdg.reports.tables import Section

# An underscore inside a word is never emphasis, so names such as multi_task stay readable.
MARKDOWN_SPECIAL = re.compile(r"[\\`*<>|&~$#]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])")


def terminal(sections: Sequence[Section]) -> str:
    """Parts are numbered, to keep the table narrow, and a star marks the best."""
    blocks = []
    for section in sections:
        for table in section.tables:
            grid = make_grid(section, table)
            headers = ["", *map(str, range(1, len(grid.parts) + 1)), *grid.headers[len(grid.parts) + 1 :]]
            rows = [[_printable(cell.words) + " *" * cell.bold for cell in row] for row in grid.rows]
            blocks.append(
                f"{section.layout.title}: {table.caption}\n{tabulate(rows, headers, disable_numparse=True)}"
            )
        legend = ", ".join(f"{number} {part}" for number, part in enumerate(section.parts, 1))
        notes = [f"Parts: {legend}."] * bool(legend) + section.notes
        blocks.append(
            "\n".join(textwrap.fill(_printable(note), 110, subsequent_indent="  ") for note in notes)
        )
    return "\n\n".join(blocks)


def markdown(sections: Sequence[Section]) -> str:
    blocks = []
    for section in sections:
        blocks.append(f"## {_escape(section.layout.title)}")
        for table in section.tables:
            grid = make_grid(section, table)
            rows = [
                [f"**{_escape(cell.words)}**" if cell.bold else _escape(cell.words) for cell in row]
                for row in grid.rows
            ]
            body = tabulate(rows, list(map(_escape, grid.headers)), "github", disable_numparse=True)
            blocks += [_escape(table.caption), body]
        blocks.append("\n".join(f"- {_escape(note)}" for note in section.notes))
    return "\n\n".join(blocks) + "\n"


def _printable(words: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in words)


def _escape(words: str) -> str:
    return MARKDOWN_SPECIAL.sub(r"\\\g<0>", _printable(words))
