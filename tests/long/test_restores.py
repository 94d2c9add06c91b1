"""A database that went back in time holds itself. One that lost nothing needs no person."""

import asyncio
import subprocess
from contextlib import AsyncExitStack

import pytest

from tests.conftest import FAST, with_keys
from tests.support import shapes
from tests.support.database_proxy import DatabaseProxy
from tests.support.replication import Pair
from tests.support.server import Api, Service, eventually, new_database, sql

pytestmark = pytest.mark.sdk


class Site:
    """Two replicas that reach their database through an address which can be pointed elsewhere."""

    async def open(self, stack, launch, folder):
        self.pair = stack.enter_context(Pair(folder))
        self.proxy = DatabaseProxy(self.pair.dsn)
        dsn = await stack.enter_async_context(self.proxy.serving())
        self.replicas = [launch(database_url=dsn, **FAST) for _ in range(2)]
        for each in self.replicas:
            await asyncio.to_thread(each.ready)
            stack.callback(each.kill)
        self.service = await with_keys(self.replicas[0])
        stack.push_async_callback(self.service.http.aclose)

    async def is_ready(self):
        return (await self.service.http.get(f"{self.service.url}/readyz")).status_code == 200

    async def switch_to(self, dsn):
        self.proxy.point_at(dsn)
        self.proxy.cut()
        await eventually(self.is_ready)

    async def holds(self):
        return (await self.service.admin.get("/v1/holds", all="true"))["items"]


@pytest.fixture
async def site(launch, tmp_path):
    async with AsyncExitStack() as stack:
        site = Site()
        await site.open(stack, launch, tmp_path)
        yield site


async def check_that_it_is_not_paid_again(service, sayso, run_id, ledger):
    held = await sayso.resume(run_id)
    assert (held.status, held.waits_for, ledger.effects) == ("ready", "hold", ["refund A1"])
    hold = await service.admin.get(f"/v1/holds/{held.hold_id}")
    assert (hold["placed_by"], hold["lifted_at"]) == ("sayso:system", None)
    assert run_id in [each["run_id"] for each in hold["calls"]]
    assert "--nothing-lost" in await service.cli("holds", "lift", hold["id"], exit=1)

    assert run_id in await service.cli("holds", "lift", hold["id"], "--lost")
    assert (await sayso.resume(run_id)).stuck.reason == "outcome_unknown"
    await service.cli("runs", "resolve", run_id, "--done", "refunded")
    assert ((await sayso.resume(run_id)).status, ledger.effects) == ("completed", ["refund A1"])


async def copy_by_dump(pair, source, tmp_path):
    copy, tools = await new_database(pair.dsn), pair.primary.bin
    for line in (
        [tools / "pg_dump", "-Fc", "-f", tmp_path / "dump", source],
        [tools / "pg_restore", "-d", copy, tmp_path / "dump"],
    ):
        await asyncio.to_thread(subprocess.run, line, check=True)
    return copy


@pytest.fixture
async def serve_copy(launch):
    async with AsyncExitStack() as stack:

        async def serve_copy(original, dsn):
            server = await asyncio.to_thread(launch(database_url=dsn, **FAST).ready)
            service = Service(server, original.admin.key)
            stack.push_async_callback(service.http.aclose)
            stack.callback(server.kill)
            for role in ("worker", "reviewer"):
                key = getattr(original, role).key
                setattr(service, role, Api(service.http, service.url, key))
            return service

        yield serve_copy


