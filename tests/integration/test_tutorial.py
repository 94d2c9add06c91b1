"""docs/tutorial.md, followed in one shell as a reader would."""

import asyncio
import os
import re
import signal
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.server import ROOT, environment, eventually, free_port

BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
ONLY_LOOKS = re.compile(r"((cat|sayso \w+ (list|show))\b.*\n)+")


class Reader:
    """Types commands, and copies the latest ids that they printed into the next ones."""

    def __init__(self, shell, port):
        self.shell, self.port = shell, port
        self.ids = {}

    async def type(self, commands):
        commands = commands.replace("sayso serve", f"sayso serve --port {self.port}")
        for placeholder, id in self.ids.items():
            commands = commands.replace(placeholder, id)
        self.shell.stdin.write(f"{commands}echo FINISHED\n".encode())
        printed = (await self.shell.stdout.readuntil(b"FINISHED\n")).decode()
        for placeholder, prefix in (("APPROVAL_ID", "apr"), ("RUN_ID", "run")):
            if ids := re.findall(rf"\b{prefix}_\w+", printed):
                self.ids[placeholder] = ids[-1]
        return printed

    async def sees(self, commands, expected):
        """In `expected`, an ellipsis stands for anything."""
        printed = await self.type(commands)
        print(printed)
        pattern = ".*".join(re.escape("".join(part.split())) for part in expected.split("…"))
        return re.search(pattern, "".join(printed.split()))


@pytest.fixture
async def reader(tmp_path):
    port = free_port()
    env = environment(url=f"http://127.0.0.1:{port}")
    env |= {"PATH": f"{Path(sys.executable).parent}:{env['PATH']}", "OPENAI_API_KEY": ""}
    pipe = asyncio.subprocess.PIPE
    shell = await asyncio.create_subprocess_exec(
        "bash", cwd=tmp_path, env=env, stdin=pipe, stdout=pipe, start_new_session=True
    )
    yield Reader(shell, port)
    with suppress(ProcessLookupError):
        os.killpg(shell.pid, signal.SIGTERM)
    await shell.wait()


async def test_each_step_prints_what_the_tutorial_says(reader, tmp_path):
    install, *steps = BLOCKS
    assert "pip install" in install[1]  # .ci/run tries installing
    for (language, text), (next_language, expected) in zip(
        steps, [*steps[1:], ("", "")], strict=True
    ):
        if language in ("python", "yaml"):
            (tmp_path / text.split()[1]).write_text(text)
        elif language == "sh" and next_language != "text":
            await reader.type(text)
        elif language == "sh" and ONLY_LOOKS.fullmatch(text):
            await eventually(lambda text=text, expected=expected: reader.sees(text, expected), 60)
        elif language == "sh":
            assert await reader.sees(text, expected)
    await reader.type("wait\n")
    assert (tmp_path / "refunds.txt").read_text() == "A1 500\nB2 50\nC3 900\nD4 700\n"
