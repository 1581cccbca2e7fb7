"""`dassl-ssdg data`."""

import argparse
from pathlib import Path
from typing import Any

from dassl_ssdg.cli.arguments import add_run_flags, config_sources


def add_to(commands: Any) -> None:
    actions = commands.add_parser("data", help="look at a dataset").add_subparsers(
        required=True, metavar="ACTION"
    )
    parser = actions.add_parser("preview", help="picture each view of a config", description=preview.__doc__)
    add_run_flags(parser)
    parser.add_argument("--output", type=Path, default=Path("preview.png"), help="default: %(default)s")
    parser.set_defaults(run=preview)


def preview(options: argparse.Namespace) -> None:
    """Writes a grid of images with a row for each view that the config would train on."""
    from dassl_ssdg import api
    from dassl_ssdg.config import load_config

    api.write_preview(load_config(config_sources(options)), options.output)
    print(f"Wrote {options.output}")
