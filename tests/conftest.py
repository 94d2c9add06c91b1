import asyncio
import gc
import json
import os
import secrets
import shutil
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

import asyncpg
import msgspec
import pytest
from agents import Agent
from hypothesis import settings

from sayso.server.embedded.cluster import Cluster
from sayso.settings import Settings
from sayso.store.db.pool import Store
from sayso.store.identity.keys import hashed
from sayso.wire.events import DATA
from tests.support import crashing, shapes
from tests.support.server import Server, Service, new_database, sql

os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
# With logfire's pydantic plugin loaded, the SDK asks for approval without calling a
# `needs_approval` function.
os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

MEMORY = Path("/dev/shm")
FAST = {"retry_seconds": 0.01, "webhook_allow": "127.0.0.1", "webhook_retry_seconds": "0.01 0.01"}

_WIPE = """
SET LOCAL session_replication_role = replica;
SELECT pg_advisory_xact_lock(hashtext('sayso.feed'));
DO $$ DECLARE name text; BEGIN
    FOR name IN SELECT tablename FROM pg_tables
        WHERE schemaname = 'public'
        AND tablename NOT IN ('sayso_migrations', 'search_index', 'gate', 'write_marks')
    LOOP EXECUTE format('DELETE FROM %I', name); END LOOP;
END $$;
"""


def pytest_addoption(parser):
    parser.addoption(
        "--whole-matrix", action="store_true", help="run every case of the crash matrix"
    )
    parser.addoption(
        "--chaos-runs", type=int, default=60, help="how many runs the chaos test makes"
    )
    parser.addoption("--record-traces", action="store_true", help="write tests/traces/ anew")
    parser.addoption("--release", help="the commit for tests/compatibility/record.py")
    parser.addoption("--provider", choices=["local", "openai"], default="local")
    parser.addoption("--screenshots", help="a folder for pictures of the inbox's pages")


def _can_work_in_memory():
    if not MEMORY.is_dir() or os.statvfs(MEMORY).f_flag & os.ST_NOEXEC:
        return False
    return shutil.disk_usage(MEMORY).free > 4 * 1024**3


def pytest_configure():
    """No file needs a disk: the tests kill processes, and never cut the power."""
    if _can_work_in_memory():
        os.environ.setdefault("TMPDIR", str(MEMORY))
        tempfile.tempdir = None  # it has been looked up already


def pytest_collection_modifyitems(items):
    """A long test that starts last would leave a core idle."""
    items.sort(key=lambda item: item.path.parent.name != "long")


