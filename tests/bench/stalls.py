"""How much one input, many watchers, a backlog or a failover holds up the server."""

import asyncio
import json
import multiprocessing
from contextlib import suppress
from pathlib import Path

import aiohttp
import psutil
from aiohttp import web

from tests.bench.rig import p50, repeat, timed
from tests.support.database_proxy import DatabaseProxy
from tests.support.hard_inputs import HARD_INPUTS
from tests.support.replication import Pair
from tests.support.server import eventually, free_port, listens, new_database, snapshot, sql


def _pause_on(schema, arguments):
    state = json.loads(snapshot())
    state["current_step"]["data"]["interruptions"][0]["raw_item"]["arguments"] = json.dumps(
        arguments
    )
    state["last_processed_response"]["functions"][0]["tool"]["paramsJsonSchema"] = schema
    return json.dumps({"agent": "support", "snapshot": state}).encode()


async def inputs(rig):
    """The worst small call against a usual one, and a 40 KB call under 500 unrelated rules."""

    async def cost(body):
        return p50([(await timed(load.submit(body)))[0] for _ in range(21)])

    async with rig.sayso() as (load,):
        usual = await cost(_pause_on({"type": "object"}, {"order": "A1", "cents": 500}))
        costs = {name: await cost(_pause_on(*case[:2])) for name, case in HARD_INPUTS.items()}
        worst = max(costs, key=costs.get)
        print(
            f"usual {usual:.1f} ms; worst ({worst}) {costs[worst]:.1f} ms, ratio "
            f"{costs[worst] / usual:.1f}"
        )
        rules = [
            {"name": f"r{n}", "when": f'tool == "t{n}" && args.n > 1', "action": "approve"}
            for n in range(500)
        ]
        await load.send("PUT", "/v1/policy", {"rules": rules})
        print(f"500 rules: {await cost(_pause_on({}, {'lines': ['x' * 36] * 1000})):.1f} ms")


async def _follower(load):
    cursor = "0"
    while True:
        cursor = (await load.send("GET", f"/v1/events?wait=60&cursor={cursor}"))["next_cursor"]


async def _tab(load):
    async with aiohttp.ClientSession(
        load.server.url, cookie_jar=aiohttp.CookieJar(unsafe=True)
    ) as browser:
        await browser.post("/signin", data={"key": load.key})
        seen = ""
        while True:
            async with browser.get("/", params={"seen": seen}) as response:
                seen = (await response.json())["seen"]


async def watchers(rig, approvals=20):
    """CPU of the server and the database for one approval, with nobody watching and with 100."""
    costs = {}
    for name, watch in (("none", None), ("tabs", _tab), ("followers", _follower)):
        async with rig.sayso() as (load,):
            await repeat(load.cycle, 50)
            watching = [asyncio.create_task(watch(load)) for _ in range(100 if watch else 0)]
            await asyncio.sleep(3)
            before = sum(rig.cpu(load.server)[1:])
            for _ in range(approvals):
                await load.approve(await load.submit())
                await asyncio.sleep(0.7)
            costs[name] = (sum(rig.cpu(load.server)[1:]) - before) * 1000 / approvals
            for task in watching:
                task.cancel()
        print(f"{name}: {costs[name]:.0f} ms, ratio {costs[name] / costs['none']:.1f}")


def _consume(port):
    async def accept(_request):
        return web.Response(status=204)

    app = web.Application()
    app.router.add_post("/", accept)
    web.run_app(app, host="127.0.0.1", port=port, print=None)


async def webhooks(rig):
    """Median latency of a read, with no deliveries and with 50 webhooks backlogged."""

    async def latency():
        return p50(
            [(await timed(load.send("GET", f"/v1/runs/{run['id']}")))[0] for _ in range(1000)]
        )

    port = free_port()
    consumer = multiprocessing.get_context("spawn").Process(
        target=_consume, args=(port,), daemon=True
    )
    consumer.start()
    await eventually(lambda: listens(port))
    async with rig.sayso(webhook_allow="127.0.0.1") as (load,):
        run = await load.submit()
        idle = await latency()
        for _ in range(50):
            await load.send("POST", "/v1/webhooks", {"url": f"http://127.0.0.1:{port}/"})
        await repeat(load.submit, 100)
        busy = await latency()
        ((left,),) = await sql(
            load.server.dsn, "SELECT count(*) FROM deliveries WHERE status = 'pending'"
        )
        print(
            f"p50: {idle:.2f} ms and {busy:.2f} ms, ratio {busy / idle:.1f}; {left} deliveries left"
        )
    consumer.kill()


async def failover(rig):
    """Until a write works again: after silent connections, and after a failover as well."""

    async def until_served():
        while True:
            with suppress(AssertionError):
                return await load.submit()
            await asyncio.sleep(0.1)

    with Pair(Path(rig.folder)) as pair:
        await pair.add_standby()
        proxy = DatabaseProxy(pair.dsn)
        async with proxy.serving() as dsn, rig.sayso(dsn=dsn) as (load,):
            await repeat(load.cycle, 100)
            await asyncio.sleep(2)
            proxy.go_silent()
            print(f"silent: {(await timed(until_served()))[0] / 1000:.1f} s")
            await repeat(load.cycle, 100)
            await asyncio.sleep(2)
            proxy.go_silent()
            proxy.point_at(pair.standby_dsn)
            elapsed, _ = await timed(asyncio.gather(until_served(), pair.promote()))
            print(f"failover: {elapsed / 1000:.1f} s")


async def followers(rig):
    """The server's memory with 1,000 streams open on 100 runs."""
    async with rig.sayso() as (load,):
        runs = [await load.submit() for _ in range(100)]
        urls = [f"{load.server.url}/v1/runs/{run['id']}/stream" for run in runs] * 10
        streams = await asyncio.gather(*map(load.http.get, urls))
        await asyncio.sleep(5)
        resident = psutil.Process(load.server.process.pid).memory_info().rss / 1e6
        for run in runs:
            await load.send("POST", f"/v1/runs/{run['id']}/cancel")
        assert all([b"cancelled" in await each.read() for each in streams])
        print(f"{resident:.0f} MB resident")


async def idle(rig, seconds=30):
    """Statements a second with 200 workers that have nothing to do."""
    proxy = DatabaseProxy(await new_database(rig.dsn))
    async with proxy.serving() as dsn, rig.sayso(dsn=dsn) as (load,):

        async def worker():
            while True:
                await load.send("POST", "/v1/claims", {"agents": [{"name": "idle"}], "wait": 30})

        workers = [asyncio.create_task(worker()) for _ in range(200)]
        await asyncio.sleep(5)
        before = proxy.round_trips
        await asyncio.sleep(seconds)
        print(f"{(proxy.round_trips - before) / seconds:.0f} a second")
        for each in workers:
            each.cancel()


ALL = (inputs, watchers, webhooks, failover, followers, idle)
