"""The pictures of one run's page, each as a data URL."""

import base64
import io
import warnings
from collections.abc import Sequence

import matplotlib
import numpy as np
from PIL import Image

from dassl_ssdg.evaluation.metrics import CALIBRATION_BINS, Scores
from dassl_ssdg.reports.figure_files import STYLE, UNDATED
from dassl_ssdg.reports.figures import COLOURS, MAX_SERIES, new_panels, shortened

CURVE_POINTS = 200
THUMBNAIL = 192


def curves(labels: np.ndarray, probabilities: np.ndarray, classes: Sequence[str], per_class: Scores) -> str:
    """The ROC curve of each of the largest classes, beside the reliability diagram."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, (roc, reliability) = new_panels(1, 2, 10, 4.4)
        scored = [name for name, each in per_class.items() if "auc" in each]
        shown = sorted(scored, key=lambda name: -per_class[name]["count"])[:MAX_SERIES]
        lines = {}
        for name, colour in zip(shown, COLOURS):
            label, scores = classes.index(name), per_class[name]
            (line,) = roc.plot(*_roc(labels == label, probabilities[:, label]), color=colour)
            lines[f"{shortened(name, 24)} ({scores['auc']:.0f})"] = line
            if "threshold" in scores:
                roc.plot(
                    100 - scores["specificity_at_threshold"],
                    scores["sensitivity_at_threshold"],
                    "o",
                    color=colour,
                )
        roc.legend(lines.values(), lines.keys(), title="Class (AUC)", loc="lower right", frameon=False)
        roc.set(title="ROC", xlabel="100 - specificity (%)", ylabel="Sensitivity (%)")
        confidence, accuracy, sizes = _reliability(labels, probabilities)
        reliability.plot(confidence, accuracy, color=COLOURS[0])
        reliability.scatter(confidence, accuracy, 10 + 400 * sizes / sizes.sum(), color=COLOURS[0])
        reliability.set(title="Reliability", xlabel="Confidence (%)", ylabel="Accuracy (%)")
        for axes in (roc, reliability):
            axes.plot([0, 100], [0, 100], ":", color="grey")
        figure.savefig(content := io.BytesIO(), format="svg", metadata=UNDATED["svg"])
    return _data_url("svg+xml", content)


def thumbnail(pixels: np.ndarray, heat: np.ndarray | None = None) -> str:
    """With `heat`, the picture in grey under its colours."""
    if heat is not None:
        colours = matplotlib.colormaps["inferno"](heat, bytes=True)[..., :3]
        pixels = (0.45 * pixels.mean(2, keepdims=True) + 0.55 * colours).astype(np.uint8)
    image = Image.fromarray(pixels)
    image.thumbnail((THUMBNAIL, THUMBNAIL))
    image.save(content := io.BytesIO(), "JPEG", quality=88)
    return _data_url("jpeg", content)


def _roc(is_positive: np.ndarray, scores: np.ndarray) -> list[np.ndarray]:
    """The percentages of the negatives and of the positives that reach each of some thresholds."""
    sides = [np.sort(scores[~is_positive]), np.sort(scores[is_positive])]
    steps = np.linspace(0, 1, CURVE_POINTS)
    limits = np.unique(
        [*(each for side in sides for each in np.quantile(side, steps, method="lower")), np.inf]
    )
    return [100 * (1 - side.searchsorted(limits) / len(side)) for side in sides]


def _reliability(labels: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    confidence = probabilities.max(1).astype(float).clip(0, 1)
    sizes, sure, right = (
        np.histogram(confidence, CALIBRATION_BINS, (0, 1), weights=each)[0]
        for each in (None, confidence, (probabilities.argmax(1) == labels).astype(float))
    )
    used = sizes > 0
    return 100 * sure[used] / sizes[used], 100 * right[used] / sizes[used], sizes[used]


def _data_url(kind: str, content: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
