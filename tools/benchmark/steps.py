"""Time training steps on PACS through the command line, beside a baseline command. Use an idle machine."""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from tabulate import tabulate

from dassl_ssdg.augmenters.style.vgg_weights import LAYOUTS

# The work, the baseline's name for it, and the settings here.
JOBS = {
    "FixMatch": ("fixmatch", "--trainer FixMatch"),
    "MultiMatch": ("multimatch", "--trainer MultiMatch TRAINER.STYLE_ENGINE none"),
    "StyleMatch-adain": ("stylematch", "--trainer StyleMatch"),
    "StyleMatch-adain_vgg": ("stylematch", "--trainer StyleMatch TRAINER.STYLE_ENGINE adain_vgg"),
}
HEADERS = ("Work", "Precision", "Seconds a step", "Peak GB", "Baseline", "Ratio")


def write_random_vgg(folder: Path) -> None:
    """Weights do not change the time, so the published ones need not be fetched."""
    for name, layout in LAYOUTS.items():
        state = {}
        for index, (outputs, inputs, side) in layout.items():
            state[f"{index}.weight"] = torch.randn(outputs, inputs, side, side) * (2 / inputs) ** 0.5 / side
            state[f"{index}.bias"] = torch.zeros(outputs)
        torch.save(state, folder / name)


def time_ours(settings: str, precision: str, options: argparse.Namespace) -> tuple[str, float, float]:
    """The precision that was used, the seconds a step, and the peak of memory in GB."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "dassl_ssdg", "train", *settings.split(), "--output-dir", folder]
        command += [
            "--root",
            options.root,
            "--dataset-config-file",
            "pacs",
            "--target-domains",
            "art_painting",
        ]
        command += f"INPUT.SIZE {options.size} TRAIN.MAX_STEPS {options.steps + 2} TEST.NO_TEST on".split()
        command += ["TRAIN.PRECISION", precision, "OPTIM.LR", "0.001"]
        if "adain_vgg" in settings:
            write_random_vgg(Path(folder))
            command += ["TRAINER.STYLE_ENGINE.WEIGHTS_DIR", folder]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            peak_kilobytes = os.wait4(process.pid, 0)[2].ru_maxrss
        result = json.loads((Path(folder) / "result.json").read_bytes())
    return result["precision"], result["seconds_per_step"], peak_kilobytes * 1024 / 1e9


def time_baseline(template: str, job: str, size: int) -> float:
    command = [word.format(job=job, size=size) for word in shlex.split(template)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return float(json.loads(output.splitlines()[-1])["seconds_per_step"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", required=True, help="the folder that holds pacs/")
    parser.add_argument(
        "--baseline", help='a command with {job} and {size} that prints {"seconds_per_step": ...}'
    )
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--precisions", nargs="+", default=["fp32", "auto"])
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--steps", type=int, default=20)
    options = parser.parse_args()

    baselines: dict[str, float] = {}
    rows = []
    for name in options.jobs:
        job, settings = JOBS[name]
        if options.baseline and job not in baselines:
            baselines[job] = time_baseline(options.baseline, job, options.size)
        for precision in options.precisions:
            used, seconds, peak = time_ours(settings, precision, options)
            beside = [baselines[job], baselines[job] / seconds] if options.baseline else []
            rows.append([name, used, seconds, peak, *beside])
    print(tabulate(rows, HEADERS, "github", floatfmt=("", "", ".3f", ".1f", ".2f", ".1f")))


if __name__ == "__main__":
    main()
