"""`dassl-ssdg evaluate` and `dassl-ssdg suggest`."""

import argparse
from pathlib import Path
from typing import Any

from dassl_ssdg.cli.arguments import add_plugin_flag, load_registries, pair_settings


def add_to(commands: Any) -> None:
    parser = commands.add_parser("evaluate", help="score a model on new images", description=evaluate.__doc__)
    parser.takes_pairs = True
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model file, or a finished run's folder")
    add("data", metavar="DATA", help="a sheet with labels, or a folder with one for each class")
    add("--output-dir", required=True, type=Path, help="for result.json, predictions.csv and page.html")
    add("--target-domains", nargs="+", metavar="DOMAIN", help="by default, all")
    add_plugin_flag(parser)
    add("pairs", nargs="*", metavar="KEY VALUE", help="how to read DATA, such as DATASET.LABEL_COLUMN dx")
    parser.set_defaults(run=evaluate)

    parser = commands.add_parser("suggest", help="choose images to label next", description=suggest.__doc__)
    add = parser.add_argument
    add("model", metavar="RUN", help="a finished run's folder, or its model file")
    add("--count", type=int, default=100, help="at most so many images; default: %(default)s")
    add("--output", type=Path, required=True, help="the CSV file to write")
    add("--wrong", action="store_true", help="list labels that look wrong instead")
    add("--root", default="", help="where the run's data is, if it has moved")
    add_plugin_flag(parser)
    parser.set_defaults(run=suggest)


def evaluate(options: argparse.Namespace) -> None:
    """Scores a model on labelled images, which may be of one new domain and of only some of its classes."""
    from dassl_ssdg import api

    named = {"DATASET.TARGET_DOMAINS": options.target_domains} if options.target_domains else {}
    api.evaluate(
        options.model, options.data, options.output_dir, named | pair_settings(options.pairs), options.plugin
    )
    print(f"Wrote to {options.output_dir}")


def suggest(options: argparse.Namespace) -> None:
    """Writes a sheet of the unlabelled images that are most worth labelling. Fill in its column `label`."""
    from dassl_ssdg.core.files import check_output, write_csv
    from dassl_ssdg.inference.rescoring import find_model
    from dassl_ssdg.inference.suggest import suggestions

    load_registries(options)
    check_output(output := options.output.expanduser())
    rows = suggestions(
        find_model(Path(options.model).expanduser()), options.count, options.wrong, options.root
    )
    write_csv(output, rows)
    print(
        f"Wrote {len(rows) - 1:,} images to {output}. Fill in its labels, and train with "
        f"DATASET.EXTRA_LABELS {output}"
    )