def pytest_collection_finish():
    """All that was imported lives on, and need not be searched for garbage over and over."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    home = str(tmp_path_factory.mktemp("home"))
    with Cluster(
        Settings(home=home, postgres_bin=os.environ.get("SAYSO_POSTGRES_BIN"))
    ).running() as dsn:
        asyncio.run(_prepare(dsn))
        yield dsn


async def _prepare(cluster):
    """No commit here waits for the disk. Tests of durability have clusters of their own."""
    await sql(cluster, "ALTER SYSTEM SET synchronous_commit = off")
    await sql(cluster, "SELECT pg_reload_conf()")
    await sql(cluster, "CREATE DATABASE migrated")
    async with Store.open(cluster.replace("/postgres?", "/migrated?"), Settings()):
        pass


@pytest.fixture(scope="session")
def shared_server(cluster, tmp_path_factory):
    server = Server(
        tmp_path_factory.mktemp("logs"), database_url=asyncio.run(new_database(cluster)), **FAST
    ).start()
    yield server
    server.stop()


async def with_keys(server, pool=None):
    secret = secrets.token_urlsafe()
    service = Service(server, secret, pool)
    await service.sql(
        "INSERT INTO api_keys (folded, name, role, groups, hash) VALUES ('root', 'root', "
        "'admin', '{}', $1)",
        hashed(secret),
    )
    service.worker = await service.key("worker-1", "worker")
    service.reviewer = await service.key("reviewer-1", "reviewer")
    return service


@pytest.fixture(scope="session")
async def shared_database(shared_server):
    """Its connections last, as a new one takes longer than many a test."""
    async with asyncpg.create_pool(shared_server.dsn, min_size=1, max_size=10) as pool:
        yield pool


@pytest.fixture(autouse=True)
async def no_task_left():
    """The tests share one event loop, but nothing that one of them has started goes on."""
    before = asyncio.all_tasks()
    yield
    left = asyncio.all_tasks() - before - {asyncio.current_task()}
    for task in left:
        task.cancel()
    await asyncio.gather(*left, return_exceptions=True)


@pytest.fixture
async def service(shared_server, shared_database):
    """A running server with an empty database."""
    wiped = await shared_database.fetch("SELECT id FROM runs UNION ALL SELECT id FROM events")
    await shared_database.execute(_WIPE)
    shared_server.empty_log()
    service = await with_keys(shared_server, shared_database)
    yield service
    await service.http.aclose()
    for type, data in await service.sql("SELECT type, data FROM events"):
        # Each is as openapi.yaml describes it.
        assert msgspec.to_builtins(msgspec.json.decode(data, type=DATA[type])) == json.loads(data)
    errors = [line for line in shared_server.log.splitlines() if '"level": "error"' in line]
    # A job may have picked a run or an event just before it was wiped.
    errors = [line for line in errors if not any(row["id"] in line for row in wiped)]
    assert not errors, errors[0][-600:]


@pytest.fixture
def launch(tmp_path):
    """Starts servers of the test's own."""
    servers = []

    def launch(program=None, **settings):
        servers.append(Server(tmp_path, program, **settings).launch())
        return servers[-1]

    yield launch
    for server in servers:
        server.stop()


@pytest.fixture
async def own_service(cluster, launch):
    """Makes a service with other settings, or one that the test will kill."""
    async with AsyncExitStack() as stack:

        async def make(**settings):
            settings = {**FAST, "database_url": await new_database(cluster, "migrated"), **settings}
            service = await with_keys(await asyncio.to_thread(launch(**settings).ready))
            stack.push_async_callback(service.http.aclose)
            return service

        yield make


@pytest.fixture
def ledger(tmp_path):
    from tests.support.model import Ledger

    return Ledger(tmp_path / "effects")


@pytest.fixture
def model(ledger):
    from tests.support.model import Model

    with Model(ledger) as model:
        yield model


@pytest.fixture
async def deploy(service):
    """Makes a worker with its own registry, as a new process would have."""
    from sayso import Sayso

    async with AsyncExitStack() as stack:

        def deploy(agent, on=service, **options):
            sayso = Sayso(on.url, on.worker.key)
            stack.push_async_callback(sayso.close)
            sayso.register(agent, **options)
            return sayso

        yield deploy


@pytest.fixture
def support(model, ledger):
    """Makes the agent `support` from a script; by default it asks for one refund."""

    def support(*turns, tools=None, **options):
        tools = [shapes.refund_tool(ledger), shapes.lookup_tool(ledger)] if tools is None else tools
        return Agent(
            "support",
            model=model.scripted(*(turns or [[shapes.refund_call()]])),
            tools=tools,
            **options,
        )

    return support


@pytest.fixture
def approved(service, deploy):
    """Runs an agent to its first pause and approves. Gives the run's id and the worker."""

    async def approved(agent, on=service, **options):
        sayso = deploy(agent, on=on, **options)
        run = await sayso.run(agent, "Go")
        await on.approve_all(run.id)
        return run.id, sayso

    return approved


@pytest.fixture
def killed(service, deploy, model, ledger):
    """Kills a worker at a moment, and gives the run's id and a worker to take over."""

    async def killed(shape, moment, *, streamed=False, script=None, **options):
        model.scripts = script or shapes.SHAPES_WITH_VARIANTS[shape].scripts
        run_id = await crashing.crash(service, model, shape, moment, streamed=streamed)
        await service.lose_worker(run_id)
        return run_id, deploy(shapes.build(shape, model.url, ledger), **options)

    return killed
