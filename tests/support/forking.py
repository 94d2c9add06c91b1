"""Processes that are forked from one which has everything imported. Importing takes seconds."""

import atexit
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["tests.support.preload"])


def _run_module(module, arguments, environment, stdout, stderr):
    for path, stream in ((stdout, sys.stdout), (stderr, sys.stderr)):
        with open(path, "a") as file:
            os.dup2(file.fileno(), stream.fileno())
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:] = map(str, arguments)
    try:
        runpy.run_module(module, run_name="__main__")
    finally:
        atexit._run_exitfuncs()  # multiprocessing would leave without


class Forked:
    """As `python -m MODULE`, with the methods of `subprocess.Popen` that the tests use."""

    def __init__(self, module, arguments, *, env, stdout, stderr):
        self._process = processes.Process(
            target=_run_module, args=(module, arguments, env, stdout, stderr), daemon=True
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


def run_forked(module, arguments, *, env):
    """As `subprocess.run`, with the output captured as text."""
    with tempfile.TemporaryDirectory() as folder:
        stdout, stderr = Path(folder, "stdout"), Path(folder, "stderr")
        status = Forked(module, arguments, env=env, stdout=stdout, stderr=stderr).wait()
        return subprocess.CompletedProcess(module, status, stdout.read_text(), stderr.read_text())
