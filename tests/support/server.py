"""Real `sayso` processes, and direct access to their database."""

import asyncio
import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from pathlib import Path

import asyncpg
import httpx2
import pytest
import zstandard
from click.testing import CliRunner

from sayso.cli import main
from tests.support.forking import Forked, run_forked

ROOT = Path(__file__).parents[2]
SNAPSHOTS = ROOT / "tests" / "snapshots"
SAYSO = [sys.executable, "-m", "sayso"]


def snapshot(name="function", sdk="0.28.0"):
    return (SNAPSHOTS / sdk / f"{name}.json").read_text()


def environment(**settings):
    clean = {name: value for name, value in os.environ.items() if not name.startswith("SAYSO_")}
    if programs := os.environ.get("SAYSO_POSTGRES_BIN"):
        clean["SAYSO_POSTGRES_BIN"] = programs
    return {**clean, **{f"SAYSO_{name.upper()}": str(value) for name, value in settings.items()}}


def command(*arguments, **settings):
    return run_forked("sayso", arguments, env=environment(**settings))


async def shell(script, cwd, **env):
    env["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    result = await asyncio.to_thread(
        subprocess.run, ["bash", "-ec", script], cwd=cwd, env=env, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def program(*names):
    """The path of a program that a test needs.

    Without it, the test fails in CI and is skipped elsewhere.
    """
    search = f"{os.environ['PATH']}:/usr/sbin"
    found = next(filter(None, (shutil.which(name, path=search) for name in names)), None)
    return found or (pytest.fail if os.environ.get("CI") else pytest.skip)(
        f"{names[0]} is not installed"
    )


async def eventually(look, timeout=30):
    """The first truthy result of `look`, for states that another process reaches."""
    began = time.monotonic()
    while True:
        result = look()
        if result := await result if asyncio.iscoroutine(result) else result:
            return result
        waited = time.monotonic() - began
        assert waited < timeout, "the awaited state never came"
        await asyncio.sleep(min(0.02 + waited / 10, 0.2))  # each look takes CPU from the others


def _run(db, statement, args):
    return db.execute(statement) if ";" in statement else db.fetch(statement, *args)


@asynccontextmanager
async def connected(dsn):
    db = await asyncpg.connect(dsn)
    try:
        yield db
    finally:
        await db.close()


async def sql(dsn, statement, *args):
    async with connected(dsn) as db:
        return await _run(db, statement, args)


async def _from_every_table(dsn, selected):
    async with connected(dsn) as db:
        tables = await db.fetch("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        return [
            value
            for (table,) in tables
            for row in await db.fetch(f"SELECT {selected} FROM {table} t")
            for value in row
        ]


async def new_database(cluster, template="template1"):
    name = f"test_{secrets.token_hex(6)}"
    await sql(cluster, f"CREATE DATABASE {name} TEMPLATE {template}")
    return cluster.replace("/postgres?", f"/{name}?")


async def everything_stored(dsn):
    """Every value in the database as one text, decompressed where it can be."""
    values = await _from_every_table(dsn, "*")
    compressed = (
        each
        for each in values
        if isinstance(each, bytes) and each.startswith(zstandard.FRAME_HEADER)
    )
    return repr(values) + repr([zstandard.decompress(each) for each in compressed])


async def stored_bytes(dsn):
    """The size of every row, before PostgreSQL's own overhead."""
    return sum(await _from_every_table(dsn, "pg_column_size(t)"))


class Server:
    """`program` is the `sayso` command to serve with. None forks it, which is quicker."""

    def __init__(self, folder, program=SAYSO, port=0, **settings):
        self.settings = settings
        self.program = program
        self.dsn = settings.get("database_url")
        self.log_path = Path(folder) / f"server-{secrets.token_hex(4)}.log"
        self.port = port

    def launch(self):
        arguments = ["serve", "--port", str(self.port)]
        env = environment(**self.settings)
        self.empty_log()
        with self.log_path.open("a") as log:
            if self.program:
                command = [*self.program, *arguments]
                self.process = subprocess.Popen(command, env=env, stderr=log, stdout=log)
            else:
                self.process = Forked("sayso", arguments, env=env, stdout=log.name, stderr=log.name)
        return self

    def ready(self):
        deadline = time.monotonic() + 90
        while not (match := re.search(r"serving on (\S+:(\d+))\n", self.log)):
            assert self.process.poll() is None and time.monotonic() < deadline, self.log
            time.sleep(0.02)
        self.url, self.port = match[1], int(match[2])
        return self

    def start(self):
        return self.launch().ready()

    @property
    def log(self):
        return self.log_path.read_text()

    def empty_log(self):
        self.log_path.write_text("")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)


