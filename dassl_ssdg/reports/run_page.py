"""The page of one run or evaluation. It is the only output that shows images."""

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from dassl_ssdg.data.records import Record
from dassl_ssdg.evaluation.metrics import Scores, brief_scores
from dassl_ssdg.reports.grid import Grid, Text
from dassl_ssdg.reports.metadata import subsets
from dassl_ssdg.reports.page import html_page, html_table
from dassl_ssdg.reports.run_figures import curves, thumbnail
from dassl_ssdg.reports.runs import CLINICAL_SCORES, dig
from dassl_ssdg.reports.wording import spaced

if TYPE_CHECKING:
    from dassl_ssdg.inference.mistakes import Mistake

OVERALL = ("accuracy", "balanced_accuracy", "macro_f1", "auc", "calibration_error")


def run_page(
    result: dict[str, Any],
    records: Sequence[Record],
    probabilities: np.ndarray,
    mistakes: "Sequence[Mistake]",
) -> str:
    test, classes, labels = result["test"], result["classes"], np.array([each.label for each in records])
    place = ", ".join(result["target_domains"]) or "the test set"
    title = f"{result['trainer']} on {place} ({result['dataset']})"
    picture = curves(labels, probabilities, classes, test["per_class"])
    overall = [[f"{test['count']:,}", *(_with_interval(test, name) for name in OVERALL)]]
    by_class = [
        [
            name,
            f"{scores['count']:,}",
            *(_with_interval(test, "per_class", name, each) for each in CLINICAL_SCORES),
        ]
        for name, scores in test["per_class"].items()
    ]
    html = [
        f"<h1>{escape(title)}</h1>",
        _table(["images", *OVERALL], overall),
        "<h2>Each class against the rest</h2>",
        _table(["class", "images", *CLINICAL_SCORES], by_class),
        f"<ul>{''.join(f'<li>{escape(note)}</li>' for note in _notes(result))}</ul>",
        f'<figure><img alt="ROC and reliability curves" src="{picture}">',
        "<figcaption>A dot on an ROC curve is that class's threshold. A reliable model follows the "
        "diagonal on the right, where a dot's area is its share of the images.</figcaption></figure>",
    ]
    guesses = probabilities.argmax(1)
    for column, members in subsets(records).items():
        found = {value: brief_scores(labels[rows], guesses[rows]) for value, rows in members.items()}
        rows = [
            [value, f"{each['count']:,}", f"{each['accuracy']:.1f}", f"{each['balanced_accuracy']:.1f}"]
            for value, each in found.items()
        ]
        html += [
            f"<h2>By {escape(column)}</h2>",
            _table(["", "images", "accuracy", "balanced_accuracy"], rows),
        ]
    if mistakes:
        html += [
            "<h2>The most confident mistakes</h2>",
            "<p>Beside each image, bright places are those that spoke for the wrong answer (Grad-CAM).</p>",
            f'<div class="gallery">{"".join(_figure(each, classes) for each in mistakes)}</div>',
        ]
    return html_page(title, "\n".join(html))


def _with_interval(test: Scores, *path: str) -> str:
    value, bounds = dig(test, *path), dig(test, "intervals", *path)
    span = " [{low:.1f}, {high:.1f}]".format(**bounds) if bounds else ""
    return "n/a" if value is None else f"{value:.1f}{span}"


def _table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    names = [spaced(name).replace("auc", "AUC").replace("f1", "F1") for name in headers]
    return html_table(Grid([], names, [list(map(Text, row)) for row in rows]))


def _notes(result: dict[str, Any]) -> list[str]:
    test, notes = (
        result["test"],
        ["Scores are in percent. Means over classes are over those that have images here."],
    )
    if bounds := test.get("intervals"):
        notes.append(
            f"Brackets hold 95% intervals from {bounds['resamples']:,} resamples of the "
            f"{bounds['groups']:,} groups "
            "(patients, lesions or single images). They do not cover the luck of training."
        )
    if specificity := test.get("thresholds_specificity"):
        notes.append(
            "Each class's threshold was fixed on validation, where its specificity is "
            f"{100 * specificity:g}%."
        )
    if (temperature := test.get("temperature", 1)) != 1:
        notes.append(
            f"Probabilities are scaled by the temperature {temperature:.2f}, from validation. Without it, "
            f"the calibration error is {test['unscaled_calibration_error']:.1f}."
        )
    return [*notes, *result.get("notes", ())]


def _figure(mistake: "Mistake", classes: Sequence[str]) -> str:
    record, pictures = mistake.record, [thumbnail(mistake.pixels), thumbnail(mistake.pixels, mistake.heat)]
    words = f"{classes[record.label]}, taken for {classes[mistake.guess]} ({mistake.confidence:.0%})"
    images = " ".join(f'<img alt="{escape(words)}" src="{each}">' for each in pictures)
    return (
        f"<figure>{images}<figcaption><b>{escape(words)}</b><br>{escape(record.path)}</figcaption></figure>"
    )
