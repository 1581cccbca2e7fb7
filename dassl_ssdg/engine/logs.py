"""Everything that a run says: the terminal, log.txt, metrics.jsonl and the loggers."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from tqdm import tqdm

from dassl_ssdg.config import Config, flat_values
from dassl_ssdg.config.layers import flatten
from dassl_ssdg.engine.folder import Result, RunFolder
from dassl_ssdg.engine.loggers import Logger
from dassl_ssdg.engine.train_state import Entry, TrainState


class RunLog:
    def __init__(self, folder: RunFolder, quiet: bool = False, loggers: Sequence[Logger] = ()) -> None:
        self.folder, self.quiet, self.loggers = folder, quiet, loggers

    def say(self, text: str) -> None:
        with self.folder.log.open("a", encoding="utf-8", errors="backslashreplace") as file:
            print(text, file=file)
        if not self.quiet:
            tqdm.write(text)

    @contextmanager
    def opened(self, cfg: Config, first_step: int) -> Iterator[None]:
        with ExitStack() as stack:
            for logger in self.loggers:
                stack.enter_context(logger.opened(self.folder.path, flat_values(cfg), first_step))
            yield

    def progress_bar(self, state: TrainState, total_steps: int) -> tqdm:
        """Also drops what a killed run logged after its last checkpoint."""
        self.folder.rewrite_metrics(state.entries)
        return tqdm(
            total=total_steps, initial=state.step, unit="step", disable=self.quiet or None, leave=False
        )

    def record(self, entry: Entry, line: str) -> None:
        with self.folder.metrics.open("a", encoding="utf-8") as file:
            print(json.dumps(entry), file=file)
        self.log_scalars(entry["kind"], entry, entry["step"])
        self.say(line)

    def log_scalars(self, kind: str, tree: Mapping[str, Any], step: int) -> None:
        scalars = {
            f"{kind}/{name.replace('.', '/')}": each
            for name, each in flatten(tree)
            if isinstance(each, float)
        }
        for logger in self.loggers:
            logger.log(scalars, step)


def step_line(entry: Entry, total_steps: int, seconds_left: float) -> str:
    values = " ".join(f"{name.removeprefix('loss/')} {value:.4f}" for name, value in entry["train"].items())
    left = tqdm.format_interval(seconds_left)
    return f"step [{entry['step']}/{total_steps}] eta {left} lr {entry['lr']:.2e} {values}"


def epoch_line(entry: Entry, epochs: int) -> str:
    words = [f"epoch [{entry['epoch']}/{epochs}]"]
    if entry["val"]:
        words.append(f"validation {entry['val']['accuracy']:.1f}%")
    if entry["pseudo_labels"]:
        words.append(_pseudo_label_words(entry["pseudo_labels"]))
    return " ".join(words)


def result_lines(result: Result) -> str:
    """The closing lines. Dassl's parse_test_res.py looks for the one that starts with `* accuracy:`."""
    lines = (
        [f"On the whole pool: {_pseudo_label_words(result['pseudo_labels'])}"]
        if result.get("pseudo_labels")
        else []
    )
    if result["val"]:
        lines.append(f"Validation: {_brief(result['val'])}")
    if overlap := result.get("test_images_seen_in_training"):
        lines.append(f"{overlap} test images are identical to training images; the benchmark keeps them.")
    if test := result["test"]:
        lines += [
            f"=> result on {', '.join(result['target_domains']) or 'the ' + result['split']['test_origin']}",
            f"* total: {test['count']:,}",
            f"* correct: {round(test['count'] * test['accuracy'] / 100):,}",
            f"* accuracy: {test['accuracy']:.1f}%",
            f"* error: {100 - test['accuracy']:.1f}%",
            f"* macro_f1: {test['macro_f1']:.1f}%",
            f"* balanced_accuracy: {test['balanced_accuracy']:.1f}%",
        ]
        if bounds := test.get("intervals"):
            spans = (
                "{} {low:.1f} to {high:.1f}".format(name, **bounds[name])
                for name in ("accuracy", "balanced_accuracy")
            )
            lines.append(f"  95% intervals over {bounds['groups']:,} groups: {', '.join(spans)}")
        fusions = test["fusions"] if len(test["fusions"]) > 1 else {}
        lines += [f"  fusion {name}: {_brief(scores)}" for name, scores in fusions.items()]
        lines += map(_task_line, test.get("tasks", ()))
        lines += [f"  {name} shift: {_brief(scores)}" for name, scores in test["shifts"].items()]
        for column, groups in test["groups"].items():
            lines += [f"  {column} {value!r}: {_brief(scores)}" for value, scores in groups.items()]
    return "\n".join(lines)


def _task_line(scores: dict[str, Any]) -> str:
    return (
        "  task {task}: {accuracy:.1f}%, {confidence:.0f}% sure, {fusion_share:.0f}% of the fusion; "
        "answers {commonest_answer} most ({commonest_answer_share:.0f}%)"
    ).format(**scores)


def _brief(scores: dict[str, Any]) -> str:
    return f"{scores['accuracy']:.1f}% ({scores['balanced_accuracy']:.1f}% balanced) of {scores['count']:,}"


def _pseudo_label_words(quality: dict[str, Any]) -> str:
    words = f"pseudo-labels kept {quality['keep_rate']:.1f}%"
    if (kept := quality["kept"])["count"]:
        words += " (precision {macro_precision:.1f} recall {macro_recall:.1f} F1 {macro_f1:.1f})".format(
            **kept
        )
    return words
