"""What people wait for outside the API: commands, pages, exports and replays."""

import asyncio
import gc
import tracemalloc
from pathlib import Path

from agents import Agent

from sayso import Sayso
from sayso.replay import offline, suite, trace
from tests.bench.rig import p50, repeat, timed
from tests.support import shapes
from tests.support.model import Ledger, Model
from tests.support.server import command


async def _median(work, times=5):
    return p50([(await timed(work()))[0] for _ in range(times)])


async def interfaces(rig):
    """With 10 calls waiting and a run of 5 tool calls; then with 2,000, and a run of 200."""
    ledger = Ledger(Path(rig.folder) / "effects")
    found = {}
    for waiting, calls in ((10, 5), (2000, 200)):
        with Model(ledger) as model:
            async with rig.sayso() as (load,), Sayso(load.server.url, load.key) as sayso:
                turns = [[shapes.lookup_call(f"call_{n}")] for n in range(calls)]
                tools = [shapes.lookup_tool(ledger)]
                sayso.register(Agent("support", model=model.scripted(*turns), tools=tools))
                await repeat(load.submit, waiting)
                for name, ms in (await _times(rig, load, sayso)).items():
                    found.setdefault(name, []).append(ms)
    for name, (small, large) in found.items():
        print(f"{name}: {small:.0f} ms and {large:.0f} ms")


async def _times(rig, load, sayso):
    running, run = await timed(sayso.run("support", "Go", max_turns=1000))
    approval = (await load.send("GET", "/v1/approvals?limit=1"))["items"][0]
    folder = Path(rig.folder) / run.id
    signed_in = await load.http.post(
        f"{load.server.url}/signin", data={"key": load.key}, allow_redirects=False
    )
    cookie = {"cookie": signed_in.headers["set-cookie"].partition(";")[0]}

    def page(path):
        async def get():
            async with load.http.get(load.server.url + path, headers=cookie) as response:
                assert "Sign out" in await response.text()

        return get

    def cli(*arguments):
        async def run_it():
            done = await asyncio.to_thread(command, *arguments, url=load.server.url, key=load.key)
            assert done.returncode == 0, done.stderr

        return run_it

    async def replay():
        assert (await offline.replay(sayso, trace.load(suite.files_by_run(folder)[run.id]))).whole

    works = {
        "approvals list": cli("approvals", "list"),
        "runs show": cli("runs", "show", run.id),
        "audit verify": cli("audit", "verify"),
        "traces export": cli("traces", "export", folder, "--run", run.id),
        "the queue's page": page("/"),
        "a call's page": page(f"/approvals/{approval['id']}"),
        "a run's page": page(f"/runs/{run.id}"),
        "the overview": page("/overview"),
    }
    times = {name: await _median(work, 3) for name, work in works.items()}
    return {"the run": running, **times, "replay": await _median(replay, 1)}


async def worker_memory(rig):
    """What a worker's process keeps of 200 runs that have paused, resumed and ended."""
    ledger = Ledger(Path(rig.folder) / "effects")
    with Model(ledger) as model:
        async with rig.sayso() as (load,), Sayso(load.server.url, load.key) as sayso:
            scripted = model.scripted([shapes.refund_call()])
            sayso.register(Agent("support", model=scripted, tools=[shapes.refund_tool(ledger)]))

            async def whole_run():
                run = await sayso.run("support", "Go " * 10_000)
                await load.send("POST", f"/v1/approvals/{run.approvals[0].id}/approve")
                await sayso.resume(run.id)
                model.requests.clear()
                model.stored.clear()

            await repeat(whole_run, 20, concurrency=1)
            tracemalloc.start()
            await repeat(whole_run, 200, concurrency=1)
            gc.collect()
            kept, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
    print(f"{kept / 1e6:.2f} MB kept, peak {peak / 1e6:.1f} MB")


ALL = (interfaces, worker_memory)
