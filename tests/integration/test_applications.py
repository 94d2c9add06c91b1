"""Enqueueing, queueing and following, and agents that are built for each request."""

import asyncio
import base64
import subprocess
import sys
from contextlib import asynccontextmanager

import msgspec
import pytest
from agents import Agent, SessionSettings, SQLiteSession
from agents.mcp import MCPServerStdio

from sayso import ApiError, Client, SaysoError, SessionBusy
from sayso.demo.model import message
from sayso.replay import check, offline, trace
from sayso.wire.exports import Export
from sayso.wire.runs import Claim
from tests.support import shapes
from tests.support.server import environment, everything_stored

pytestmark = pytest.mark.sdk


@pytest.fixture
async def app(service):
    async with Client(
        service.url, (await service.key("web", "app", agents=["support"])).key
    ) as app:
        yield app


def said(history):
    return [item["content"] for item in history if item.get("role") == "user"]


async def test_queued_turns_are_delivered_once_and_in_order(service, app, deploy, support, model):
    sayso = deploy(support())
    first = await sayso.run("support", "1", session_id="s")
    model.scripts["scripted"] = ["Noted."]
    second = await sayso.run("support", "2", session_id="s", on_busy="queue")
    third, fourth = [
        await app.enqueue("support", text, session_id="s", on_busy="queue") for text in "34"
    ]
    assert [each.queued_behind for each in (second, third, fourth)] == [
        first.id,
        second.id,
        third.id,
    ]
    for on_busy in ("refuse", "supersede"):
        with pytest.raises(SessionBusy):
            await app.enqueue("support", "5", session_id="s", on_busy=on_busy)
    await app.cancel(third.id)
    assert (await app.get_run(fourth.id)).queued_behind == second.id
    assert await service.claim() is None

    await app.cancel(first.id)
    assert (await service.admin.get("/v1/sessions/s"))["compaction"]["allowed"]
    assert (await service.claim(journal=True))["run"]["id"] == second.id
    await service.lose_worker(second.id)
    async with shapes.working(sayso):
        assert (await sayso.wait(fourth.id)).output == "Noted."
    assert said(await service.history()) == ["1", "2", "4"]


async def test_no_turn_is_stranded_by_a_race_with_the_end_of_the_run_before(service, app):
    async def worker():
        for _ in range(30):
            await service.leased(await service.claim(wait=30), "complete")

    sending = (app.enqueue("support", str(n), session_id="s", on_busy="queue") for n in range(30))
    await asyncio.gather(worker(), *sending)
    ended = await service.sql(
        "SELECT number FROM runs WHERE status = 'completed' ORDER BY ended_at"
    )
    assert len(ended) == 30 and ended == sorted(ended)


async def test_a_queue_has_a_limit_and_an_app_sends_only_user_messages(service, app):
    for item in (
        {"role": "developer", "content": "x"},
        {"type": "mcp_approval_response", "role": "user"},
    ):
        with pytest.raises(ApiError, match="only user messages"):
            await app.enqueue("support", [item])
    for _ in range(101):
        await app.enqueue("support", "Hi", session_id="s", on_busy="queue")
    with pytest.raises(SessionBusy, match="limit"):
        await app.enqueue("support", "Hi", session_id="s", on_busy="queue")


def text_of(events):
    parts = {}
    for delta in (event.data for event in events if event.type == "delta"):
        parts[delta.part] = "" if delta.discard else parts.get(delta.part, "") + delta.text
    return "".join(parts.values())


