"""Each measure prints its own lines."""

import asyncio
import json
import time
from contextlib import AsyncExitStack
from pathlib import Path

import psutil
from agents import Agent, Runner, RunState, ToolOutputImage, function_tool

from sayso import Sayso
from sayso.demo.model import function_call
from tests.bench import peers
from tests.bench.rig import SNAPSHOT, p50, real_snapshot, repeat, timed
from tests.support import shapes
from tests.support.database_proxy import DatabaseProxy
from tests.support.media import picture
from tests.support.model import Ledger, Model
from tests.support.server import eventually, new_database, sql, stored_bytes


async def cycle(rig, rounds=5, cycles=400):
    """CPU per cycle, beside the peers."""
    async with AsyncExitStack() as stack:
        (load,) = await stack.enter_async_context(rig.sayso())
        contenders = {"Sayso": load.cycle}
        for peer in (peers.bare, peers.langgraph, peers.dbos):
            contenders[peer.__name__] = await stack.enter_async_context(
                peer(await new_database(rig.dsn))
            )
        samples = {name: [] for name in contenders}
        for round in range(rounds + 1):
            for name, work in contenders.items():
                before = rig.cpu(load.server)
                elapsed, _ = await timed(repeat(work, cycles if round else 50))
                used = [
                    (now - then) * 1000 / cycles
                    for now, then in zip(rig.cpu(load.server), before, strict=True)
                ]
                samples[name] += [(sum(used), *used, cycles * 1000 / elapsed)] if round else []
    print(f"snapshot: {len(SNAPSHOT)} bytes")
    for name, rows in samples.items():
        total, client, server, database, rate = map(p50, zip(*rows, strict=True))
        spread = f"{min(rows)[0]:.1f} to {max(rows)[0]:.1f}"
        parts = f"client {client:.1f}, server {server:.1f}, database {database:.1f}"
        print(f"{name}: {total:.1f} CPU ms ({spread}); {parts}; {rate:.0f}/s")


async def trips(rig, cycles=200):
    """Database round trips a cycle, counted by a proxy."""
    proxy = DatabaseProxy(await new_database(rig.dsn))
    async with proxy.serving() as dsn, rig.sayso(dsn=dsn) as (load,):
        await repeat(load.cycle, 200)  # a statement costs more the first time on each connection
        before = proxy.round_trips
        await repeat(load.cycle, cycles, concurrency=1)
        print(f"{(proxy.round_trips - before) / cycles:.1f} round trips")


async def writes(rig, cycles=400):
    """Row versions and index entries a cycle, counted in the write-ahead log. TOAST counts too."""
    async with rig.sayso() as (load,):
        dsn = load.server.dsn
        await sql(dsn, "CREATE EXTENSION pg_walinspect")
        await repeat(load.cycle, 50)

        async def end_of_log():
            await load.send("GET", "/v1/events/checkpoint")
            return (await sql(dsn, "SELECT pg_current_wal_flush_lsn()"))[0][0]

        start = await end_of_log()
        await repeat(load.cycle, cycles)
        kinds = "SELECT * FROM pg_get_wal_stats($1, $2, true)"
        counts = {row[0]: row[1] for row in await sql(dsn, kinds, start, await end_of_log())}

    def per_cycle(*starts):
        return sum(count for kind, count in counts.items() if kind.startswith(starts)) / cycles

    rows = per_cycle("Heap/INSERT", "Heap/UPDATE", "Heap/HOT_UPDATE")
    entries = per_cycle("Btree/INSERT_LEAF", "Btree/INSERT_POST", "Btree/SPLIT")
    print(f"{rows:.1f} row versions, {entries:.1f} index entries")


