"""Processes that are forked from one which has everything imported. Importing takes seconds."""

import atexit
import multiprocessing
import os
import sys

from sayso.cli import main

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["tests.support.preload"])


def _run_command(arguments, environment, log_path):
    with open(log_path, "a") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    os.environ.clear()
    os.environ.update(environment)
    try:
        main(arguments, prog_name="sayso")
    finally:
        atexit._run_exitfuncs()  # multiprocessing would leave without


class ForkedCommand:
    """A `sayso` command, with the methods of `subprocess.Popen` that the tests use."""

    def __init__(self, arguments, environment, log_path):
        self._process = processes.Process(
            target=_run_command, args=(arguments, environment, log_path), daemon=True
        )
        self._process.start()
        self.pid = self._process.pid
        self.kill = self._process.kill
        self.terminate = self._process.terminate

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        assert self.poll() is not None, f"still running after {timeout} s"
        return self.poll()
