"""`dassl-ssdg ablate`."""

import argparse
from typing import TYPE_CHECKING, Any

from dassl_ssdg.cli.studies import add_study_flags, announce, chosen_cluster, exit_status, study_sources

if TYPE_CHECKING:
    from dassl_ssdg.studies.study import Study


def add_to(commands: Any) -> None:
    parser = commands.add_parser("ablate", help="run a study and write its tables", description=run.__doc__)
    ask = parser.add_argument_group("what to vary").add_mutually_exclusive_group(required=True).add_argument
    ask("--drop-each-part", action="store_true", help="the full trainer, without each part, and without all")
    ask("--trainers", nargs="+", metavar="TRAINER", help="a row for each")
    ask("--sweep", nargs="+", metavar=("KEY", "VALUE"), help="a row for each value of one key")
    ask("--study", metavar="FILE", help="a study file, or a bundled one's name")
    add_study_flags(parser, "output/studies")
    add = parser.add_argument
    add("--budgets", nargs="+", help="a table for each: '10 per class', '210 labels', 5%% or all")
    add("--metrics", nargs="+", help="a table for each; by default accuracy")
    add("--reference", metavar="ROW", help="the row that others are compared with; by default the first")
    add("--short", action="store_true", help="run a study file on its short protocol")
    add("--dry-run", action="store_true", help="check every config, list the runs and estimate the time")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    """Trains the runs of a study that are still missing, and writes its tables and report.

    Each of --target-domains is the target in turn; with none named, each domain is.
    """
    cluster = chosen_cluster(options)
    from dassl_ssdg.studies.checking import describe_plan
    from dassl_ssdg.studies.plan import make_plan
    from dassl_ssdg.studies.running import run_study

    folder, failed = options.folder.expanduser(), set()
    for study in _stages(options):
        if options.dry_run:
            print(describe_plan(make_plan(study, folder), options.jobs or 1))
            continue
        conclusion = run_study(study, folder, options.jobs, cluster, not options.no_figures)
        announce(conclusion, folder)
        failed |= set(conclusion.failed)
    return exit_status(failed)


def _stages(options: argparse.Namespace) -> "list[Study]":
    from dassl_ssdg.studies import requests

    sources, seeds = study_sources(options)
    swept = (options.sweep[0], options.sweep[1:]) if options.sweep else None
    stages = requests.choose(
        sources, options.study, options.trainers, swept, options.drop_each_part, options.short
    )
    lists = seeds, options.target_domains, options.budgets, options.metrics, options.reference
    return [requests.narrowed(study, *lists) for study in stages]
