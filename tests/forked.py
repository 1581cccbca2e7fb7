"""The command in a process of its own, forked from one that has only imported the libraries."""

import multiprocessing
import os
import resource
import signal
import sys
import tempfile
from pathlib import Path

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["torch._dynamo", "torch.utils.tensorboard", "torchvision", "pandas"])


class Command:
    def __init__(self, *words, cwd=".", max_file_bytes=None):
        self.streams = [tempfile.NamedTemporaryFile() for _ in range(2)]  # noqa: SIM115
        arguments = list(map(str, words)), cwd, dict(os.environ), [each.name for each in self.streams]
        self.process = CONTEXT.Process(target=_run, args=(*arguments, max_file_bytes))
        self.process.start()

    def send_signal(self, number):
        os.kill(self.process.pid, number)

    def poll(self):
        return self.process.exitcode

    def wait(self):
        self.process.join()
        self.stdout, self.stderr = (Path(each.name).read_text("utf-8") for each in self.streams)
        return self.process.exitcode

    def output(self):
        assert self.wait() == 0, self.stderr
        return self.stdout


def _run(words, cwd, environment, streams, max_file_bytes):
    os.environ.update(environment)
    os.chdir(cwd)
    for number, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY), number)
    from dassl_ssdg.cli import main

    if max_file_bytes:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))
    sys.exit(main(words))
