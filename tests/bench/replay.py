"""Replaying a suite, beside the bare SDK making the same runs."""

import asyncio
import json
from pathlib import Path

import httpx2
from agents import Agent, OpenAIResponsesModel, Runner, RunState
from openai import AsyncOpenAI

from sayso import Sayso
from sayso.replay import offline, suite, trace
from sayso.replay.gaps import GapFinder
from tests.bench.rig import timed
from tests.support import shapes
from tests.support.model import Ledger, Model
from tests.support.server import command

_RECORDED = 100


def _instant(recorded):
    """A model that gives these responses at once, through the real client."""
    bodies = {len(each.request["input"]): each.wire["body"] for each in recorded.exchanges}

    def answer(request):
        return httpx2.Response(200, json=bodies[len(json.loads(request.content)["input"])])

    http = httpx2.AsyncClient(transport=httpx2.MockTransport(answer))
    return OpenAIResponsesModel("scripted", AsyncOpenAI(api_key="unused", http_client=http))


async def _bare(agent, times):
    for _ in range(times):
        saved = (await Runner.run(agent, "Go")).to_state().to_string()
        state = await RunState.from_string(agent, saved)
        state.approve(*state.get_interruptions())
        assert (await Runner.run(agent, state)).final_output == "done"


async def _replayed(sayso, files):
    finder = GapFinder(sayso)
    for file in files:
        verdict = await offline.replay(sayso, trace.load(file))
        finder.add(verdict)
        assert verdict.whole and not verdict.differences


async def replay(rig):
    """Each run looks an order up, pauses on a refund, is saved and loaded, and ends."""
    ledger, folder = Ledger(Path(rig.folder) / "effects"), Path(rig.folder) / "suite"
    with Model(ledger) as model:
        scripted = model.scripted([shapes.lookup_call("call_0")], [shapes.refund_call()])
        tools = [shapes.lookup_tool(ledger), shapes.refund_tool(ledger)]
        agent = Agent("support", model=scripted, tools=tools)
        async with rig.sayso() as (load,), Sayso(load.server.url, load.key) as sayso:
            sayso.register(agent)
            for _ in range(_RECORDED):
                run = await sayso.run(agent, "Go")
                await load.send("POST", f"/v1/approvals/{run.approvals[0].id}/approve")
                await sayso.resume(run.id)
            settings = {"url": load.server.url, "key": load.key}
            ms, _ = await timed(asyncio.to_thread(command, "traces", "export", folder, **settings))
            print(f"export: {ms / _RECORDED:.1f} ms a trace")
    files = suite.files_in(folder)
    alone = agent.clone(model=_instant(trace.load(files[0])))
    await _bare(alone, 5)
    await _replayed(sayso, files[:5])
    bare = (await timed(_bare(alone, _RECORDED)))[0] / _RECORDED
    for count in (100, 1000):
        each = (await timed(_replayed(sayso, files * (count // _RECORDED))))[0] / count
        print(f"{count} traces: {each:.1f} ms each against {bare:.1f} ms: {each / bare:.2f} times")
