"""Trouble with one row, one statement or one client stays with it."""

import asyncio
from contextlib import asynccontextmanager

import asyncpg
import pytest

from sayso.settings import Settings
from sayso.store.core.perform import once
from sayso.store.db.connection import OUTAGE
from sayso.store.db.pool import Store
from sayso.store.db.statement import Statement
from tests.support.media import picture
from tests.support.server import eventually, snapshot


@asynccontextmanager
async def locked(service, statement, *arguments):
    db = await asyncpg.connect(service.dsn)
    try:
        async with db.transaction():
            await db.execute(statement, *arguments)
            yield
    finally:
        await db.close()


async def test_requests_for_a_locked_run_get_503_and_others_are_served(own_service):
    service = await own_service(pool_size=3)
    run = await service.submit()
    async with locked(service, "SELECT FROM runs WHERE id = $1 FOR UPDATE", run["id"]):
        cancel = f"/v1/runs/{run['id']}/cancel"
        refused = asyncio.gather(*(service.admin.post(cancel, expect=503) for _ in range(30)))
        await eventually(lambda: service.sql("SELECT FROM pg_locks WHERE NOT granted"))
        other = await service.ready()
        await service.claim()
        assert (await service.run(other["id"]))["status"] == "running" and not refused.done()
        await refused
        assert await service.sql("SELECT FROM pg_locks WHERE NOT granted") == []
    assert "database_connections_replaced" not in service.server.log
    assert (await service.admin.post(cancel))["status"] == "cancelled"


async def test_a_replica_that_starts_waits_for_one_that_holds_the_chain(own_service, launch):
    service = await own_service()
    async with locked(service, "SELECT pg_advisory_xact_lock(hashtext('sayso.feed'))"):
        await service.submit()
        second = launch(database_url=service.dsn)
        await eventually(lambda: "start_waits_for_a_lock" in second.log, timeout=40)
    await asyncio.to_thread(second.ready)
    assert (await service.http.get(f"{second.url}/readyz")).is_success


async def test_a_replica_that_goes_silent_inside_a_statement_loses_its_locks(service):
    """Between preparing and executing, PostgreSQL counts it as neither idle nor at work."""
    lock = Statement("lock", "SELECT pg_advisory_xact_lock(1)")
    held = (
        "SELECT FROM pg_locks JOIN pg_stat_activity USING (pid) "
        "WHERE locktype = 'advisory' AND objid = 1 AND datname = current_database()"
    )

    async def is_free():
        return not await service.sql(held)

    stranger = await asyncpg.connect(service.dsn)
    await stranger.execute("BEGIN")
    await stranger.prepare("SELECT 1")
    with pytest.raises(OUTAGE):
        async with (
            Store.open(service.dsn, Settings()) as store,
            store.connect() as db,
            db.transaction(),
        ):
            await db.execute(lock)
            await db.connection.prepare("SELECT 2")
            assert not await is_free()
            await eventually(is_free, timeout=40)
    assert await stranger.fetchval("SELECT 3") == 3
    await stranger.close()


async def test_a_slow_read_ends_alone(service):
    pid = Statement("pid", "SELECT pg_backend_pid()")
    async with (
        Store.open(service.dsn, Settings()) as store,
        store.connect() as slow,
        store.connect() as other,
    ):
        before = [await each.value(pid) for each in (slow, other)]
        with pytest.raises(asyncpg.QueryCanceledError):
            await slow.script("SELECT pg_sleep(60)")
        assert [await each.value(pid) for each in (slow, other)] == before


async def test_many_turns_that_supersede_at_once_leave_one_run_and_no_deadlock(own_service):
    service = await own_service()
    turn = {"agent": "support", "input": "Go", "session_id": "s", "on_busy": "supersede"}
    await asyncio.gather(*(service.worker.post("/v1/runs/enqueue", turn) for _ in range(40)))
    assert len(await service.sql("SELECT FROM runs WHERE ended_at IS NULL")) == 1
    await asyncio.to_thread(service.server.stop)  # so that its connections report their counts
    counted = "SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()"
    assert (await service.sql(counted))[0][0] == 0


