"""The released code, taken from git history and run in processes of its own."""

import asyncio
import io
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

from tests.support.server import ROOT, environment

COMMIT = "92a4e77"


@dataclass(frozen=True)
class Release:
    folder: Path

    @classmethod
    def unpack(cls, folder):
        archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True)
        assert archive.returncode == 0, (
            f"These tests need commit {COMMIT}. Run: git fetch --unshallow"
        )
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
        return cls(folder)

    @property
    def python_path(self):
        """Puts the release's package, and its test helpers, before today's."""
        return f"{self.folder / 'service'}:{self.folder}"

    async def python(self, *arguments, **settings):
        """What a Python process on the released code prints."""
        result = await asyncio.to_thread(
            subprocess.run,
            [sys.executable, *map(str, arguments)],
            env={**environment(**settings), "PYTHONPATH": self.python_path},
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout
