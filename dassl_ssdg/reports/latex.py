"""Reports as booktabs tables, to be \\input into a paper."""

import re
from collections.abc import Collection, Sequence

from dassl_ssdg.reports.grid import TICK, Grid, Text, common_count, make_grid
from dassl_ssdg.reports.layout import AVERAGE
from dassl_ssdg.reports.tables import Section, Table
from dassl_ssdg.reports.wording import readable, spaced

ESCAPES = str.maketrans(
    {letter: f"\\{letter}" for letter in "_&%$#{}"}
    | {letter: f"{{{letter}}}" for letter in "[]*"}  # after a row's end, these would be read as its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$", TICK: r"$\surd$"}
)
FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
COLUMNS = ("parts", "targets", "average", "difference", "p", "wins")
# Widths in digits of 8 pt type: of a column and of the page in a two-column article, and the least for names.
COLUMN_WIDTH, PAGE_WIDTH, NAME_WIDTH = 54, 110, 24
GAP = 1.4


def document(sections: Sequence[Section], columns: Collection[str] = ()) -> str:
    """By default all `COLUMNS`, but without the parts' ticks where the page has no room for them."""
    tables = [_table(section, table, columns) for section in sections for table in section.tables]
    return "\n".join([r"% Needs \usepackage{booktabs,graphicx}", *tables])


def _table(section: Section, table: Table, columns: Collection[str]) -> str:
    whole = make_grid(section, table, brief=True)
    grid = _chosen(section, whole, columns or COLUMNS)
    if not columns and _width(grid) > PAGE_WIDTH:
        grid = _chosen(section, whole, COLUMNS[1:])
    kind = "table*" if _width(grid, PAGE_WIDTH) > COLUMN_WIDTH else "table"
    count = common_count(section, table)
    seeds = f", over {count} seed{'s' * (count > 1)}" if count else ""
    label = re.sub(r"[^A-Za-z0-9]+", "-", f"{section.layout.name} {table.metric} {table.budget}").strip("-")
    notes = readable(" ".join(section.notes), section.parts).replace(
        " seeds (n).", " seeds." if count else " seeds (n)."
    )
    lines = [
        rf"\begin{{{kind}}}[{'t' if kind == 'table*' else 'htbp'}]",
        r"\centering",
        rf"\caption{{{_escape(readable(section.layout.title))}: {_escape(spaced(table.caption))}{seeds}.}}",
        rf"\label{{tab:{label}}}",
        r"\smallskip\footnotesize\setlength{\tabcolsep}{2.5pt}",
        FIT,
        *_tabular(grid),
        r"}\par\smallskip",
        rf"\parbox{{\linewidth}}{{{_escape(notes)}}}",
        rf"\end{{{kind}}}",
        "",
    ]
    return "\n".join(lines)


def _chosen(section: Section, grid: Grid, columns: Collection[str]) -> Grid:
    """With the names made readable. The only target of a table is its average too."""
    scores = ["average" if name == AVERAGE else "targets" for name in section.columns]
    kinds = [*["parts"] * len(grid.parts), *scores, *COLUMNS[-3:]][: len(grid.headers) - 1]
    wanted = {*columns, *["targets"] * (len(scores) == 1)}
    places = [place for place, kind in enumerate(kinds, 1) if kind in wanted]
    return Grid(
        grid.parts if "parts" in columns else [],
        ["", *(spaced(grid.headers[place]) for place in places)],
        [[Text(readable(row[0].words, grid.parts)), *(row[place] for place in places)] for row in grid.rows],
    )


def _width(grid: Grid, for_names: float = NAME_WIDTH) -> float:
    """Spaces, points and brackets are about half as wide as a digit."""

    def of(words: str) -> float:
        return len(words) - sum(map(words.count, " .,[]()/")) / 2

    columns = list(zip(grid.headers, *([cell.words for cell in row] for row in grid.rows)))
    widths = [max(map(of, column)) for column in columns]
    return (
        min(widths[0], for_names)
        + 2 * len(grid.parts)
        + sum(widths[1 + len(grid.parts) :])
        + GAP * len(widths)
    )


def _tabular(grid: Grid) -> list[str]:
    room = max(NAME_WIDTH, int(PAGE_WIDTH - _width(grid, 0)) - 8)
    headers = [
        rf"\rotatebox{{90}}{{{_escape(name)}}}" if 0 < place <= len(grid.parts) else _escape(name)
        for place, name in enumerate(grid.headers)
    ]
    return [
        rf"\begin{{tabular}}{{l{'c' * (len(headers) - 1)}}}",
        r"\toprule",
        " & ".join(headers) + r" \\",
        r"\midrule",
        *(" & ".join([_name(name.words, room), *map(_number, cells)]) + r" \\" for name, *cells in grid.rows),
        r"\bottomrule",
        r"\end{tabular}%",
    ]


def _name(words: str, room: int) -> str:
    if len(words) <= room:
        return _escape(words)
    return rf"\parbox[t]{{{room / 2:g}em}}{{\raggedright\hangindent=1em {_escape(words)}\strut}}"


def _number(cell: Text) -> str:
    words = re.sub(r"-(?=\d)", "$-$", _escape(cell.words)).replace(r" $\pm$ ", r"\,$\pm$\,")
    return rf"\textbf{{{words}}}" if cell.bold else words


def _escape(words: str) -> str:
    return words.translate(ESCAPES)
