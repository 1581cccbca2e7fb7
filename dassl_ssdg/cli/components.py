"""`dassl-ssdg components`."""

import argparse
from typing import Any

from dassl_ssdg.cli.arguments import add_plugin_flag, load_registries


def add_to(commands: Any) -> None:
    parser = commands.add_parser("components", help="list every part and key", description=run.__doc__)
    add_plugin_flag(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    """Lists every part with its options, and every other config key, as Markdown."""
    from dassl_ssdg.config.reference import reference

    load_registries(options)
    print(reference(), end="")
