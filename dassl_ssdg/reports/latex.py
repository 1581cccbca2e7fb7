"""Reports as booktabs tables, to be \\input into a paper."""

from collections.abc import Sequence

from dassl_ssdg.reports.grid import TICK, Grid, Text, make_grid
from dassl_ssdg.reports.tables import Section

ESCAPES = str.maketrans(
    {letter: f"\\{letter}" for letter in "_&%$#{}"}
    | {letter: f"{{{letter}}}" for letter in "[]*"}  # after a row's end, these would be read as its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$", TICK: r"$\surd$"}
)
FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def document(sections: Sequence[Section]) -> str:
    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    for section in sections:
        for table in section.tables:
            lines += [
                r"\begin{table}[htbp]",
                r"\centering\setlength{\tabcolsep}{3pt}",
                rf"\caption{{{_escape(section.layout.title)}: {_escape(table.caption)}.}}",
                r"\smallskip",
                FIT,
                *_tabular(make_grid(section, table)),
                r"}\par\smallskip",
                rf"\parbox{{\linewidth}}{{\scriptsize {_escape(' '.join(section.notes))}}}",
                r"\end{table}",
                "",
            ]
    return "\n".join(lines)


def _tabular(grid: Grid) -> list[str]:
    headers = [
        rf"\rotatebox{{90}}{{{_escape(name)}}}" if 0 < place <= len(grid.parts) else _escape(name)
        for place, name in enumerate(grid.headers)
    ]
    return [
        rf"\begin{{tabular}}{{l{'c' * (len(headers) - 1)}}}",
        r"\toprule",
        " & ".join(headers) + r" \\",
        r"\midrule",
        *(" & ".join(map(_cell, row)) + r" \\" for row in grid.rows),
        r"\bottomrule",
        r"\end{tabular}%",
    ]


def _cell(cell: Text) -> str:
    return rf"\textbf{{{_escape(cell.words)}}}" if cell.bold else _escape(cell.words)


def _escape(words: str) -> str:
    return words.translate(ESCAPES)