async def backlog(rig):
    """A cycle and a list with 10 runs waiting, and right after a burst to 3,000. No ANALYZE."""
    ten_calls = "/v1/approvals?status=pending&limit=10"
    async with rig.sayso() as (steady,), rig.sayso() as (burst,):
        samples = {steady: [], burst: []}
        for load in samples:
            await repeat(load.submit, 10)
            await sql(load.server.dsn, "ANALYZE")
            await repeat(load.cycle, 100)
            await load.send("GET", ten_calls)
        await repeat(burst.submit, 2990)
        for _ in range(150):
            for load, rows in samples.items():
                cycled, _ = await timed(load.cycle())
                listed, _ = await timed(load.send("GET", ten_calls))
                rows.append(cycled + listed)
    few, many = map(p50, samples.values())
    print(f"p50: {few:.1f} ms and {many:.1f} ms, ratio {many / few:.2f}")


async def wake(rig):
    """From sending the approval to the worker holding the snapshot, on another replica."""
    ours, theirs = [], []
    async with (
        rig.sayso(replicas=2) as (one, other),
        peers.bare(await new_database(rig.dsn)) as bare,
    ):
        for _ in range(200):
            run, id, claiming = (
                await one.submit(),
                await bare.pause(),
                asyncio.create_task(other.claim()),
            )
            await asyncio.sleep(0.02)
            approving = asyncio.create_task(one.approve(run))
            elapsed, claim = await timed(claiming)
            await asyncio.gather(approving, other.complete(claim))
            ours.append(elapsed)
            await asyncio.sleep(0.02)
            theirs.append((await timed(bare.approve_and_wake(id)))[0])
    print(
        f"p50: Sayso {p50(ours):.1f} ms, bare {p50(theirs):.1f} ms, ratio "
        f"{p50(ours) / p50(theirs):.1f}"
    )


async def sdk(rig):
    """Run, pause, approve, resume and finish, one at a time."""
    ledger = Ledger(Path(rig.folder) / "effects")
    with Model(ledger) as model:
        agent = Agent(
            "support",
            model=model.scripted([shapes.refund_call()]),
            tools=[shapes.refund_tool(ledger)],
        )

        async def alone():
            state = await RunState.from_string(
                agent, (await Runner.run(agent, "Go")).to_state().to_string()
            )
            state.approve(state.get_interruptions()[0])
            assert (await Runner.run(agent, state)).final_output == "done"

        async with rig.sayso() as (load,), Sayso(load.server.url, load.key) as sayso:
            sayso.register(agent)

            async def through():
                run = await sayso.run(agent, "Go")
                await load.send("POST", f"/v1/approvals/{run.approvals[0].id}/approve")
                assert (await sayso.resume(run.id)).output == "done"

            samples = [((await timed(through()))[0], (await timed(alone()))[0]) for _ in range(110)]
            logged = len(load.server.log)
            await through()
            await asyncio.sleep(0.2)
            requests = load.server.log[logged:].count('"event": "request"')
    ours, theirs = map(p50, zip(*samples[10:], strict=True))
    print(f"p50: Sayso {ours:.1f} ms, SDK alone {theirs:.1f} ms, ratio {ours / theirs:.1f}")
    print(f"{requests} requests, the approval included")


def _megabytes(server, field):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1000


async def large(rig):
    """A cycle with a 20 MB snapshot against a 2 MB one, while another client keeps reading."""
    results = []
    for size in (2_000_000, 20_000_000):
        body = json.dumps({"agent": "support", "snapshot": real_snapshot(size)}).encode()
        async with rig.sayso() as (load,):
            await load.cycle()
            idle, times, others = _megabytes(load.server, "VmRSS"), [], []

            async def read_meanwhile(load=load, others=others):
                while True:
                    others.append((await timed(load.send("GET", "/v1/keys")))[0])
                    await asyncio.sleep(0.01)

            reading = asyncio.create_task(read_meanwhile())
            for _ in range(7):
                began = time.perf_counter()
                await load.approve(await load.submit(body))
                await load.complete(await load.claim())
                times.append((time.perf_counter() - began) * 1000)
            reading.cancel()
            results.append((p50(times), _megabytes(load.server, "VmHWM") - idle))
            print(
                f"{len(body) / 1e6:.1f} MB: "
                f"p50 {results[-1][0]:.0f} ms, peak {results[-1][1]:.0f} MB over idle; ",
                end="",
            )
            print(f"other requests p50 {p50(others):.0f} ms, worst {max(others):.0f} ms")
    print(
        f"ratios: time {results[1][0] / results[0][0]:.1f}, memory "
        f"{results[1][1] / results[0][1]:.1f}"
    )


