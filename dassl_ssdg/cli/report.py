"""`dassl-ssdg report`."""

import argparse
from pathlib import Path
from typing import Any

from dassl_ssdg.cli.arguments import add_plugin_flag, load_registries


def add_to(commands: Any) -> None:
    parser = commands.add_parser("report", help="make tables from result files", description=run.__doc__)
    parser.add_argument("folder", type=Path, help="a study's folder, or any folder with runs under it")
    parser.add_argument("--metrics", nargs="+", help="a table for each; by default the study's, or accuracy")
    parser.add_argument("--reference", metavar="ROW", help="the row that others are compared with")
    parser.add_argument(
        "--columns",
        nargs="+",
        default=[],
        help="for table.tex: any of parts targets average difference p wins",
    )
    parser.add_argument("--no-figures", action="store_true", help="write the tables only")
    add_plugin_flag(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    """Writes table.md, table.tex, table.csv, runs.csv and report.html into the folder. It trains nothing."""
    from dassl_ssdg.reports import write_report
    from dassl_ssdg.reports.text import terminal

    if options.plugin:  # results need none, but a script may pass the same flags to every command
        load_registries(options)
    folder, figures = options.folder.expanduser(), not options.no_figures
    print(terminal(write_report(folder, figures, options.metrics, options.reference, None, options.columns)))
