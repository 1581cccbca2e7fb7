"""The kinds of work that are timed, each at one image size and through one interface."""

import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from processes import Timing, timed

COMMAND = (sys.executable, "-m", "dassl_ssdg")
KINDS = ("steps", "start", "evaluation", "predict", "onnx", "features", "study")
TARGET = "art_painting"
# Beside the trainers as they are: a trainer with other settings.
VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "MultiMatch-no-style": ("MultiMatch", {"TRAINER.STYLE_ENGINE": "none"}),
    "StyleMatch-adain_vgg": ("StyleMatch", {"TRAINER.STYLE_ENGINE": "adain_vgg"}),
}
EXPORTS = {"float32": [], "int8": ["--int8", "--tolerance", "100"]}  # the timed model has taken one step
BASELINE_JOBS = {
    "FixMatch": "fixmatch",
    "MultiMatch-no-style": "multimatch",
    "StyleMatch": "stylematch",
    "StyleMatch-adain_vgg": "stylematch",
}


@dataclass(frozen=True)
class Measure:
    """`job` is the baseline's name for the same work, if it has one."""

    work: str
    timing: Timing
    job: str = ""


def child(function: str, *arguments: object) -> list[object]:
    return [
        sys.executable,
        Path(__file__).with_name("child.py"),
        function,
        json.dumps(arguments, default=str),
    ]


@dataclass
class Bench:
    root: Path
    scratch: Path
    size: int
    through_python: bool
    trainers: Sequence[str]
    precisions: Sequence[str]
    step_count: int
    pairs: dict[str, str]

    def steps(self) -> Iterator[Measure]:
        for name in self.trainers:
            trainer, settings = VARIANTS.get(name, (name, {}))
            if "adain_vgg" in name:
                timed(child("write_random_vgg", self.scratch))
                settings = settings | {"TRAINER.STYLE_ENGINE.WEIGHTS_DIR": self.scratch}
            for precision in self.precisions:
                folder = self._new_folder()
                length = {"TRAIN.MAX_STEPS": self.step_count + 2, "TRAIN.PRECISION": precision}
                timing = timed(self._train(trainer, folder, settings | length))
                result = json.loads((folder / "result.json").read_bytes())
                work = f"{name}, a {result['precision']} step on {result['device']}"
                yield Measure(
                    work, replace(timing, seconds=result["seconds_per_step"]), BASELINE_JOBS.get(name, "")
                )

    def start(self) -> Iterator[Measure]:
        if not self.through_python:
            yield Measure("--help", timed([*COMMAND, "--help"]))
        cache = {"DASSL_SSDG_CACHE": str(self._new_folder())}
        for work in ("To the first step, filling the image store", "To the first step, a second time"):
            command = self._train("FixMatch", self._new_folder(), {"TEST.NO_TEST": False})
            yield Measure(work, timed(command, "Running on", cache))

    def evaluation(self) -> Iterator[Measure]:
        run, folder = self._run, self._new_folder()
        if self.through_python:
            evaluate, suggest = child("evaluate", run, self._images, folder), child("suggest", run)
        else:
            command = [*COMMAND, "train", "--eval-only", "--model-dir", run]
            yield Measure("--eval-only, validation and test sets", timed(command))
            evaluate = [*COMMAND, "evaluate", run, self._images, "--output-dir", folder]
            suggest = [*COMMAND, "suggest", run, "--count", 200, "--output", folder / "next.csv"]
        yield Measure("evaluate, one domain, with its page", timed(evaluate))
        yield Measure("suggest, 200 of the pool", timed(suggest))

    def predict(self) -> Iterator[Measure]:
        output = self._new_folder() / "predictions.csv"

        def on(images: Path) -> Timing:
            if self.through_python:
                return timed(child("predict", self._run, images))
            return timed([*COMMAND, "predict", self._run, images, "--output", output])

        files = sorted(self._images.rglob("*.*"))
        one, every = on(files[0]), on(self._images)
        yield Measure("predict, one image", one)
        seconds = 100 * (every.seconds - one.seconds) / (len(files) - 1)
        yield Measure("predict, each 100 more", replace(every, seconds=seconds), "test")

    def onnx(self) -> Iterator[Measure]:
        for kind, flags in () if self.through_python else EXPORTS.items():
            file = self._new_folder() / "model.onnx"
            yield Measure(f"export, {kind}", timed([*COMMAND, "export", self._run, "--output", file, *flags]))
            timing = timed(child("run_onnx", file, self._images))
            seconds = float(timing.last_line)
            yield Measure(f"ONNX Runtime, {kind}, 100 images", replace(timing, seconds=seconds), "test")

    def features(self) -> Iterator[Measure]:
        """One source domain is enough to time the filling."""
        cache, folder = {"DASSL_SSDG_CACHE": str(self._new_folder())}, self._new_folder()
        settings = {
            "DATASET.SOURCE_DOMAINS": "photo",
            "DATASET.LABELS_PER_CLASS": 10,
            "TRAIN.MAX_STEPS": 2000,
        }
        for work, seeds in {
            "A frozen run, filling the cache": [1],
            "4 more runs on those features": [2, 3, 4, 5],
        }.items():
            command = self._study(
                folder, ["FixMatch"], seeds, ["frozen_dinov2"], settings | {"TEST.NO_TEST": False}
            )
            yield Measure(work, timed(command, variables=cache))

    def study(self) -> Iterator[Measure]:
        settings = {"TEST.NO_TEST": False, "TEST.PSEUDO_LABELS": False}
        command = self._study(self._new_folder(), ["Supervised", "FixMatch"], [1, 2], [], settings)
        yield Measure("A study of 4 runs of 1 step, with its report", timed(command))
        yield Measure("The same study, finished", timed(command))

    def _study(
        self, folder: Path, trainers: list[str], seeds: list[int], files: list[str], changes: dict[str, Any]
    ) -> list[object]:
        settings = self._settings(changes)
        if self.through_python:
            return child("study", folder, trainers, seeds, files, settings)
        lists = [
            "--trainers",
            *trainers,
            "--seeds",
            *seeds,
            "--target-domains",
            settings.pop("DATASET.TARGET_DOMAINS"),
        ]
        return [
            *COMMAND,
            "ablate",
            *lists,
            *(f"--config-file={name}" for name in files),
            "--output-dir",
            folder,
            *_flags(settings),
        ]

    @property
    def _images(self) -> Path:
        return self.root / "pacs/images" / TARGET

    @cached_property
    def _run(self) -> Path:
        """A model with one head."""
        folder = self._new_folder()
        timed(self._train("Supervised", folder, {}))
        return folder

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def _settings(self, changes: dict[str, Any]) -> dict[str, Any]:
        data = {"DATASET.ROOT": self.root, "DATASET.TARGET_DOMAINS": TARGET, "INPUT.SIZE": self.size}
        return data | {"OPTIM.LR": 0.001, "TRAIN.MAX_STEPS": 1, "TEST.NO_TEST": True} | changes | self.pairs

    def _train(self, trainer: str, folder: Path, changes: dict[str, Any]) -> list[object]:
        settings = self._settings(changes | {"OUTPUT_DIR": folder})
        if self.through_python:
            return child("train", trainer, "pacs", settings)
        return [*COMMAND, "train", "--trainer", trainer, *_flags(settings)]


def _flags(settings: dict[str, Any]) -> list[object]:
    return ["--dataset-config-file", "pacs", *(word for pair in settings.items() for word in pair)]
