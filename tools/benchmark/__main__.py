"""Time the toolkit on PACS, beside a baseline command if one is given. Use an idle machine."""

import argparse
import itertools
import json
import shlex
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from processes import timed
from tabulate import tabulate
from work import KINDS, VARIANTS, Bench, child

INTERFACES = ("command", "python")
HEADERS = ("Work", "Size", "Interface", "Seconds", "Peak GB", "Baseline", "Ratio")
LARGEST_SMALL_SIZE = 128


@dataclass(frozen=True)
class Usual:
    """What fits into a quarter of an hour on two cores. `work` is by interface."""

    steps: int
    trainers: tuple[str, ...]
    work: dict[str, tuple[str, ...]]


SMALL = Usual(10, ("FixMatch", "MultiMatch-no-style"), {"command": KINDS, "python": ("predict",)})
LARGE = Usual(3, ("FixMatch",), {"command": ("steps",), "python": ()})


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python tools/benchmark", description=__doc__)
    add = parser.add_argument
    add("--root", type=Path, required=True, help="the folder that holds pacs/")
    add("--baseline", help='a command with {job} and {size} whose last line is {"seconds_per_step": ...}')
    add("--all", action="store_true", help="every trainer and kind of work, in every way: it takes hours")
    add("--work", nargs="+", choices=KINDS)
    add("--sizes", nargs="+", type=int, default=[64, 224])
    add("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    add("--trainers", nargs="+", help=f"any, or {' or '.join(VARIANTS)}")
    add("--precisions", nargs="+", default=["auto"], help="such as fp32 auto")
    add("--steps", type=int, help="timed steps, after two that are not; by default 10, or 3 past 128 px")
    add("--set", nargs=2, action="append", default=[], metavar=("KEY", "VALUE"), help="for every run")
    return parser.parse_args()


@cache
def time_baseline(template: str, job: str, size: int) -> float:
    command = [word.format(job=job, size=size) for word in shlex.split(template)]
    return float(json.loads(timed(command).last_line)["seconds_per_step"])


def main() -> None:
    options = parse_arguments()
    every_trainer = [*timed(child("list_trainers")).last_line.split(), *VARIANTS] if options.all else ()
    rows = []
    for size, interface in itertools.product(options.sizes, options.interfaces):
        usual = SMALL if size <= LARGEST_SMALL_SIZE else LARGE
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(
                root=options.root.expanduser(),
                scratch=Path(scratch),
                size=size,
                through_python=interface == "python",
                trainers=options.trainers or every_trainer or usual.trainers,
                precisions=options.precisions,
                step_count=options.steps or usual.steps,
                pairs=dict(options.set),
            )
            for kind in options.work or (KINDS if options.all else usual.work[interface]):
                for measure in getattr(bench, kind)():
                    seconds, compared = measure.timing.seconds, []
                    if options.baseline and measure.job:
                        baseline = time_baseline(options.baseline, measure.job, size)
                        compared = [baseline, baseline / seconds]
                    rows.append([measure.work, size, interface, seconds, measure.timing.peak_gb, *compared])
                    ratio = " against {:.3g} s, {:.1f} times".format(*compared) if compared else ""
                    print(f"{measure.work}, {size} px, {interface}: {seconds:.3g} s{ratio}", flush=True)
    print(f"\n{tabulate(rows, HEADERS, 'github', floatfmt=('', '', '', '.3g', '.1f', '.3g', '.1f'))}")


if __name__ == "__main__":
    main()
