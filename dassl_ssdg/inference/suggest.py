"""Which images to label next, and which labels to look at again."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dassl_ssdg.core.errors import InputError
from dassl_ssdg.data.records import Record
from dassl_ssdg.engine.run_data import RunData
from dassl_ssdg.evaluation.evaluator import Evaluator
from dassl_ssdg.feature_cache.cache import inputs_for
from dassl_ssdg.inference.rescoring import own_data
from dassl_ssdg.modeling.model_file import Model, load_model
from dassl_ssdg.runtime.device import isolated
from dassl_ssdg.runtime.executor import accelerate

COLUMNS = ["path", "label", "domain", "group", "file"]
FOLDS = 5
MIN_DOUBT = 0.5  # by how much another class must be likelier than the label


def suggestions(path: Path, count: int, wrong: bool, root: str = "") -> list[list[Any]]:
    """A sheet with its header. It holds no hidden label, and no test image."""
    if count < 1:
        raise InputError(f"--count must be 1 or more, not {count}.")
    model = load_model(path)
    data = own_data(model, path, root)

    def cells(record: Record) -> list[Any]:
        return [record.path, "", record.domain, record.group, str(data.dataset.folder / record.path)]

    if wrong:
        records = data.split.labeled + data.contents.val
        doubts = doubtful_labels(_outputs(model, data, records)[0], records)[:count]
        return [[*COLUMNS, "present_label", "likelier_label", "doubt"]] + [
            [
                *cells(records[row]),
                model.classes[records[row].label],
                model.classes[likelier],
                round(doubt, 3),
            ]
            for row, likelier, doubt in doubts
        ]
    if not (records := data.split.unlabeled):
        raise InputError("Every training image of this run has a label. Add rows with none to its data.")
    rows = worth_labeling(*_outputs(model, data, records), records, data.split.labeled)
    return [COLUMNS, *(cells(records[row]) for row, _ in zip(rows, range(count)))]


def worth_labeling(
    features: np.ndarray, probabilities: np.ndarray, records: Sequence[Record], labeled: Sequence[Record]
) -> Iterator[int]:
    """Rows, the best first, and at most one of a group.

    Each turn goes to the class with the fewest labels so far, since rare classes limit balanced accuracy. It
    takes the image that is likeliest to be of that class, discounted for the share of that class's earlier
    picks which its domain has had, and for its likeness to those picks.
    """
    counts = np.bincount([each.label for each in labeled], minlength=probabilities.shape[1]).astype(float)
    domains = np.unique([each.domain for each in records], return_inverse=True)[1]
    groups = np.unique([each.group or each.path for each in records], return_inverse=True)[1]
    known = {each.group for each in labeled} - {""}
    worth = np.array([0.1 if each.group in known else 1.0 for each in records])  # its label is likely known
    features = features - features.mean(0)
    features /= np.linalg.norm(features, axis=1, keepdims=True).clip(1e-12)
    novelty, picks = np.ones(len(records)), np.ones((len(counts), domains.max() + 1))
    while worth.any():
        label = counts.argmin()
        spread = 1 - picks[label, domains] / (picks[label].sum() + 1)
        row = int((worth * (probabilities[:, label] * novelty * spread + 1e-12)).argmax())
        yield row
        counts[label] += 1
        picks[label, domains[row]] += 1
        worth[groups == groups[row]] = 0
        novelty = np.minimum(novelty, (1 - features @ features[row]).clip(0))


def doubtful_labels(features: np.ndarray, records: Sequence[Record]) -> list[tuple[int, int, float]]:
    """Rows, each with a likelier class and by how much, the most doubtful first.

    A network learns its wrong labels too. So each image is judged by a linear probe that did not see its
    group.
    """
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GroupKFold

    labels, groups = np.array([each.label for each in records]), [each.group or each.path for each in records]
    if len(set(groups)) < FOLDS or len(set(labels)) < 2:
        raise InputError(
            f"Checking labels against each other takes {FOLDS} groups or more, of two classes or more."
        )
    features = features - features.mean(0)
    features /= np.sqrt(np.square(features).sum(1).mean()).clip(1e-12)
    doubts = []
    for taught, judged in GroupKFold(FOLDS).split(features, labels, groups):
        if len(set(labels[taught])) > 1:
            probe = LogisticRegression(C=10, max_iter=1000).fit(features[taught], labels[taught])
            for row, found in zip(judged.tolist(), probe.predict_proba(features[judged])):
                if len(own := found[probe.classes_ == labels[row]]) and found.max() - own[0] >= MIN_DOUBT:
                    doubts.append((row, int(probe.classes_[found.argmax()]), float(found.max() - own[0])))
    return sorted(doubts, key=lambda each: -each[2])


def _outputs(model: Model, data: RunData, records: Sequence[Record]) -> tuple[np.ndarray, np.ndarray]:
    """The features and the probabilities."""
    images = data.open("suggested", records, data.test_geometry)
    with isolated(data.device):
        accelerate(model.network, data.device)
        evaluator = Evaluator(model.network, model.classes, data.cfg, inputs_for(model.network, data.cfg))
        pairs = [
            (prediction.features.overall.cpu().numpy(), fused[evaluator.fusion])
            for prediction, fused in evaluator.predict(evaluator.batches(images))
        ]
    features, probabilities = map(np.concatenate, zip(*pairs))
    return features, probabilities
