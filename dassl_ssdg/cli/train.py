"""`dassl-ssdg train`."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from dassl_ssdg.cli.arguments import add_run_flags, config_sources
from dassl_ssdg.core.errors import InputError


def add_to(commands: Any) -> None:
    parser = commands.add_parser("train", help="train a model and score it", description=run.__doc__)
    add_run_flags(parser)
    add = parser.add_argument
    add("--output-dir", help="the run's folder; by default, a name under output/ made from the config")
    add("--resume", default="", metavar="FOLDER", help="go on with the run in this folder")
    add("--eval-only", action="store_true", help="score the model in --model-dir")
    add("--model-dir", default="", metavar="FOLDER", help="a finished run, or a model file")
    add("--load-epoch", type=int, metavar="N", help="score a model that TRAIN.CHECKPOINT_FREQ kept")
    add("--no-train", action="store_true", help="check the config and the data, and stop")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    """Trains a model and scores it. The same command again resumes a run that was cut."""
    if options.eval_only != bool(options.model_dir) or (
        options.load_epoch is not None and not options.eval_only
    ):
        raise InputError("--eval-only and --model-dir go together, and --load-epoch needs both.")
    if options.eval_only and (options.resume or options.no_train):
        raise InputError("--eval-only cannot be combined with --resume or --no-train.")
    from dassl_ssdg.config import load_config
    from dassl_ssdg.engine.folder import RunFolder
    from dassl_ssdg.engine.run import check, train
    from dassl_ssdg.engine.run_data import RunData
    from dassl_ssdg.inference.rescoring import rescore
    from dassl_ssdg.pages import write_run_page

    sources = config_sources(options)
    if options.eval_only:
        rescore(Path(options.model_dir).expanduser(), sources, options.load_epoch)
        return
    resume = Path(options.resume).expanduser() if options.resume else None
    if resume:
        stored = RunFolder(resume).config
        if not stored.is_file():
            raise InputError(f"There is no run to resume in {resume}.")
        sources = replace(sources, overrides=[{"OUTPUT_DIR": str(resume)}, *sources.overrides])
        if not sources.dataset_file and not sources.config_files:
            sources = replace(sources, config_files=[str(stored)])
    data = RunData(load_config(sources))
    if options.no_train:
        print(check(data))
    elif page := write_run_page(data, train(data, resume)):
        print(f"Its curves and mistakes are in {page}")