class Api:
    """Plain HTTP with one key. `expect` is the status that the answer must have."""

    def __init__(self, http, url, key):
        self.http, self.url, self.key = http, url, key

    async def send(
        self, method, path, body=None, *, expect=None, headers=None, content=None, **query
    ):
        response = await self.http.request(
            method,
            self.url + path,
            content=content if body is None else json.dumps(body),
            params=query or None,
            headers={"authorization": f"Bearer {self.key}", **(headers or {})},
        )
        assert response.status_code == expect if expect else response.is_success, response.text
        if response.is_error:
            assert response.headers["content-type"] == "application/problem+json"
        return json.loads(response.content) if response.content else None

    def get(self, path, **options):
        return self.send("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.send("POST", path, body, **options)

    def delete(self, path, **options):
        return self.send("DELETE", path, **options)


class Service:
    """A server with a key for each role, and the steps that many tests share."""

    def __init__(self, server, admin_key, pool=None):
        self._pool = pool
        self.server, self.url, self.dsn = server, server.url, server.dsn
        self.http = httpx2.AsyncClient(
            timeout=70, verify=False, limits=httpx2.Limits(max_connections=None)
        )
        self.admin = Api(self.http, self.url, admin_key)

    async def key(self, name, role, **fields):
        created = await self.admin.post("/v1/keys", {"name": name, "role": role, **fields})
        return Api(self.http, self.url, created["key"])

    def sql(self, statement, *args):
        return _run(self._pool, statement, args) if self._pool else sql(self.dsn, statement, *args)

    async def cli(self, *arguments, exit=0, key=None):
        """The output of a `sayso` command, by default run with the admin's key."""
        env = {
            "SAYSO_URL": self.url,
            "SAYSO_KEY": key or self.admin.key,
            "SAYSO_DATABASE_URL": self.dsn,
        }
        result = await asyncio.to_thread(
            CliRunner().invoke, main, [*map(str, arguments)], env=env, catch_exceptions=False
        )
        assert result.exit_code == exit, result.output
        return result.output

    def submit(self, name="function", **fields):
        return self.worker.post(
            "/v1/interruptions", {"agent": "support", "snapshot": snapshot(name), **fields}
        )

    async def approve_all(self, run_id):
        for approval in (await self.reviewer.get("/v1/approvals", run_id=run_id, status="pending"))[
            "items"
        ]:
            await self.reviewer.post(f"/v1/approvals/{approval['id']}/approve")

    async def ready(self, name="function", **fields):
        run = await self.submit(name, **fields)
        await self.approve_all(run["id"])
        return run

    def claim(self, **fields):
        return self.worker.post("/v1/claims", {"agents": [{"name": "support"}], **fields})

    def leased(self, claim, action, expect=None, **fields):
        path = f"/v1/runs/{claim['run']['id']}/{action}"
        return self.worker.post(path, {"lease": claim["lease"], **fields}, expect=expect)

    def run(self, run_id, **query):
        return self.admin.get(f"/v1/runs/{run_id}", **query)

    async def reaches(self, run_id, *statuses):
        async def look():
            run = await self.run(run_id)
            return run["status"] in statuses and run

        return await eventually(look)

    async def lose_worker(self, run_id):
        """Move the lease's end to now, and let the server's own sweep find it."""
        await self.sql(
            "UPDATE runs SET lease_expires_at = now() WHERE id = $1 AND lease IS NOT NULL", run_id
        )
        return await self.reaches(run_id, "ready", "stuck", "cancelled", "paused", "completed")

    async def hold_as_after_a_restore(self):
        """The id of a hold that passes for Sayso's own. tests/long restores real databases."""
        hold = await self.admin.post("/v1/holds", {"reason": "A restore."})
        await self.sql("UPDATE holds SET covers_until = now(), placed_by = 'sayso:system'")
        return hold["id"]

    async def history(self, session_id="s"):
        return (await self.worker.get(f"/v1/sessions/{session_id}/items"))["items"]

    async def events(self, run_id=None):
        query = {"run_id": run_id} if run_id else {}
        return (await self.admin.get("/v1/events", limit=500, **query))["items"]

    async def event_types(self, run_id):
        return [event["type"] for event in await self.events(run_id)]
