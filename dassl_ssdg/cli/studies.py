"""What the commands that run a study share: their flags, and their last words."""

import argparse
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dassl_ssdg.cli.arguments import CommandParser, add_run_flags, config_sources, pair_settings
from dassl_ssdg.core.errors import InputError

if TYPE_CHECKING:
    from dassl_ssdg.config import ConfigSources
    from dassl_ssdg.studies.cluster import Cluster
    from dassl_ssdg.studies.running import Conclusion


def add_study_flags(parser: CommandParser, folder: str) -> None:
    add_run_flags(parser)
    add = parser.add_argument
    add("--output-dir", dest="folder", type=Path, default=Path(folder), help="default: %(default)s")
    add("--seeds", nargs="+", type=int, help="by default the study's, or else the config's one")
    add("--jobs", type=int, help="runs at once; by default one, or one a core on cached features")
    add("--cluster", choices=["slurm", "local"], help="submit the runs through submitit")
    add("--cluster-options", nargs="+", default=[], metavar="name=value", help="such as slurm_partition=gpu")
    add("--no-figures", action="store_true", help="write the tables only")


def study_sources(options: argparse.Namespace) -> "tuple[ConfigSources, Sequence[Any]]":
    """The settings of every row, and the seeds."""
    pairs = {key.upper() for key in pair_settings(options.pairs)}
    if pairs & {"SEED", "OUTPUT_DIR"} or (options.seeds and options.seed):
        raise InputError("A study takes its seeds from --seeds alone, and its folder from --output-dir.")
    sources = config_sources(argparse.Namespace(**vars(options) | {"seed": None, "target_domains": None}))
    return sources, options.seeds or ([options.seed] if options.seed else [])


def chosen_cluster(options: argparse.Namespace) -> "Cluster | None":
    if options.cluster_options and not options.cluster:
        raise InputError("--cluster-options needs --cluster.")
    from dassl_ssdg.studies.cluster import Cluster
    from dassl_ssdg.studies.cluster_options import read_options

    return Cluster(options.cluster, read_options(options.cluster_options)) if options.cluster else None


def announce(conclusion: "Conclusion", folder: Path) -> None:
    from dassl_ssdg.reports.text import terminal

    print(f"\n{terminal([conclusion.section])}\n\nWrote report.html and table.md, .tex and .csv in {folder}")


def exit_status(failed: Collection[Path]) -> int:
    if failed:
        print(f"error: {len(failed)} runs failed. The same command tries them again.", file=sys.stderr)
    return int(bool(failed))
