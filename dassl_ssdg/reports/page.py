"""The report as one HTML file that needs nothing beside it."""

import base64
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path

from dassl_ssdg.reports.grid import Grid, Text, make_grid
from dassl_ssdg.reports.sheets import run_records
from dassl_ssdg.reports.tables import Section

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; max-width: 82rem; margin: auto; padding: 1rem }
section + section { border-top: 1px solid #ccd; margin-top: 3rem }
.scroll { overflow-x: auto }
table { border-collapse: collapse; border-block: 2px solid; font-size: 14px }
td { font-variant-numeric: tabular-nums }
th, td { padding: .25rem .55rem; text-align: left; white-space: nowrap }
th { border-bottom: 1px solid; vertical-align: bottom }
th span { writing-mode: vertical-rl; rotate: 180deg; font-weight: 400 }
th:has(span), td.tick { padding-inline: .1rem; text-align: center }
tbody tr:nth-child(even) { background: #f3f5f9 }
ul, figcaption { color: #4a5363; font-size: 13px }
figure { margin: 1.5rem 0 }
img { max-width: 100% }
summary { cursor: pointer }
.gallery { display: flex; flex-wrap: wrap; gap: 0 1.5rem }
.gallery figure { margin: .5rem 0; width: 24.5rem; overflow-wrap: anywhere }
.gallery img { width: 12rem }
"""


def document(sections: Sequence[Section], pictures: Sequence[Mapping[str, Path]]) -> str:
    """`pictures` holds, for each section, its SVG files by caption."""
    body = "\n".join(map(_section, sections, pictures))
    return html_page(sections[0].layout.title, body)


def html_page(title: str, body: str) -> str:
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{STYLE}</style></head>\n<body>{body}</body></html>\n"
    )


def _section(section: Section, pictures: Mapping[str, Path]) -> str:
    html = [f"<section><h1>{escape(section.layout.title)}</h1>"]
    html += [
        f"<h3>{escape(table.caption)}</h3>{html_table(make_grid(section, table))}" for table in section.tables
    ]
    html.append(f"<ul>{''.join(f'<li>{escape(note)}</li>' for note in section.notes)}</ul>")
    html.append(f"<details><summary>Every run</summary>{html_table(_runs(section))}</details>")
    for caption, path in pictures.items():
        source = f"data:image/svg+xml;base64,{base64.b64encode(path.read_bytes()).decode()}"
        html.append(
            f'<figure><img alt="{escape(caption)}" src="{source}">'
            f"<figcaption>{escape(caption)}</figcaption></figure>"
        )
    return "\n".join([*html, "</section>"])


def _runs(section: Section) -> Grid:
    records, metrics = run_records(section), section.layout.metrics
    names = ["row", *["budget"] * any(section.layout.budgets), "target", "seed", *metrics, "folder"]

    def words(record: Mapping[str, object], name: str) -> str:
        if record[name] is None:
            return "n/a" if record["finished"] else "unfinished"
        return f"{record[name]:.2f}" if name in metrics else str(record[name])

    return Grid([], names, [[Text(words(record, name)) for name in names] for record in records])


def html_table(grid: Grid) -> str:
    def is_tick(place: int) -> bool:
        return 0 < place <= len(grid.parts)

    def cell(place: int, text: Text) -> str:
        words = f"<b>{escape(text.words)}</b>" if text.bold else escape(text.words)
        return f'<td class="tick">{words}</td>' if is_tick(place) else f"<td>{words}</td>"

    names = (
        f"<span>{escape(name)}</span>" if is_tick(place) else escape(name)
        for place, name in enumerate(grid.headers)
    )
    head = "".join(f"<th>{name}</th>" for name in names)
    body = "\n".join(f"<tr>{''.join(cell(*each) for each in enumerate(row))}</tr>" for row in grid.rows)
    return f'<div class="scroll"><table><thead><tr>{head}</tr></thead><tbody>\n{body}</tbody></table></div>'
