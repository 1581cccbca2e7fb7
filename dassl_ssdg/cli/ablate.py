"""`dassl-ssdg ablate`."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dassl_ssdg.cli.arguments import add_run_flags, config_sources, pair_settings
from dassl_ssdg.core.errors import InputError

if TYPE_CHECKING:
    from dassl_ssdg.studies.study import Study


def add_to(commands: Any) -> None:
    parser = commands.add_parser("ablate", help="run a study and write its tables", description=run.__doc__)
    ask = parser.add_argument_group("what to vary").add_mutually_exclusive_group(required=True).add_argument
    ask("--drop-each-part", action="store_true", help="the full trainer, without each part, and without all")
    ask("--trainers", nargs="+", metavar="TRAINER", help="a row for each")
    ask("--sweep", nargs="+", metavar=("KEY", "VALUE"), help="a row for each value of one key")
    ask("--study", metavar="FILE", help="a study file, or a bundled one's name")
    add_run_flags(parser)
    add = parser.add_argument
    add("--output-dir", dest="folder", type=Path, default=Path("output/studies"), help="default: %(default)s")
    add("--seeds", nargs="+", type=int, help="by default the study's, or else the config's one")
    add("--budgets", nargs="+", help="a table for each: '10 per class', '210 labels', 5%% or all")
    add("--metrics", nargs="+", help="a table for each; by default accuracy")
    add("--reference", metavar="ROW", help="the row that others are compared with; by default the first")
    add("--short", action="store_true", help="run a study file on its short protocol")
    add("--dry-run", action="store_true", help="check every config, list the runs and estimate the time")
    add("--jobs", type=int, help="runs at once, dividing the cores and GPUs")
    add("--cluster", choices=["slurm", "local"], help="submit the runs through submitit")
    add("--cluster-options", nargs="+", default=[], metavar="name=value", help="such as slurm_partition=gpu")
    add("--no-figures", action="store_true", help="write the tables only")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    """Trains the runs of a study that are still missing, and writes its tables and report.

    Each of --target-domains is the target in turn; with none named, each domain is.
    """
    if options.cluster_options and not options.cluster:
        raise InputError("--cluster-options needs --cluster.")
    from dassl_ssdg.reports.text import terminal
    from dassl_ssdg.studies.checking import describe_plan
    from dassl_ssdg.studies.cluster import Cluster
    from dassl_ssdg.studies.cluster_options import read_options
    from dassl_ssdg.studies.plan import make_plan
    from dassl_ssdg.studies.running import run_study

    folder, failed = options.folder.expanduser(), set()
    cluster = Cluster(options.cluster, read_options(options.cluster_options)) if options.cluster else None
    for study in _stages(options):
        if options.dry_run:
            print(describe_plan(make_plan(study, folder), options.jobs or 1))
            continue
        conclusion = run_study(study, folder, options.jobs, cluster, not options.no_figures)
        print(
            f"\n{terminal([conclusion.section])}\n\nWrote report.html and table.md, .tex and .csv in {folder}"
        )
        failed |= set(conclusion.failed)
    if failed:
        print(f"error: {len(failed)} runs failed. The same command tries them again.", file=sys.stderr)
    return int(bool(failed))


def _stages(options: argparse.Namespace) -> "list[Study]":
    from dassl_ssdg.studies import requests

    pairs = {key.upper() for key in pair_settings(options.pairs)}
    if pairs & {"SEED", "OUTPUT_DIR"} or (options.seeds and options.seed):
        raise InputError("A study takes its seeds from --seeds alone, and its folder from --output-dir.")
    seeds = options.seeds or ([options.seed] if options.seed else None)
    sources = config_sources(argparse.Namespace(**vars(options) | {"seed": None, "target_domains": None}))
    swept = (options.sweep[0], options.sweep[1:]) if options.sweep else None
    stages = requests.choose(
        sources, options.study, options.trainers, swept, options.drop_each_part, options.short
    )
    lists = seeds, options.target_domains, options.budgets, options.metrics, options.reference
    return [requests.narrowed(study, *lists) for study in stages]
