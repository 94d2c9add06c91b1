"""No row, job, body or watcher holds up the rest."""

import asyncio
import re
import resource
from pathlib import Path

from tests.conftest import with_keys
from tests.support.database_proxy import DatabaseProxy
from tests.support.server import eventually, new_database, snapshot
from tests.support.shapes import refund_call


async def metric(service, name):
    text = (
        await service.http.get(
            f"{service.url}/metrics", headers={"authorization": f"Bearer {service.admin.key}"}
        )
    ).text
    return float(re.search(rf"^{re.escape(name)} (\S+)", text, re.MULTILINE)[1])


async def test_odd_step_data_does_not_keep_a_cancelled_run_from_ending(service):
    run = await service.ready(session_id="s", items=[refund_call()])
    claim = await service.claim(journal=True)
    step = {"key": "k", "kind": "tool", "name": "refund", "status": "finished", "call_id": "call_1"}
    await service.leased(claim, "steps", steps=[{**step, "output": "x", "data": {"item": "SKU-1"}}])
    await service.worker.post(f"/v1/runs/{run['id']}/cancel")
    assert (await service.lose_worker(run["id"]))["status"] == "cancelled"


async def test_a_damaged_row_is_set_aside_and_counted_while_the_others_go_on(own_service):
    service = await own_service()
    damage = (
        "UPDATE runs SET details = 'damaged', lease_expires_at = lease_expires_at - interval '1 "
        "day' WHERE id = $1"
    )
    unclaimable, lapsed, healthy = [(await service.ready())["id"] for _ in range(3)]
    await service.sql(damage, unclaimable)
    assert [(await service.claim(wait=10))["run"]["id"] for _ in range(2)] == [lapsed, healthy]
    await service.sql(damage, lapsed)
    assert (await service.lose_worker(healthy))["status"] == "stuck"
    for task in ("claims", "leases"):
        assert await metric(service, f'sayso_failed_rows_total{{task="{task}"}}') == 1
    await service.admin.get("/readyz")

    await service.sql("INSERT INTO encryption_keys VALUES ('\\x01020304')")
    assert "SAYSO_ENCRYPTION_KEY" in (await service.admin.get("/readyz", expect=503))["detail"]
    await service.sql("DELETE FROM encryption_keys; ALTER TABLE deliveries RENAME failures TO gone")

    async def names_the_job():
        return "'deliveries' has stopped" in (await service.http.get(f"{service.url}/readyz")).text

    await eventually(names_the_job)
    overdue = await service.submit(expires_in_seconds=0.01)
    await service.reaches(overdue["id"], "ready")


async def test_a_damaged_run_does_not_spoil_the_lifting_of_a_hold(own_service):
    service = await own_service()
    damaged, healthy = [(await service.submit())["id"] for _ in range(2)]
    hold = await service.hold_as_after_a_restore()
    await service.sql("UPDATE runs SET details = 'damaged' WHERE id = $1", damaged)
    await service.admin.post(f"/v1/holds/{hold}/lift", {"nothing_lost": False})
    assert (await service.run(healthy))["status"] == "stuck"


async def test_a_new_column_disturbs_no_call(own_service):
    service = await own_service()
    for change in (None, "ALTER TABLE runs ADD extra int; ALTER TABLE steps ADD extra int"):
        await service.ready()
        claim = await service.claim()
        if change:
            await service.sql(change)
        assert (await service.leased(claim, "complete"))["status"] == "completed"


async def test_bodies_of_tiny_items_are_refused_under_a_memory_cap(own_service):
    service = await own_service()
    await service.submit(snapshot=snapshot("long_history") + " " * 300_000)
    pid = service.server.process.pid
    used = int(Path(f"/proc/{pid}/statm").read_text().split()[5]) * resource.getpagesize()
    resource.prlimit(pid, resource.RLIMIT_DATA, (used + 500 * 2**20,) * 2)
    for item, count in (("{}", 10_000_000), ('"a"', 7_000_000)):
        items = "[" + ",".join([item] * count) + "]"
        refusal = await service.worker.post(
            "/v1/sessions/s/items", content=f'{{"items": {items}}}', expect=413
        )
        assert "2,000,000 items" in refusal["detail"]
    as_text = {"agent": "support", "snapshot": "[" + "[]," * 3_000_000 + "[]]"}
    await service.worker.post("/v1/interruptions", as_text, expect=413)
    await service.worker.post("/v1/sessions/s/items", {"items": [{}] * 990_000}, expect=400)
    open_calls = [refund_call(f"call_{n}") for n in range(1001)]
    await service.worker.post("/v1/sessions/s/items", {"items": open_calls}, expect=413)


async def test_a_follower_with_no_match_moves_on_through_the_feed(service):
    await service.submit()
    page = await service.admin.get("/v1/events", type="run.failed", wait=0.01)
    assert page == {"items": [], "next_cursor": str(len(await service.events()))}


async def test_followers_share_their_statements(cluster, launch):
    proxy = DatabaseProxy(await new_database(cluster))
    async with proxy.serving() as dsn:
        server = await asyncio.to_thread(launch(database_url=dsn).ready)
        service = await with_keys(server)
        before = proxy.round_trips
        follow = [
            service.reviewer.get("/v1/events", type="run.paused", wait=60) for _ in range(100)
        ]
        *pages, run = await asyncio.gather(*follow, service.submit())
        assert {page["items"][0]["data"]["run_id"] for page in pages} == {run["id"]}
        assert proxy.round_trips - before < 300  # alone, each would take four
        await service.http.aclose()
        await asyncio.to_thread(server.stop)