async def storage(rig):
    """Bytes stored for 10 turns and for 100, and memory for a run with 50 MB of screenshots."""
    ledger = Ledger(Path(rig.folder) / "effects")

    @function_tool
    def screenshot(number: int) -> ToolOutputImage:
        return ToolOutputImage(image_url=picture(number, 2))

    with Model(ledger) as model:
        async with rig.sayso() as (load,), Sayso(load.server.url, load.key) as sayso:
            sayso.register(Agent("chat", model=model.scripted("Noted.", name="chat")))
            empty = await stored_bytes(load.server.dsn)
            sizes = []
            for turn in range(1, 101):
                await sayso.run("chat", picture(turn, 0.001), session_id="s")
                if turn in (10, 100):
                    sizes.append(await stored_bytes(load.server.dsn) - empty)
            print(f"{sizes[0]} and {sizes[1]} bytes, ratio {sizes[1] / sizes[0]:.1f}")

            calls = [function_call(f"shot_{n}", "screenshot", {"number": n}) for n in range(25)]
            tools = [screenshot, shapes.refund_tool(ledger)]
            sayso.register(
                Agent("support", model=model.scripted(calls, [shapes.refund_call()]), tools=tools)
            )
            idle = _megabytes(load.server, "VmRSS")
            run = await sayso.run("support", "Go", session_id="screenshots")
            await load.send("POST", f"/v1/approvals/{run.approvals[0].id}/approve")
            assert (await sayso.resume(run.id)).status == "completed"
            peak = _megabytes(load.server, "VmHWM") - idle
            print(f"the server's peak: {peak:.0f} MB over idle, {peak / 50:.1f} times the content")


async def waiters(rig):
    """The server's memory with 1,000 claims waiting."""
    async with rig.sayso() as (load,):
        polls = [asyncio.create_task(load.claim("idle")) for _ in range(1000)]
        await eventually(lambda: psutil.Process(load.server.process.pid).num_fds() > 1000)
        await asyncio.sleep(5)
        elapsed, _ = await timed(load.cycle())
        assert not any(each.done() for each in polls)
        print(
            f"{_megabytes(load.server, 'VmRSS'):.0f} MB resident; a cycle meanwhile took "
            f"{elapsed:.0f} ms"
        )
        for each in polls:
            each.cancel()


async def history(rig):
    """Appending and asking the gate, on 100 items and on 10,000."""
    item = json.loads(SNAPSHOT)["original_input"][0]
    async with rig.sayso() as (load,):
        samples = {100: [], 10_000: []}
        for length in samples:
            await load.send("POST", f"/v1/sessions/{length}/items", {"items": [item] * length})
        for _ in range(100):
            for length, rows in samples.items():
                appended, _ = await timed(
                    load.send("POST", f"/v1/sessions/{length}/items", {"items": [item]})
                )
                rows.append(
                    (appended, (await timed(load.send("GET", f"/v1/sessions/{length}")))[0])
                )
    medians = (map(p50, zip(*rows, strict=True)) for rows in samples.values())
    for name, few, many in zip(("append", "gate"), *medians, strict=True):
        print(f"{name}: p50 {few:.2f} ms and {many:.2f} ms, ratio {many / few:.2f}")


ALL = (trips, writes, backlog, wake, sdk, large, storage, waiters, history, cycle)