async def test_a_restored_dump_pays_nothing_again(
    site, serve_copy, approved, deploy, support, ledger, tmp_path
):
    run_id, sayso = await approved(support(), on=site.service)
    pending = [await sayso.run("support", "Go", session_id=f"s{n}") for n in range(3)]
    copy = await copy_by_dump(site.pair, site.pair.dsn, tmp_path)
    await sayso.resume(run_id)

    restored = await serve_copy(site.service, copy)
    assert "--nothing-lost" in restored.server.log and "--lost" in restored.server.log
    sayso = deploy(support(), on=restored)
    supersede = {"agent": "support", "input": "Again", "session_id": "s0", "on_busy": "supersede"}
    await restored.worker.post("/v1/runs/enqueue", supersede, expect=409)
    later = await sayso.run("support", "Go")
    await check_that_it_is_not_paid_again(restored, sayso, run_id, ledger)
    await restored.worker.post("/v1/runs/enqueue", supersede, expect=409)
    assert (await restored.run(later.id))["status"] == "paused"

    # A call that was pending may have been approved and paid since. A retry approves nothing.
    first, second, third = (each.id for each in pending)
    await restored.cli("runs", "resolve", first, second, "--every-call", "--retry")
    assert [(await sayso.resume(each)).status for each in (first, second)] == ["paused"] * 2
    await restored.cli("runs", "resolve", third, "--done", "refunded")
    assert ((await sayso.resume(third)).status, ledger.effects) == ("completed", ["refund A1"])
    await restored.approve_all(first)
    assert ((await sayso.resume(first)).status, len(ledger.effects)) == ("completed", 2)


async def test_after_a_planned_move_an_admin_lets_all_go_on(
    site, serve_copy, approved, deploy, support, ledger, tmp_path
):
    run_id, _ = await approved(support(), on=site.service)
    moved = await serve_copy(site.service, await copy_by_dump(site.pair, site.pair.dsn, tmp_path))
    sayso = deploy(support(), on=moved)
    await moved.cli("holds", "lift", (await sayso.resume(run_id)).hold_id, "--nothing-lost")
    assert ((await sayso.resume(run_id)).status, ledger.effects) == ("completed", ["refund A1"])


async def test_recovery_to_a_point_in_time_pays_nothing_again(
    site, serve_copy, approved, deploy, support, ledger
):
    backup = await site.pair.base_backup()
    run_id, sayso = await approved(support(), on=site.service)
    await sql(site.pair.dsn, "SELECT pg_create_restore_point('before')")
    await sayso.resume(run_id)
    restored = await serve_copy(site.service, await site.pair.recover(backup, to="before"))
    await check_that_it_is_not_paid_again(restored, deploy(support(), on=restored), run_id, ledger)


async def test_promoting_a_standby_that_lags_pays_nothing_again(site, approved, support, ledger):
    await site.pair.add_standby()
    run_id, sayso = await approved(support(), on=site.service)
    await site.pair.cut_standby_off()
    await sayso.resume(run_id)
    await site.pair.promote()
    await site.switch_to(site.pair.dsn)
    await check_that_it_is_not_paid_again(site.service, sayso, run_id, ledger)


async def test_a_restored_disk_is_found_by_a_replica_that_outlived_it(
    site, approved, support, ledger
):
    run_id, sayso = await approved(support(), on=site.service)
    disk = await site.pair.base_backup()
    await sayso.resume(run_id)
    await site.switch_to(await asyncio.to_thread(site.pair.start, disk))
    await check_that_it_is_not_paid_again(site.service, sayso, run_id, ledger)


async def test_a_crash_a_restart_and_a_switchover_need_no_person(site, approved, support, ledger):
    await site.pair.add_standby()
    runs = [await approved(support(), on=site.service) for _ in range(3)]

    async def goes_on(run_id, sayso):
        await eventually(site.is_ready)
        async with shapes.working(sayso):
            await site.service.reaches(run_id, "completed")

    site.pair.kill_primary()
    await asyncio.sleep(1)
    await eventually(site.is_ready)
    assert (await runs[0][1].resume(runs[0][0])).status == "completed"

    for replica in site.replicas:
        await asyncio.to_thread(replica.stop)
        await asyncio.to_thread(replica.start)
    assert (await runs[1][1].resume(runs[1][0])).status == "completed"
    assert await site.holds() == []

    await site.pair.promote()
    await site.switch_to(site.pair.dsn)
    await goes_on(*runs[2])
    (hold,) = await site.holds()
    assert (hold["lifted_by"], hold["nothing_lost"], len(ledger.effects)) == (
        "sayso:system",
        True,
        3,
    )


async def test_a_switchover_waits_for_an_admin_if_a_replica_cannot_vouch(site, approved, support):
    await site.pair.add_standby()
    run_id, sayso = await approved(support(), on=site.service)
    site.replicas[1].kill()
    await site.pair.promote()
    await site.switch_to(site.pair.dsn)
    await asyncio.sleep(2.5)
    assert (await sayso.resume(run_id)).waits_for == "hold"