async def test_one_stream_shows_a_run_across_pauses_workers_and_a_restart(
    own_service, deploy, support, model
):
    service = await own_service(encryption_key=base64.b64encode(bytes(32)).decode())
    sayso = deploy(
        support([message("Let me refund that. "), shapes.refund_call()], "It is done, CANARY."),
        on=service,
    )
    run = await sayso.enqueue("support", "Go", stream=True)

    async def follow(**options):
        return [event async for event in sayso.follow(run.id, **options)]

    following = asyncio.create_task(follow())
    lost = await service.claim(journal=True)
    for _ in ("first", "repeated"):
        await service.leased(lost, "text", key="model:x", text="Never mind. ")
    await service.lose_worker(run.id)
    await sayso.resume(run.id)
    service.server.kill()
    await asyncio.to_thread(service.server.start)
    model.scripts["scripted"] = ["It is done, CANARY."]
    await shapes.finish(sayso, service.approve_all, run.id)

    events = await following
    assert [each.data.text for each in events if each.type == "delta"].count("Never mind. ") == 1
    assert text_of(events) == "Let me refund that. It is done, CANARY." == text_of(await follow())
    statuses = [each.data.status for each in events if each.type == "run"]
    assert statuses == [
        "ready",
        "running",
        "ready",
        "running",
        "paused",
        "ready",
        "running",
        "completed",
    ]
    assert ("refund", "finished") in [
        (each.data.name, each.data.status) for each in events if each.type == "step"
    ]
    assert (
        await follow(after=events[-3].id) == events[-2:] and await follow(after=events[-1].id) == []
    )
    assert "CANARY" not in await everything_stored(service.dsn)
    await service.admin.delete(f"/v1/runs/{run.id}")
    assert text_of(await follow()) == ""


async def test_no_text_is_streamed_past_a_guardrail_or_from_a_sub_agent(deploy, support, model):
    inner = Agent("billing", model=model.scripted("Inner words.", name="billing"))
    for guardrails, expected in (([], "Outer words."), ([shapes.verdict(False)], "")):
        agent = support(
            [shapes.ask("call_1", "billing")],
            "Outer words.",
            tools=[inner.as_tool("ask_billing", "Delegate.", on_stream=lambda _: None)],
            output_guardrails=guardrails,
        )
        sayso = deploy(agent)
        run = await sayso.run("support", "Go", stream=True)
        assert text_of([event async for event in sayso.follow(run.id)]) == expected


async def test_an_agent_is_built_for_each_leg_and_is_still_checked_and_replayed(
    service, deploy, support, model, ledger
):
    open_for, changed = [], []

    @asynccontextmanager
    async def build(run):
        open_for.append(run.resumed)
        agent = support(instructions=f"You serve {run.metadata['tenant']}.")
        if changed:
            agent.tools[0].params_json_schema["properties"]["cents"]["minimum"] = 1
        yield agent

    sayso = deploy(build, name="support")
    run = await sayso.run("support", "Go", metadata={"tenant": "the north"})
    await service.approve_all(run.id)
    changed.append(True)
    inspected = msgspec.convert(await service.admin.post(f"/v1/runs/{run.id}/inspect"), Claim)
    assert (await check.check(sayso, inspected)).reason == "tool changed"
    changed.clear()
    assert (await sayso.resume(run.id)).status == "completed"
    assert (
        open_for == [False, True, True]
        and model.requests[-1]["instructions"] == "You serve the north."
    )
    export = msgspec.convert(await service.admin.post(f"/v1/runs/{run.id}/export"), Export)
    assert (await offline.replay(sayso, trace.from_export(export))).differences == []


async def test_a_worker_finishes_old_versions_and_begins_with_the_newest(
    service, app, deploy, support, model
):
    sayso = deploy(support(instructions="old"), version="1")
    old = await sayso.run("support", "Go")
    sayso.register(support(instructions="new"), version="2")
    new = await app.enqueue("support", "Go")
    await service.approve_all(old.id)
    assert [(await sayso.resume(run.id)).agent_version for run in (old, new)] == ["1", "2"]
    assert [each["instructions"] for each in model.requests] == ["old", "old", "new"]


async def test_the_next_turn_starts_with_the_last_agent(service, app, deploy, model, ledger):
    model.scripts = shapes.SHAPES["handoff"].scripts
    sayso = deploy(shapes.build("handoff", model.url, ledger))
    run = await shapes.finish(sayso, service.approve_all, (await sayso.run("support", "Go")).id)
    assert (run.last_agent, run.last_response_id, run.usage.requests) == (
        "billing",
        list(model.stored)[-1],
        3,
    )
    later = await app.enqueue("support", "Again", start_with=run.last_agent)
    assert await service.claim() is None
    assert (await shapes.finish(sayso, service.approve_all, later.id)).status == "completed"
    assert [each["model"] for each in model.requests[3:]] == ["billing", "billing"]
    with pytest.raises(SaysoError, match="leads only to: support, billing"):
        await sayso.run("support", "Go", start_with="nobody")


