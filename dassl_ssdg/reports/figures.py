"""The figures. Each function returns a caption and a figure, or None if the results hold nothing to draw."""

import textwrap
import zipfile
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.reports.layout import AVERAGE
from dassl_ssdg.reports.runs import dig
from dassl_ssdg.reports.statistics import Summary
from dassl_ssdg.reports.tables import Section
from dassl_ssdg.reports.wording import readable

Drawn = tuple[str, Figure] | None
MAX_SERIES = 20  # past this, lines cannot be told apart
MAX_NAMED_CLASSES = 20
COLOURS = [colormaps["tab20"](place) for place in (*range(0, 20, 2), *range(1, 20, 2))]


def new_panels(rows: int, columns: int, width: float, height: float) -> tuple[Figure, list[Any]]:
    figure = Figure((width, height), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def shortened(name: str, width: int = 48) -> str:
    name = "".join(letter if letter.isprintable() else " " for letter in name)  # XML allows no others
    return name if len(name) <= width else f"{name[: width - 1]}…"


def _label(name: str, width: int = 40) -> str:
    """Wrapped, since the rows of a grid differ only at their ends."""
    return textwrap.fill(shortened(readable(name), 4 * width), width)


def _legend(figure: Figure, handles: Mapping[str, Any]) -> None:
    figure.legend(handles.values(), list(map(_label, handles)), loc="outside right upper", frameon=False)


def differences(section: Section) -> Drawn:
    table = section.tables[0]
    shown = [(row.heading.name, row.difference) for row in table.rows if row.difference][:60]
    if not shown:
        return None
    figure, (axes,) = new_panels(1, 1, 8, 0.9 + 0.2 * sum(2 + _label(name).count("\n") for name, _ in shown))
    for place, (_, each) in enumerate(shown):
        margin = None if each.high is None else each.high - each.mean
        axes.errorbar(each.mean, place, xerr=margin, fmt="o", color=COLOURS[0], capsize=3)
    axes.axvline(0, color="grey", linewidth=1)
    axes.set_yticks(range(len(shown)), [_label(name) for name, _ in shown])
    axes.set(xlabel=table.caption, ylim=(len(shown) - 0.5, -0.5))
    return f"Differences from '{section.layout.reference}', with 95% t intervals.", figure


def _curves(section: Section, panels: Mapping[str, Callable[[Any], float | None]]) -> Figure | None:
    """A line for each row of the first budget: the mean of its runs at each epoch."""
    points: dict[tuple[str, str], dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    rows = [heading.name for heading in section.layout.rows][:MAX_SERIES]
    for cell, run in section.runs.items():
        if cell.budget == section.layout.budgets[0] and cell.row in rows and cell.fusion == "auto":
            for epoch, (title, read) in (
                (each, panel) for each in run.result.get("epochs", ()) for panel in panels.items()
            ):
                if (value := read(epoch)) is not None:
                    points[title, cell.row][epoch["epoch"]].append(value)
    if not any(len(series) > 1 for series in points.values()):  # one epoch makes no curve
        return None
    lines = sum(1 + _label(row).count("\n") for row in {row for _, row in points})
    figure, all_axes = new_panels(1, len(panels), 3 + 3 * len(panels), max(3, 0.5 + 0.2 * lines))
    handles = {}
    for (title, row), series in points.items():
        axes = all_axes[list(panels).index(title)]
        means = list(map(fmean, series.values()))
        (handles[row],) = axes.plot(list(series), means, marker=".", color=COLOURS[rows.index(row)])
        axes.set(title=title, xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _legend(figure, handles)
    return figure


def learning_curves(section: Section) -> Drawn:
    def loss(epoch: Any) -> float:
        return float(sum(value for name, value in epoch["train"].items() if name.startswith("loss/")))

    panels = {
        "training loss": loss,
        "source validation accuracy (%)": lambda epoch: dig(epoch, "val", "accuracy"),
    }
    figure = _curves(section, panels)
    return ("Learning curves: means over targets and seeds.", figure) if figure else None


def pseudo_labels(section: Section) -> Drawn:
    paths = {
        "macro F1, all (%)": ("all", "macro_f1"),
        "macro F1, kept (%)": ("kept", "macro_f1"),
        "kept (%)": ("keep_rate",),
    }

    def reader(path: Sequence[str]) -> Callable[[Any], float | None]:
        return lambda epoch: dig(epoch, "pseudo_labels", *path)

    figure = _curves(section, {title: reader(path) for title, path in paths.items()})
    return ("Pseudo-labels of each epoch's steps, against the hidden labels.", figure) if figure else None


def _trend(section: Section, points: Sequence[tuple[str, str, Summary | None]], label: str) -> Drawn:
    """`points` are a series, a place on the axis and a score."""
    places = list(dict.fromkeys(place for _, place, _ in points))
    series: dict[str, list[tuple[int, float, float]]] = defaultdict(list)
    for name, place, summary in points:
        if summary:
            series[name].append((places.index(place), summary.mean, summary.deviation or 0))
    if len(places) < 2 or not series:
        return None
    figure, (axes,) = new_panels(1, 1, 8, 3.2)
    handles = {
        name: axes.errorbar(*zip(*line), marker="o", capsize=3, color=colour)
        for (name, line), colour in zip(series.items(), COLOURS)
    }
    axes.set_xticks(range(len(places)), [shortened(place, 16) for place in places])
    axes.set(xlabel=label, ylabel=section.layout.metrics[0])
    if any(handles):
        _legend(figure, handles)
    return f"The score by {label}, with the sample deviation over seeds.", figure


def by_budget(section: Section) -> Drawn:
    tables = [table for table in section.tables if table.metric == section.layout.metrics[0]]
    points = [
        (each.heading.name, table.budget, each.summaries[AVERAGE]) for table in tables for each in table.rows
    ]
    return _trend(section, points, "label budget")


def by_swept_value(section: Section) -> Drawn:
    points = [
        (each.heading.series, each.heading.value, each.summaries[AVERAGE]) for each in section.tables[0].rows
    ]
    return _trend(section, points, section.layout.swept)


def confusions(section: Section) -> Drawn:
    totals: dict[str, Any] = {}
    classes: list[str] = []
    for cell, run in section.runs.items():
        counts = dig(run.scores("test" if section.shows_target else "val", cell.fusion), "confusion")
        classes = classes or run.result.get("classes", [])
        if counts and cell.budget == section.layout.budgets[0] and run.result.get("classes") == classes:
            totals[cell.row] = totals.get(cell.row, 0) + np.array(counts)
    shown = list(totals.items())[:12]
    if not shown:
        return None
    columns = min(4, len(shown))
    rows = -(-len(shown) // columns)
    figure, all_axes = new_panels(rows, columns, 0.8 + 2.8 * columns, 3.4 * rows)
    names = [shortened(name, 12) for name in classes] if len(classes) <= MAX_NAMED_CLASSES else []
    for axes, (row, counts) in zip(all_axes, shown):
        image = axes.imshow(
            100 * counts / counts.sum(1, keepdims=True).clip(1), cmap="Blues", vmin=0, vmax=100
        )
        axes.set_title(_label(row, 34), fontsize=9)
        axes.set_xticks(range(len(names)), names, rotation=90)
        axes.set_yticks(range(len(names)), names)
    for axes in all_axes[len(shown) :]:
        axes.set_axis_off()
    figure.colorbar(image, ax=all_axes, shrink=0.8 / rows)
    kind = "Confusion" if section.shows_target else "Confusion on validation"
    return f"{kind}: the percentage of each true class (rows) given each label, over all runs.", figure


def features(section: Section) -> Drawn:
    cell = next((cell for cell in section.runs if cell.row == section.layout.reference), None)
    if cell is None or not (path := section.runs[cell].path.with_name("features.npz")).exists():
        return None
    try:
        with np.load(path) as file:
            vectors, labels, domains = file["features"], file["labels"], file["domains"]
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged. Delete it, or pass --no-figures.") from error
    if not section.shows_target:
        result = section.runs[cell].result
        is_source = ~np.isin(
            domains, result["target_domains"] or domains
        )  # with none, test images hide there
        vectors, labels, domains = vectors[is_source], labels[is_source], domains[is_source]
    if len(vectors) < 5 or vectors.shape[1] < 2 or not np.ptp(vectors, 0).any():
        return None
    from sklearn.manifold import TSNE

    points = TSNE(perplexity=min(30, len(vectors) / 4), random_state=0).fit_transform(vectors)
    figure, all_axes = new_panels(1, 2, 11, 4)
    groupings = {"class": np.array(section.runs[cell].result["classes"])[labels], "domain": domains}
    for axes, (title, names) in zip(all_axes, groupings.items()):
        groups = np.unique(names)
        dots = [
            axes.scatter(*points[names == name].T, s=7, color=COLOURS[at % 20])
            for at, name in enumerate(groups)
        ]
        axes.set(title=f"by {title}", xticks=[], yticks=[])
        if len(groups) <= MAX_NAMED_CLASSES:
            axes.legend(
                dots,
                [shortened(str(name), 20) for name in groups],
                loc="upper left",
                bbox_to_anchor=(1, 1),
                frameon=False,
            )
    return f"t-SNE of validation{' and test' * section.shows_target} features: {cell.label}.", figure


FIGURES = {
    draw.__name__: draw
    for draw in (differences, by_budget, by_swept_value, learning_curves, pseudo_labels, confusions, features)
}
