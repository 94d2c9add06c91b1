"""Behind a real PgBouncer in transaction mode."""

import asyncio
import re
from functools import partial

import asyncpg
import pytest

from sayso.settings import Settings
from sayso.store.db import poolers
from sayso.store.db.pool import Store
from sayso.store.db.statement import Statement
from tests.conftest import FAST, with_keys
from tests.support import shapes
from tests.support.model import Shop, model_at
from tests.support.pgbouncer import keeps_statements_by_default, pgbouncer
from tests.support.server import ROOT, Service, command, new_database, sql

BUDGET = {"name": "daily", "max": 5, "window_seconds": 86_400}
RULES = {"rules": [{"name": "few", "when": "true", "action": "approve", "budgets": [BUDGET]}]}


class Refunding(Shop):
    def _turn(self, name, items):
        if items[-1].get("role") != "user":
            return super()._turn(name, items)
        return [shapes.refund_call(order=items[-1]["content"])]


@pytest.mark.parametrize("listens_past_it", [True, False])
async def test_runs_holds_and_budgets_over_two_replicas(
    cluster, launch, deploy, support, ledger, listens_past_it
):
    dsn = await new_database(cluster)
    with pgbouncer(dsn) as url, Refunding(ledger) as shop:
        settings = {**FAST, "database_url": url, "listen_url": dsn if listens_past_it else ""}
        replicas = [each.ready() for each in [launch(**settings), launch(**settings)]]
        replicas[0].dsn = dsn
        here = await with_keys(replicas[0])
        there = Service(replicas[1], here.admin.key)
        there.worker = here.worker
        agent = support().clone(model=model_at(shop.url, "shop"))
        workers = [deploy(agent, on=here), deploy(agent, on=there)]
        await here.admin.send("PUT", "/v1/policy", RULES)
        hold = await here.admin.post("/v1/holds", {"tool": "refund", "reason": "A drill"})

        runs = await asyncio.gather(
            *(workers[n % 2].run("support", str(n), session_id=f"s{n}") for n in range(20))
        )
        assert sorted(run.status for run in runs) == ["paused"] * 15 + ["ready"] * 5
        for run in runs:
            await here.approve_all(run.id)
        async with shapes.working(workers[0]), shapes.working(workers[1]):
            assert ledger.effects == []
            await there.admin.post(f"/v1/holds/{hold['id']}/lift")
            for run in runs:
                await here.reaches(run.id, "completed")

        assert sorted(ledger.effects) == sorted(f"refund {n}" for n in range(20))
        await here.cli("audit", "verify")
        for service in (here, there):
            await service.http.aclose()
            service.server.stop()
            assert '"level": "error"' not in service.server.log
            assert "database_unavailable" not in service.server.log


@pytest.mark.parametrize("query", ["search_path=own", "options=-c%20search_path%3Down"])
async def test_a_search_path_works_or_the_start_says_why_not(cluster, query):
    dsn = await new_database(cluster)
    await sql(dsn, "CREATE SCHEMA own")

    def make_key(url):
        return command("keys", "create", "ops", "--role", "admin", database_url=url)

    async def schemas():
        found = await sql(dsn, "SELECT schemaname FROM pg_tables WHERE tablename = 'runs'")
        return [name for (name,) in found]

    ignoring = "ignore_startup_parameters = search_path, options"
    for settings in ([], [ignoring]):
        with pgbouncer(dsn, *settings) as url:
            refused = make_key(f"{url}?{query}")
        assert refused.returncode == 1 and "ALTER ROLE" in refused.stderr
    assert await schemas() == []

    ((database,),) = await sql(dsn, "SELECT current_database()")
    await sql(dsn, f"ALTER ROLE CURRENT_USER IN DATABASE {database} SET search_path = own")
    with pgbouncer(dsn, ignoring) as url:
        assert make_key(f"{url}?{query}").returncode == 0
    assert await schemas() == ["own"]


@pytest.mark.parametrize("round_robin", [0, 1])
@pytest.mark.parametrize("idle", [1, 2, 3])
@pytest.mark.parametrize("mode", ["session", "transaction"])
async def test_statements_stay_prepared_only_where_that_is_safe(cluster, mode, idle, round_robin):
    with pgbouncer(cluster, f"pool_mode = {mode}", f"server_round_robin = {round_robin}") as url:
        connect = partial(asyncpg.connect, url, statement_cache_size=0)
        await asyncio.gather(*(sql(url, "SELECT pg_sleep(0.05);") for _ in range(idle)))
        connection = await connect()
        is_kept = await poolers.keeps_prepared_statements(connection, connect)
        await connection.close()
    assert is_kept == (mode == "session" or keeps_statements_by_default())


async def test_types_are_looked_up_once_and_on_one_of_the_poolers_connections(cluster, monkeypatch):
    """Elsewhere, asyncpg's `SET jit` would miss its lookup, and reach other clients."""
    look_up = asyncpg.Connection._introspect_types
    in_transaction = []

    async def noting(connection, *arguments):
        in_transaction.append(connection.is_in_transaction())
        return await look_up(connection, *arguments)

    monkeypatch.setattr(asyncpg.Connection, "_introspect_types", noting)
    files = [*ROOT.glob("service/sayso/store/**/*.py"), *ROOT.glob("migrations/*.sql")]
    used = {name for file in files for name in re.findall(r"\w+\[\]", file.read_text())}
    dsn = await new_database(cluster, "migrated")
    with pgbouncer(dsn) as url:
        async with Store.open(url, Settings(listen_url=dsn)) as store, store.connect() as db:
            for name in used:
                assert await db.value(Statement("an array", f"SELECT '{{}}'::{name}")) == []
    assert "bytea[]" in used and in_transaction == [True]