FORKING = """
import os, sys
from concurrent.futures import ThreadPoolExecutor
from sayso import Client

client = Client()
def ten(name):
    def enqueue(n):
        return client.sync.enqueue(name, str(n), metadata={"n": n})
    with ThreadPoolExecutor(5) as threads:
        runs = list(threads.map(enqueue, range(10)))
    assert [(run.agent, run.metadata["n"]) for run in runs] == [(name, n) for n in range(10)]
ten("before")
child = os.fork()
ten("parent" if child else "child")
if not child:
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0
print(len(list(client.sync.list_runs())))
"""


async def test_blocking_forms_work_from_many_threads_and_after_a_fork(service):
    env = environment(url=service.url, key=service.worker.key)
    assert (
        await asyncio.to_thread(
            subprocess.check_output, [sys.executable, "-c", FORKING], env=env, timeout=60
        )
        == b"30\n"
    )


async def test_importing_a_session_is_safe_to_repeat_and_names_an_open_call(
    service, deploy, support
):
    old = SQLiteSession("s", session_settings=SessionSettings(limit=1))
    items = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    await old.add_items(items)
    sayso = deploy(support())
    await asyncio.gather(*(sayso.import_session(old) for _ in range(3)))
    await old.add_items([shapes.refund_call()])
    with pytest.warns(UserWarning, match="call 'call_1' to 'refund' has no output"):
        await sayso.import_session(old)
    assert await service.history() == [*items, shapes.refund_call()]
    other = SQLiteSession("s")
    await other.add_items(items[::-1])
    with pytest.raises(SaysoError, match="another history"):
        await sayso.import_session(other)


INTERRUPTED = """
import os, signal, time
from agents import Agent, function_tool
from agents.testing import ScriptedModel, function_call
from sayso import Sayso

@function_tool
def refund() -> str:
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(0.5)
    return "paid"

sayso = Sayso()
script = [[function_call("refund", {}, call_id="call_1")]]
sayso.register(Agent("support", model=ScriptedModel(script), tools=[refund]))
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    sayso.sync.run("support", "Go")
except KeyboardInterrupt:
    os._exit(0)
"""


async def test_ctrl_c_in_a_blocking_form_lets_the_running_tool_report(service):
    env = environment(url=service.url, key=service.worker.key)
    await asyncio.to_thread(
        subprocess.check_call, [sys.executable, "-c", INTERRUPTED], env=env, timeout=60
    )
    (run,) = (await service.admin.get("/v1/runs"))["items"]
    steps = (await service.admin.get(f"/v1/runs/{run['id']}/steps"))["items"]
    assert (run["status"], steps[-1]["name"], steps[-1]["status"]) == (
        "ready",
        "refund",
        "finished",
    )


async def test_a_worker_that_cannot_reach_an_mcp_server_says_whose_it_is(deploy, support):
    server = MCPServerStdio({"command": "no-such-program"})
    with pytest.raises(SaysoError, match="Cannot connect to an MCP server of 'support'"):
        await deploy(support(mcp_servers=[server])).work()


async def test_an_app_key_reads_no_answer_that_a_guardrail_has_yet_to_pass(service):
    rule = {"name": "all", "when": "true", "action": "review", "answerable": True}
    await service.admin.send("PUT", "/v1/policy", {"rules": [rule]})
    run = await service.submit(tools=[{"has_output_guardrails": True}])
    here = f"/v1/approvals/{run['approvals'][0]['id']}"
    await service.reviewer.post(f"{here}/answer", {"output": "CANARY"})
    app = await service.key("web", "app")
    assert "CANARY" not in str(await app.get(f"/v1/runs/{run['id']}"))
