"""The database goes away, comes back elsewhere, or just stops answering."""

import asyncio

import pytest
from agents import function_tool

from tests.conftest import FAST, with_keys
from tests.support.database_proxy import DatabaseProxy
from tests.support.replication import Pair
from tests.support.server import eventually, sql

pytestmark = pytest.mark.sdk
SYNC = "synchronous_standby_names"


async def is_ready(service):
    return (await service.http.get(f"{service.url}/readyz")).status_code == 200


async def test_a_failover_in_mid_call_loses_nothing_and_leaves_no_call_stuck(
    launch, deploy, support, ledger, tmp_path
):
    started, may_finish = asyncio.Event(), asyncio.Event()

    @function_tool(needs_approval=True)
    async def refund(order: str, cents: int) -> str:
        ledger.add("refund")
        started.set()
        await may_finish.wait()
        return "refunded"

    with Pair(tmp_path) as pair:
        await pair.add_standby()
        proxy = DatabaseProxy(pair.dsn)
        async with proxy.serving() as dsn:
            server = launch(database_url=dsn, lease_seconds=2, **FAST)
            service = await with_keys(await asyncio.to_thread(server.ready))
            sayso = deploy(support(tools=[refund]), on=service)
            run = await sayso.run("support", "Go")
            await service.approve_all(run.id)
            resuming = asyncio.create_task(sayso.resume(run.id))
            await started.wait()
            acknowledged = [(await service.submit(agent="other"))["id"] for _ in range(5)]

            # The old connections say nothing more, and new ones reach a server that is still a
            # standby.
            proxy.go_silent()
            proxy.point_at(pair.standby_dsn)
            assert not await is_ready(service)
            await eventually(lambda: "database_connections_replaced" in server.log)
            assert not await is_ready(service)
            await pair.promote()
            await eventually(lambda: is_ready(service))
            await eventually(lambda: service.sql("SELECT FROM runs WHERE lease_expires_at > now()"))
            may_finish.set()

            assert ((await resuming).status, ledger.effects) == ("completed", ["refund"])
            assert "run.stuck" not in await service.event_types(run.id)
            assert [(await service.run(each))["status"] for each in acknowledged] == ["paused"] * 5
            await service.http.aclose()
            await asyncio.to_thread(server.stop)


@pytest.mark.parametrize("headers", [{"idempotency-key": "once"}, {}], ids=["keyed", "same vote"])
async def test_a_repeat_is_not_acknowledged_before_the_standby_has_the_first(
    launch, tmp_path, headers
):
    waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND query LIKE '%same_approvals%'"
    with Pair(tmp_path) as pair:
        server = launch(database_url=pair.dsn, **FAST)
        service = await with_keys(await asyncio.to_thread(server.ready))
        vote = f"/v1/approvals/{(await service.submit())['approvals'][0]['id']}/approve"

        # As after a crash, the commit shows on the primary although no standby has it.
        await pair.require_standby(pair.dsn, "absent")
        await eventually(lambda: sql(pair.dsn, "SELECT WHERE current_setting($1) = 'absent'", SYNC))
        first = asyncio.create_task(service.reviewer.post(vote, headers=headers, expect=503))
        await eventually(lambda: sql(pair.dsn, f"SELECT pg_terminate_backend(pid) {waiting}"))
        await first
        assert await service.sql("SELECT FROM votes")

        repeat = asyncio.create_task(service.reviewer.post(vote, headers=headers))
        await asyncio.wait([repeat], timeout=1)
        assert not repeat.done()
        await pair.require_standby(pair.dsn, "")
        assert (await repeat)["status"] == "approved"
        await service.http.aclose()
        await asyncio.to_thread(server.stop)


async def test_a_server_that_turns_read_only_is_left_and_taken_up_again(own_service, cluster):
    service = await own_service()
    await service.submit()

    async def set_read_only(value):
        await sql(cluster, f"ALTER SYSTEM SET default_transaction_read_only = {value}")
        await sql(cluster, "SELECT pg_reload_conf()")

    await set_read_only("on")
    try:
        await eventually(lambda: "the server is read-only" in service.server.log)
        assert not await is_ready(service)
    finally:
        await set_read_only("off")
    await eventually(lambda: is_ready(service))
    await service.submit()
