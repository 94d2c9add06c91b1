"""Requests that must not slow down as something else grows."""

import asyncio
import json
import time
from contextlib import suppress

import psutil

from tests.bench.measures import _megabytes
from tests.bench.rig import SNAPSHOT, p50, timed
from tests.support.media import picture
from tests.support.server import eventually, sql


async def _compare(name, small, large, times=40):
    samples = [((await timed(small()))[0], (await timed(large()))[0]) for _ in range(times)]
    few, many = map(p50, zip(*samples, strict=True))
    print(f"{name}: p50 {few:.1f} ms and {many:.1f} ms, ratio {many / few:.2f}")


async def unserved(rig):
    """Approving, claiming and completing, beside no and 1,000,000 ready runs of another agent."""
    async with rig.sayso() as (small,), rig.sayso() as (large,):
        await sql(
            large.server.dsn,
            """INSERT INTO runs (id, agent, status, ready_at)
               SELECT n, 'unserved', 'ready', now() FROM generate_series(1, 1000000) AS n;
               ANALYZE""",
        )
        await _compare("cycle", small.cycle, large.cycle)


async def filters(rig):
    """Searches that match little, over 2,000 events and over 200,000."""

    async def fill(load, count):
        run = await load.submit()
        await sql(
            load.server.dsn,
            f"""INSERT INTO events (id, type, actor, data, run_revision)
                SELECT n, 'key.rotated', 'filler', '{{}}', 0 FROM generate_series(1, {count}) AS n;
                INSERT INTO unchained (event_ids)
                SELECT ARRAY[n::text] FROM generate_series(1, {count}) AS n""",
        )
        await load.send("GET", "/v1/events/checkpoint")
        await sql(load.server.dsn, "ANALYZE")
        return run["id"]

    async with rig.sayso() as (small,), rig.sayso() as (large,):
        run_of = {small: await fill(small, 2000), large: await fill(large, 200_000)}
        queries = "actor=nobody type=approval.* run_id={} since=2100-01-01 until=2020-01-01"
        for query in queries.split():

            def asking(load, query=query):
                return lambda: load.send("GET", f"/v1/events?{query.format(run_of[load])}")

            await _compare(query.partition("=")[0], asking(small), asking(large))


async def pause(rig):
    """One vote in a pause of 2 calls, and in one of 256."""

    def with_calls(count):
        state = json.loads(SNAPSHOT)
        state["current_step"]["data"]["interruptions"] *= count
        return json.dumps({"agent": "support", "snapshot": json.dumps(state)}).encode()

    async with rig.sayso() as (load,):
        few = [(await load.submit(with_calls(2)))["approvals"][0] for _ in range(40)]
        many = (await load.submit(with_calls(256)))["approvals"]

        def voting(calls):
            return lambda: load.send("POST", f"/v1/approvals/{calls.pop()['id']}/approve")

        await _compare("vote", voting(few), voting(many))


async def pages(rig):
    """The server's memory for a page of 500 runs, each with an output of 1 MB."""
    async with rig.sayso() as (load,):
        for number in range(500):
            started = await load.send("POST", "/v1/runs", {"agent": "support", "input": "Go"})
            body = {"lease": started["lease"], "output": picture(number, 1)}
            await load.send("POST", f"/v1/runs/{started['run']['id']}/complete", body)
        before = _megabytes(load.server, "VmRSS")
        page = await load.send("GET", "/v1/runs?limit=500")
        peak = _megabytes(load.server, "VmHWM") - before
        print(f"{len(page['items'])} items, peak {peak:.0f} MB over what it had")


async def crowd(rig, polls=9_990):
    """Other requests, and a retry that falls due, while nearly 10,000 claims arrive and wait."""
    async with rig.sayso() as (load,):
        await load.approve(await load.submit())
        claim = await load.send(
            "POST", "/v1/claims", {"agents": [{"name": "support"}], "journal": True}
        )
        retrying = asyncio.create_task(load.claim())
        waiting, others = [], []
        while len(waiting) < polls:
            waiting += [asyncio.create_task(load.claim("idle")) for _ in range(333)]
            others.append((await timed(load.send("GET", "/v1/keys")))[0])
        await eventually(lambda: psutil.Process(load.server.process.pid).num_fds() > polls)
        failure = {"error": "500", "retryable": True, "retry_after_seconds": 2}
        path = f"/v1/runs/{claim['run']['id']}/fail"
        await load.send("POST", path, {"lease": claim["lease"], **failure})
        due = time.perf_counter() + 2
        await retrying
        late = (time.perf_counter() - due) * 1000
        print(f"the retry: {late:.0f} ms late; others p50 {p50(others):.0f} ms, all answered")
        for each in waiting:
            each.cancel()
            with suppress(asyncio.CancelledError):
                await each


ALL = (unserved, filters, pause, pages, crowd)