@pytest.mark.parametrize("text", [picture(1, 3), "x" * 3_000_000], ids=["dense", "compressible"])
async def test_a_page_of_large_items_ends_early_and_the_cursor_loses_none(service, text):
    run = await service.ready()
    claim = await service.claim(journal=True)
    for n in range(6):
        step = {"key": f"k{n}", "kind": "tool", "name": "t", "status": "finished"}
        await service.leased(claim, "steps", steps=[{**step, "output": f"{n}{text}"}])
        await service.submit(agent="large", snapshot=snapshot().replace("A1", text))
    for path, query in (
        (f"/v1/runs/{run['id']}/steps", {}),
        ("/v1/approvals", {"run_agent": "large"}),
        ("/v1/runs", {"agent": "large"}),
    ):
        first = await service.admin.get(path, limit=500, **query)
        rest = await service.admin.get(path, limit=500, cursor=first["next_cursor"], **query)
        ids = [item["id"] for page in (first, rest) for item in page["items"]]
        assert (len(first["items"]), len(set(ids)), rest["next_cursor"]) == (3, 6, None)


async def test_a_retry_that_falls_due_wakes_a_claim_in_a_crowd(service):
    await service.ready()
    claim = await service.claim(journal=True)
    idle = {"agents": [{"name": "idle"}], "wait": 60}
    crowd = [asyncio.create_task(service.worker.post("/v1/claims", idle)) for _ in range(500)]
    waiting = asyncio.create_task(service.claim(journal=True, wait=60))
    await asyncio.sleep(2)
    await service.leased(claim, "fail", error="500", retryable=True, retry_after_seconds=0.5)
    # With this crowd a claim looks by itself every 6 s, so only the waker can be this early.
    due = (await service.sql("SELECT ready_at FROM runs"))[0][0]
    await waiting
    assert ((await service.sql("SELECT updated_at FROM runs"))[0][0] - due).total_seconds() < 2
    for each in crowd:
        each.cancel()


async def test_no_statement_is_planned_for_parallel_workers(service):
    async with Store.open(service.dsn, Settings()) as store, store.connect() as db:
        await db.script("BEGIN; CREATE TABLE many AS SELECT generate_series(1, 50000) AS n")
        await db.script(
            """CREATE INDEX ON many (n); ANALYZE many;
               SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
               SET min_parallel_table_scan_size = 0; SET min_parallel_index_scan_size = 0"""
        )
        plan = await db.values(Statement("plan", "EXPLAIN SELECT n FROM many WHERE n > 0"))
        await db.script("ROLLBACK")
    assert "Index" in str(plan) and "Gather" not in str(plan)


async def test_a_unique_violation_that_is_no_race_is_not_tried_again(service):
    tries = []
    async with Store.open(service.dsn, Settings()) as store, store.connect() as db:

        async def insert_twice():
            tries.append(1)
            await db.script("INSERT INTO encryption_keys VALUES ('a'), ('a')")

        with pytest.raises(asyncpg.UniqueViolationError):
            await once(db, insert_twice)
    assert len(tries) == 1


async def test_an_upload_past_the_limit_is_too_large(service):
    await service.worker.send("PUT", "/v1/uploads/u/15", content=b"x")
    await service.worker.send("PUT", "/v1/uploads/u/16", content=b"x", expect=413)


async def test_a_full_disk_makes_a_replica_unready(own_service):
    service = await own_service()
    await service.sql("""
        CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
        CREATE TRIGGER no_room BEFORE INSERT ON legs EXECUTE FUNCTION no_room()""")
    await service.admin.get("/readyz")
    await service.worker.post("/v1/runs/enqueue", {"agent": "support", "input": "Go"}, expect=503)
    assert "disk is full" in (await service.admin.get("/readyz", expect=503))["detail"]


async def test_a_replica_that_finds_a_newer_schema_acts_on_nothing(own_service):
    service = await own_service()
    await service.ready()
    paused = await service.submit()
    await service.sql("INSERT INTO sayso_migrations (name) VALUES ('9999_future.sql')")
    refusal = await service.worker.post("/v1/claims", {"agents": [{"name": "support"}]}, expect=503)
    assert "newer Sayso" in refusal["detail"]
    await service.admin.post(f"/v1/approvals/{paused['approvals'][0]['id']}/approve", expect=503)

    async def is_unready():
        return (await service.http.get(f"{service.url}/readyz")).status_code == 503

    await eventually(is_unready)
    await service.admin.post("/v1/keys", {"name": "late", "role": "worker"}, expect=503)
    assert [row[0] for row in await service.sql("SELECT status FROM runs ORDER BY number")] == [
        "ready",
        "paused",
    ]
