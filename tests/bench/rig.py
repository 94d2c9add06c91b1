"""What the measures share: a cluster, servers, a load generator and a CPU meter."""

import asyncio
import json
import random
import statistics
import string
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress

import aiohttp
import psutil
from agents import Agent, Runner, set_tracing_disabled
from agents.testing import ScriptedModel, function_call

from tests.support.server import SAYSO, Server, environment, new_database
from tests.support.shapes import refund_tool

CONCURRENCY = 16


def real_snapshot(size):
    """`RunState.to_string()` of a run that paused on a refund, after about `size` bytes of
    conversation.
    """
    chance = random.Random(1)
    words = [
        "".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9))) for _ in range(5000)
    ]
    turns = max((size - 10_000) // 460, 1)
    said = [
        {"role": ("assistant", "user")[n % 2], "content": " ".join(chance.choices(words, k=61))}
        for n in range(turns)
    ]
    model = ScriptedModel(
        [[function_call("refund", {"order": "A1", "cents": 500}, call_id="call_1")]]
    )
    agent = Agent("support", model=model, tools=[refund_tool(None)])
    with ThreadPoolExecutor() as thread:  # the caller may have an event loop running
        return thread.submit(asyncio.run, Runner.run(agent, said)).result().to_state().to_string()


set_tracing_disabled(True)
SNAPSHOT = real_snapshot(36_000)


class Rig:
    def __init__(self, cluster, dsn, folder):
        self.dsn, self.folder = dsn, folder
        self.postmaster = psutil.Process(
            int((cluster.data / "postmaster.pid").read_text().split()[0])
        )

    def cpu(self, *servers):
        """Seconds used so far by this process, the servers, and PostgreSQL with its backends past
        and present.
        """

        def used(process, children=False):
            with suppress(psutil.NoSuchProcess):
                return sum(process.cpu_times()[: 4 if children else 2])
            return 0

        database = used(self.postmaster, children=True) + sum(map(used, self.postmaster.children()))
        return (
            time.process_time(),
            sum(used(psutil.Process(each.process.pid)) for each in servers),
            database,
        )

    @asynccontextmanager
    async def sayso(self, replicas=1, dsn=None, program=SAYSO, **settings):
        """Clients of replicas on a new database that has a rule in force."""
        dsn = dsn or await new_database(self.dsn)
        servers = [
            await asyncio.to_thread(
                Server(self.folder, program, database_url=dsn, **settings).start
            )
            for _ in range(replicas)
        ]
        key = await asyncio.to_thread(
            subprocess.check_output,
            [*program, "keys", "create", "bench", "--role", "admin"],
            env=environment(database_url=dsn),
            text=True,
        )
        key = key.strip()
        headers = {"authorization": f"Bearer {key}"}
        try:
            async with aiohttp.ClientSession(
                headers=headers, connector=aiohttp.TCPConnector(limit=0)
            ) as http:
                clients = [Load(http, server, key) for server in servers]
                rule = {
                    "name": "small",
                    "when": 'tool == "refund" && args.cents < 100',
                    "action": "approve",
                }
                await clients[0].send("PUT", "/v1/policy", {"rules": [rule]})
                yield clients
        finally:
            for server in servers:
                server.stop()


class Load:
    def __init__(self, http, server, key):
        self.http, self.server, self.key = http, server, key

    async def send(self, method, path, body=None):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        async with self.http.request(method, self.server.url + path, data=data) as response:
            raw = await response.read()
            assert response.ok, raw
            return json.loads(raw) if raw else None

    def submit(self, body=json.dumps({"agent": "support", "snapshot": SNAPSHOT}).encode()):  # noqa: B008
        return self.send("POST", "/v1/interruptions", body)

    def approve(self, run):
        return self.send("POST", f"/v1/approvals/{run['approvals'][0]['id']}/approve")

    def claim(self, agent="support"):
        return self.send("POST", "/v1/claims", {"agents": [{"name": agent}], "wait": 60})

    def complete(self, claim):
        return self.send(
            "POST",
            f"/v1/runs/{claim['run']['id']}/complete",
            {"lease": claim["lease"], "output": "done"},
        )

    async def cycle(self):
        claiming = asyncio.create_task(self.claim())
        await self.approve(await self.submit())
        await self.complete(await claiming)


async def repeat(work, times, concurrency=CONCURRENCY):
    todo = iter(range(times))

    async def lane():
        for _ in todo:
            await work()

    await asyncio.gather(*(lane() for _ in range(concurrency)))


async def timed(work):
    """Milliseconds, and the result."""
    began = time.perf_counter()
    result = await work
    return (time.perf_counter() - began) * 1000, result


def p50(samples):
    return statistics.median(samples)
