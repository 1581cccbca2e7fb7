"""Keeps the manual's measured tables in step with docs/results.csv, which has a line for each single run.

python tools/results.py                       rewrites the tables in README.md and docs/
python tools/results.py NAME FOLDER [METRIC]  first replaces the table NAME with the runs of a study's folder
"""

import re
import sys
from pathlib import Path

import pandas

CHECKOUT = Path(__file__).parents[1]
DATA = CHECKOUT / "docs/results.csv"
PLACE = re.compile(r"(?s)(<!-- results: ([^>]+) -->\n).*?(<!-- end -->)")


def add_study(name: str, folder: Path, metric: str = "accuracy") -> None:
    """A study with several label budgets gives a table for each, named `NAME, BUDGET`."""
    runs = pandas.read_csv(folder / "runs.csv").dropna(subset=metric)
    runs["table"] = [f"{name}, {budget}" if isinstance(budget, str) else name for budget in runs.budget]
    runs["value"] = runs[metric].round(4)  # tables round again, and 58.746 must not become 58.8
    known = pandas.read_csv(DATA)
    kept = known[~known.table.isin(runs.table)]
    pandas.concat([kept, runs[known.columns].drop_duplicates()]).to_csv(DATA, index=False)


def table(runs: pandas.DataFrame) -> str:
    """Means over seeds. The average is over the seeds that have every target, with their sample deviation."""
    targets, lines = list(runs.target.unique()), []
    for row, own in runs.groupby("row", sort=False):
        values = own.pivot(index="seed", columns="target", values="value").reindex(columns=targets)
        averages = values.dropna().mean(axis=1)
        average = f"{averages.mean():.1f}" + f" ± {averages.std():.1f}" * (len(averages) > 1)
        cells = [*(f"{each:.1f}" for each in values.mean()), *[average] * (len(targets) > 1)]
        lines.append([row, *(cell.replace("nan", "") for cell in cells)])
    header = [
        "",
        *(name.replace("_", " ").capitalize() for name in targets),
        *["Average"] * (len(targets) > 1),
    ]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in [header, ["---"] * len(header), *lines])


def with_tables(text: str) -> str:
    runs = pandas.read_csv(DATA)
    return PLACE.sub(lambda found: found[1] + table(runs[runs.table == found[2]]) + found[3], text)


if __name__ == "__main__":
    if sys.argv[1:]:
        add_study(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:])
    for page in [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")]:
        page.write_text(with_tables(page.read_text("utf-8")), "utf-8")
