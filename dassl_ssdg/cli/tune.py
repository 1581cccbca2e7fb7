"""`dassl-ssdg tune`."""

import argparse
from typing import Any

from dassl_ssdg.cli.studies import add_study_flags, announce, chosen_cluster, exit_status, study_sources


def add_to(commands: Any) -> None:
    parser = commands.add_parser("tune", help="choose settings without the target", description=run.__doc__)
    add = parser.add_argument
    add("--trainers", nargs="+", default=[], metavar="TRAINER", help="tune each, with the same trials")
    add(
        "--search",
        nargs=2,
        action="append",
        default=[],
        metavar=("KEY", "RANGE"),
        help="such as OPTIM.LR 1e-4..1e-1, or a list a,b,c; by default the rates and the parts' own ranges",
    )
    add("--trials", type=int, default=20, help="for each trainer and target; default: %(default)s")
    add("--metric", default="accuracy", help="the validation score that decides; default: %(default)s")
    add("--selection", default="leave-one-source-out", metavar="RULE", help="%(default)s, or in-domain")
    add_study_flags(parser, "output/tuning")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    """Searches for settings on the sources alone, trains the best over --seeds, and only then tests."""
    from dassl_ssdg.studies.study import refuse_repeats
    from dassl_ssdg.studies.tuning import Tuning, tune

    refuse_repeats("searched key", [key.upper() for key, _ in options.search])
    sources, seeds = study_sources(options)
    choices = dict(options.search), options.trials, options.metric, options.selection
    tuning = Tuning(sources, options.trainers, *choices, seeds, options.target_domains or ())
    folder = options.folder.expanduser()
    conclusion = tune(tuning, folder, options.jobs, chosen_cluster(options), not options.no_figures)
    announce(conclusion, folder)
    return exit_status(conclusion.failed)
