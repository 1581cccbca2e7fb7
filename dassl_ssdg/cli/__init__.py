"""The `dassl-ssdg` command. It imports torch only once there is work to do."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence

from dassl_ssdg import __version__
from dassl_ssdg.cli import ablate, components, data, deploy, evaluate, report, train, tune
from dassl_ssdg.cli.arguments import CommandParser
from dassl_ssdg.core.errors import DivergedError, InputError, ProcessLostError, StoppedError, file_errors
from dassl_ssdg.runtime.allocator import tune_own_process

REFUSED = 2


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("dassl-ssdg", description="Semi-supervised domain generalization.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND", parser_class=CommandParser)
    for command in (train, ablate, tune, report, evaluate, deploy, data, components):
        command.add_to(commands)
    options = parser.parse_args(arguments)
    tune_own_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal that lacks a character must not end a run
    try:
        with file_errors():
            return _run(options)
    except InputError as error:
        return _fail(f"error: {error}", REFUSED)
    except (DivergedError, ProcessLostError) as error:
        return _fail(f"error: {error}", 1)
    except StoppedError as error:
        return _fail(str(error), 128 + error.signal_number)
    except BrokenPipeError:  # as in `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        return _fail("Interrupted.", 128 + signal.SIGINT)


def _run(options: argparse.Namespace) -> int:
    if "WORLD_SIZE" not in os.environ:  # as torchrun sets it
        return int(options.run(options) or 0)
    from dassl_ssdg.engine.helping import with_helpers

    return int(with_helpers(lambda: options.run(options)) or 0)


def _fail(message: str, status: int) -> int:
    print(message, file=sys.stderr)
    return status
