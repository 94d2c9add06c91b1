"""`sayso serve` and its private cluster, as real processes."""

import asyncio
import os
import signal
import stat
from pathlib import Path

import httpx2
import pytest

from sayso.errors import SaysoError
from sayso.server.embedded import postgres
from sayso.settings import Settings
from sayso.store.db.pool import Store
from tests.support.server import ROOT, command, eventually, new_database, sql


def postmaster(home):
    return int((home / "postgres/data/postmaster.pid").read_text().split()[0])


def accepts(server, key):
    return (
        httpx2.get(f"{server.url}/v1/runs", headers={"authorization": f"Bearer {key}"}).status_code
        == 200
    )


async def test_the_private_cluster_through_its_whole_life(tmp_path, launch):
    outer = tmp_path / "closed folder"
    outer.mkdir(mode=0o700)
    home = outer / ("a long name with spaces, and 'quotes' " * 4) / "home"
    server = launch(home=home).ready()
    await eventually(lambda: "sayso keys create" in server.log)
    (key,) = command("keys", "create", "ops", "--role", "Admin", home=home).stdout.splitlines()
    assert accepts(server, key)
    sockets = Path((home / "sockets").read_text())
    settings = await sql(
        f"postgresql://sayso@/postgres?host={sockets}", "SELECT name, setting FROM pg_settings"
    )
    assert {"fsync": "on", "listen_addresses": "", "synchronous_commit": "on"}.items() <= dict(
        settings
    ).items()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (outer, home, sockets)] == [0o700] * 3

    running = postmaster(home)
    server.kill()
    server.start()
    assert postmaster(home) == running and accepts(server, key)
    assert server.stop() == 0
    assert not (home / "postgres/data/postmaster.pid").exists() and not sockets.exists()

    (second,) = command(
        "keys", "create", "desk", "--role", "reviewer", home=home
    ).stdout.splitlines()
    assert not (home / "postgres/data/postmaster.pid").exists()
    server.start()
    killed = postmaster(home)
    os.kill(killed, signal.SIGKILL)
    await eventually(lambda: "private_cluster_restarting" in server.log and accepts(server, second))
    assert postmaster(home) != killed


def test_missing_or_mismatched_programs_name_the_remedy(tmp_path):
    with pytest.raises(
        SaysoError, match=r"none was found.*apt-get install postgresql.*SAYSO_DATABASE_URL"
    ):
        postgres.find(str(tmp_path))
    with pytest.raises(
        SaysoError, match=r"needs PostgreSQL 99, but only version \d+.*postgresql-99"
    ):
        postgres.find(os.environ.get("SAYSO_POSTGRES_BIN"), major=99)


async def test_eight_replicas_starting_at_once_migrate_safely(cluster):
    dsn = await new_database(cluster)

    async def start():
        async with Store.open(dsn, Settings()) as store, store.connect() as db:
            return await db.connection.fetchval("SELECT count(*) FROM sayso_migrations")

    assert (
        await asyncio.gather(*(start() for _ in range(8)))
        == [len(list(ROOT.glob("migrations/*.sql")))] * 8
    )


async def test_a_database_of_a_newer_release_is_left_alone(cluster):
    dsn = await new_database(cluster)
    async with Store.open(dsn, Settings()):
        await sql(dsn, "INSERT INTO sayso_migrations (name) VALUES ('9999_future.sql')")
    with pytest.raises(SaysoError, match="newer Sayso"):
        async with Store.open(dsn, Settings()):
            pass


async def test_listening_can_go_past_a_pooler(cluster, launch):
    dsn = await new_database(cluster)
    launch(database_url=dsn, listen_url=f"{dsn}&application_name=direct").ready()
    listening = (
        "SELECT FROM pg_stat_activity WHERE application_name = 'direct' AND query ~ "
        "'^(LISTEN|SELECT 1)'"
    )
    assert len(await eventually(lambda: sql(dsn, listening))) == 1
    result = command(
        "serve",
        "--port",
        0,
        database_url=dsn,
        listen_url="postgresql://u:CANARY@/db?host=/nonexistent",
    )
    assert (
        result.returncode == 1
        and "SAYSO_LISTEN_URL" in result.stderr
        and "CANARY" not in result.stderr
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"lease_seconds": "soon"}, "SAYSO_LEASE_SECONDS"),
        ({"database_url": "mysql://user:CANARY@localhost/db"}, "SAYSO_DATABASE_URL"),
        ({"database_url": "postgresql://user:CANARY@/db?host=/nonexistent"}, "Cannot connect"),
    ],
)
def test_a_bad_setting_is_named_without_a_traceback_or_password(settings, cause):
    result = command("serve", **settings)
    assert result.returncode == 1 and cause in result.stderr
    assert "Traceback" not in result.stderr and "CANARY" not in result.stderr
