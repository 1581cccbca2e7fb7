"""Time the toolkit on PACS, beside a baseline command if one is given. Use an idle machine."""

import argparse
import itertools
import json
import shlex
import tempfile
from functools import cache
from pathlib import Path

from processes import timed
from tabulate import tabulate
from work import VARIANTS, Bench, child

KINDS = ("steps", "start", "evaluation", "predict", "onnx", "study")
INTERFACES = ("command", "python")
HEADERS = ("Work", "Size", "Interface", "Seconds", "Peak GB", "Baseline", "Ratio")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python tools/benchmark", description=__doc__)
    add = parser.add_argument
    add("--root", type=Path, required=True, help="the folder that holds pacs/")
    add("--baseline", help='a command with {job} and {size} whose last line is {"seconds_per_step": ...}')
    add("--work", nargs="+", choices=KINDS, default=KINDS)
    add("--sizes", nargs="+", type=int, default=[64, 224])
    add("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    add("--trainers", nargs="+", help=f"by default all, and {' and '.join(VARIANTS)}")
    add("--precisions", nargs="+", default=["fp32", "auto"])
    add("--steps", type=int, default=10, help="timed steps, after two that are not")
    add("--set", nargs=2, action="append", default=[], metavar=("KEY", "VALUE"), help="for every run")
    return parser.parse_args()


@cache
def time_baseline(template: str, job: str, size: int) -> float:
    command = [word.format(job=job, size=size) for word in shlex.split(template)]
    return float(json.loads(timed(command).last_line)["seconds_per_step"])


def main() -> None:
    options = parse_arguments()
    trainers = options.trainers or [*timed(child("list_trainers")).last_line.split(), *VARIANTS]
    rows = []
    for size, interface, kind in itertools.product(options.sizes, options.interfaces, options.work):
        with tempfile.TemporaryDirectory() as scratch:
            places = options.root.expanduser(), Path(scratch)
            choices = trainers, options.precisions, options.steps, dict(options.set)
            for measure in getattr(Bench(*places, size, interface == "python", *choices), kind)():
                seconds, to_device_of = measure.timing.seconds, []
                if options.baseline and measure.job:
                    baseline = time_baseline(options.baseline, measure.job, size)
                    to_device_of = [baseline, baseline / seconds]
                rows.append([measure.work, size, interface, seconds, measure.timing.peak_gb, *to_device_of])
                ratio = " against {:.3g} s, {:.1f} times".format(*to_device_of) if to_device_of else ""
                print(f"{measure.work}, {size} px, {interface}: {seconds:.3g} s{ratio}", flush=True)
    print(f"\n{tabulate(rows, HEADERS, 'github', floatfmt=('', '', '', '.3g', '.1f', '.3g', '.1f'))}")


if __name__ == "__main__":
    main()
