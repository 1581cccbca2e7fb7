"""`dassl-ssdg data`."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from dassl_ssdg.cli.arguments import add_plugin_flag, add_run_flags, config_sources, load_registries


def add_to(commands: Any) -> None:
    actions = commands.add_parser("data", help="check, preview or get data").add_subparsers(
        required=True, metavar="ACTION"
    )
    parser = actions.add_parser("check", help="count and check a dataset", description=check.__doc__)
    add_run_flags(parser)
    parser.set_defaults(run=check)

    parser = actions.add_parser("preview", help="picture each view of a config", description=preview.__doc__)
    add_run_flags(parser)
    parser.add_argument("--output", type=Path, default=Path("preview.png"), help="default: %(default)s")
    parser.set_defaults(run=preview)

    parser = actions.add_parser("get", help="download a benchmark", description=get.__doc__)
    parser.add_argument("name", help="pacs, office_home, vlcs, digits_dg, pacs_splits or office_home_splits")
    parser.add_argument("--root", type=Path, required=True, help="the folder that holds the datasets")
    parser.add_argument(
        "--from", dest="source", default="", help="a mirror's address, or the downloaded zip file"
    )
    add_plugin_flag(parser)
    parser.set_defaults(run=get)


def check(options: argparse.Namespace) -> int:
    """Prints counts by domain and class and the split, and finds broken images and copies."""
    from dassl_ssdg.config import load_config
    from dassl_ssdg.engine.data_check import check_data

    findings = check_data(load_config(replace(config_sources(options), default_trainer="Supervised")))
    print(findings.text)
    return 2 if findings.faults else 0


def preview(options: argparse.Namespace) -> None:
    """Writes a grid of images with a row for each view that the config would train on."""
    from dassl_ssdg.config import load_config
    from dassl_ssdg.engine.preview import write_preview

    write_preview(load_config(config_sources(options)), options.output)
    print(f"Wrote {options.output}")


def get(options: argparse.Namespace) -> None:
    """Downloads a benchmark, checks it and puts it under the root."""
    from dassl_ssdg.data.download import fetch_dataset

    load_registries(options)
    print(fetch_dataset(options.name, options.root.expanduser(), options.source))
