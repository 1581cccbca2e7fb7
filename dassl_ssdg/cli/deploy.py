"""`dassl-ssdg predict` and `dassl-ssdg export`."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dassl_ssdg.cli.arguments import add_plugin_flag
from dassl_ssdg.core.errors import InputError


def add_to(commands: Any) -> None:
    parser = commands.add_parser("predict", help="classify images", description=predict.__doc__)
    parser.add_argument("model", metavar="RUN", help="a finished run's folder, or a model file")
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="images, folders of them, or manifests")
    parser.add_argument("--output", type=Path, required=True, help="the CSV file to write")
    parser.add_argument(
        "--path-column", default="", help="of a manifest; by default the one used in training"
    )
    add_plugin_flag(parser)
    parser.set_defaults(run=predict)

    parser = commands.add_parser("export", help="write an ONNX model", description=export.__doc__)
    parser.add_argument("model", metavar="RUN", help="a finished run's folder, or a model file")
    parser.add_argument("--output", type=Path, help="by default, beside the model file")
    parser.add_argument(
        "--int8", action="store_true", help="smaller and faster on a CPU; it needs the run's data"
    )
    parser.add_argument(
        "--tolerance",
        type=float,
        default=0.5,
        help="points of accuracy that int8 may cost; default: %(default)s",
    )
    parser.add_argument("--root", default="", help="where the run's data is, if it has moved")
    add_plugin_flag(parser)
    parser.set_defaults(run=export)


def predict(options: argparse.Namespace) -> int:
    """Writes each image's class and probabilities. Unreadable images are reported, and the status is 1."""
    from tqdm import tqdm

    from dassl_ssdg.api import load_run
    from dassl_ssdg.core.files import write_csv

    run = load_run(options.model, options.plugin)
    (images, notes), faults = run.find_images(options.inputs, options.path_column), 0
    if options.output.resolve() in {Path(each).expanduser().resolve() for each in options.inputs}:
        raise InputError(f"{options.output} is an input. Choose another --output.")
    if options.output.resolve() == run.path.resolve().with_name("predictions.csv"):
        raise InputError(f"{options.output} is for the run's own test. Choose another --output.")

    def rows() -> Iterator[list[Any]]:
        nonlocal faults
        yield run.columns
        for row in tqdm(run.stream(images), total=len(images), unit="image", disable=None, leave=False):
            if isinstance(row, InputError):
                faults += 1
                tqdm.write(f"error: {row}", sys.stderr)
            else:
                yield row

    write_csv(options.output, rows(), ",".join(run.columns[:3]).encode())
    print(
        *notes, f"Wrote {len(images) - faults:,} of {len(images):,} predictions to {options.output}", sep="\n"
    )
    return int(faults > 0)


def export(options: argparse.Namespace) -> None:
    """Writes one ONNX file with a free batch size, after checking it against PyTorch.

    An output that ends in .safetensors is a whole model file instead, also of a run that shares its backbone.
    """
    from dassl_ssdg.api import load_run
    from dassl_ssdg.core.files import output_path
    from dassl_ssdg.inference.export import export_onnx
    from dassl_ssdg.inference.rescoring import own_data
    from dassl_ssdg.modeling.model_file import model_bytes

    run = load_run(options.model, options.plugin)
    path = options.output or run.path.with_suffix(".int8.onnx" if options.int8 else ".onnx")
    if path.suffix == ".safetensors" and not options.int8:
        with output_path(path) as scratch:
            scratch.write_bytes(model_bytes(run.model))
        print(f"Wrote {path}")
        return
    if path.suffix != ".onnx":
        raise InputError(f"The output {path} must end in .onnx or, without --int8, in .safetensors.")
    data = own_data(run.model, run.path, options.root) if options.int8 else None
    print(f"Wrote {path}. {export_onnx(run.model, path, data, options.tolerance)}")
