"""The main job, with the real SDK."""

import asyncio
import gc
import json
import re
import threading
import time
import weakref
from dataclasses import dataclass
from datetime import date

import pytest
from agents import Agent, RunContextWrapper, Runner, function_tool, handoff
from pydantic import BaseModel, SecretStr

from sayso import ContextCodec, SaysoError
from sayso.demo.model import function_call
from tests.support import shapes
from tests.support.server import everything_stored
from tests.support.shapes import CLOSE, SHAPES, refund_call

pytestmark = pytest.mark.sdk
both_modes = pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])


def comparable(requests):
    return sorted(
        re.sub(r"msg_\w+", "msg", json.dumps(request, sort_keys=True)) for request in requests
    )


def decide(service, approval, action, **body):
    return service.reviewer.post(f"/v1/approvals/{approval.id}/{action}", body)


@both_modes
@pytest.mark.parametrize("name", SHAPES)
async def test_each_shape_finishes_on_another_worker_with_the_bare_sdks_requests(
    service, deploy, model, ledger, name, streamed
):
    model.scripts = SHAPES[name].scripts
    async with shapes.connected(shapes.build(name, model.url, ledger)) as agent:
        run = await shapes.start(deploy(agent), agent, streamed)
        assert run.status == "paused", run.error
        assert all(effect.startswith("lookup") for effect in ledger.effects)
        other = shapes.build(name, model.url, ledger)
        other.mcp_servers = agent.mcp_servers
        run = await shapes.finish(deploy(other), service.approve_all, run.id, streamed)
        assert (run.status, run.output, run.error) == ("completed", SHAPES[name].output, None)
        assert ledger.effects == SHAPES[name].effects
        approvals = (await service.reviewer.get("/v1/approvals"))["items"]
        assert {each["execution"] for each in approvals} == {"finished"}

        inside, model.requests = model.requests, []
        await shapes.on_bare_sdk(agent, streamed)
        assert comparable(inside) == comparable(model.requests)
    assert "CANARY" not in await everything_stored(service.dsn)


async def test_two_workers_resuming_one_run_refund_once(service, deploy, support, ledger):
    workers = [deploy(support()) for _ in range(4)]
    run = await workers[0].run("support", "Refund A1")
    await service.approve_all(run.id)
    results = await asyncio.gather(*(each.resume(run.id) for each in workers))
    assert [each.status for each in results] == ["completed"] * 4
    assert ledger.effects == ["refund A1"]


async def test_reject_then_approve_is_refused_and_nothing_is_paid(service, deploy, support, ledger):
    sayso = deploy(support())
    run = await sayso.run("support", "Refund A1")
    assert (await sayso.resume(run.id)).status == "paused"
    await decide(service, run.approvals[0], "reject")
    await service.admin.post(f"/v1/approvals/{run.approvals[0].id}/approve", expect=409)
    assert (await sayso.resume(run.id)).status == "completed"
    assert ledger.effects == []


@pytest.mark.parametrize("name", ["parallel", "siblings"])
async def test_calls_to_one_tool_or_with_one_call_id_are_decided_apart(
    service, deploy, model, ledger, name
):
    model.scripts = SHAPES[name].scripts
    sayso = deploy(shapes.build(name, model.url, ledger))
    run = await sayso.run("support", "Refund both")
    for approval in run.approvals:
        await decide(
            service, approval, "approve" if approval.arguments["order"] == "B2" else "reject"
        )
    assert (await sayso.resume(run.id)).status == "completed"
    assert [effect for effect in ledger.effects if "refund" in effect] == ["refund B2"]


@pytest.mark.parametrize("name", ["function", "hosted", "shell", "apply_patch", "custom", "nested"])
@pytest.mark.parametrize("message", ["not returned yet", None])
async def test_the_model_reads_that_a_call_was_refused_and_why(
    service, deploy, model, ledger, name, message
):
    model.scripts = SHAPES[name].scripts
    sayso = deploy(shapes.build(name, model.url, ledger))
    run = await sayso.run("support", "Go")
    await decide(service, run.approvals[0], "reject", message=message, comment="internal note")
    assert (await sayso.resume(run.id)).status == "completed"
    sent = json.dumps(model.requests)
    assert (
        "The call was refused and did not run." + (f" Reason: {message}" if message else '"')
        in sent
    )
    assert "internal note" not in sent
    assert all(effect.startswith("lookup") for effect in ledger.effects)


@pytest.mark.parametrize(
    "raw", ['{"order": ', '{"order": "A1", "cents": 5, "cents": 5000}', '{"order": "a\0"}']
)
async def test_unsound_arguments_are_held_for_a_person_with_their_raw_text(deploy, support, raw):
    run = await deploy(support([function_call("call_1", "refund", raw)])).run("support", "Go")
    (approval,) = run.approvals
    assert (approval.status, approval.arguments, approval.arguments_raw) == ("pending", None, raw)
    assert approval.arguments_error


@dataclass(slots=True)
class Account:
    opened: date
    tier: str = "basic"


class Customer(BaseModel):
    account: Account
    tags: set[str] = set()


class Vaulted(BaseModel):
    token: SecretStr


def spy_tool(seen):
    @function_tool(needs_approval=True)
    def refund(ctx: RunContextWrapper, order: str, cents: int) -> str:
        seen.append(ctx.context)
        return "ok"

    return refund


@pytest.mark.parametrize(
    "context",
    [
        {"a": [1, None]},
        {},
        Account(date(2020, 1, 2)),
        Customer(account=Account(date(2020, 1, 2)), tags={"x"}),
    ],
)
async def test_a_context_comes_back_as_the_type_it_was(service, deploy, support, context):
    seen = []
    run = await deploy(support(tools=[spy_tool(seen)])).run("support", "Go", context=context)
    await shapes.finish(deploy(support(tools=[spy_tool(seen)])), service.approve_all, run.id)
    assert seen == [context] and type(seen[0]) is type(context) and seen[0] is not context


async def test_an_approval_is_honoured_with_a_fresh_context_object(service, deploy, support):
    seen, fresh = [], {"user": "u1", "lock": threading.Lock()}
    codec = ContextCodec(lambda context: {"user": context["user"]}, lambda data: fresh)
    sayso = deploy(support(tools=[spy_tool(seen)]), context=codec)
    run = await sayso.run(
        "support", "Go", context={"user": "u1", "lock": threading.Lock(), "token": "CANARY"}
    )
    assert (await shapes.finish(sayso, service.approve_all, run.id)).status == "completed"
    assert seen == [fresh]
    assert "CANARY" not in await everything_stored(service.dsn)


def local_context():
    @dataclass
    class Local:
        x: int = 1

    return Local()


@pytest.mark.parametrize(
    "context",
    [object(), {"when": date(2020, 1, 2)}, {1: "a"}, [1], Vaulted(token="s3cret"), local_context()],
)
async def test_a_context_that_cannot_come_back_is_refused_before_the_run_starts(
    service, deploy, support, model, context
):
    with pytest.raises(SaysoError, match=r"register\(context="):
        await deploy(support()).run("support", "Go", context=context)
    assert model.requests == [] and await service.sql("SELECT FROM runs") == []


async def test_two_streamed_pauses_on_previous_response_id_send_only_the_new_output(
    service, deploy, support, model
):
    sayso = deploy(support([refund_call()], [refund_call("call_2", "B2")]))
    run = await shapes.start(sayso, "support", True, auto_previous_response_id=True)
    assert (await shapes.finish(sayso, service.approve_all, run.id, True)).status == "completed"
    sent = [
        [(item["type"], item["call_id"]) for item in request["input"]]
        for request in model.requests[1:]
    ]
    assert sent == [[("function_call_output", "call_1")], [("function_call_output", "call_2")]]


async def test_two_agents_that_share_a_name_are_refused_naming_both(deploy):
    one, other = Agent("worker"), Agent("worker")
    root = Agent("root", handoffs=[handoff(one)], tools=[other.as_tool("ask_worker", "")])
    with pytest.raises(
        SaysoError, match=r"root > worker \(handoff\).*root > worker \(tool 'ask_worker'\)"
    ):
        deploy(root)


async def test_a_result_of_the_plain_runner_can_be_submitted(service, deploy, support, ledger):
    agent = support([refund_call(), CLOSE], tools=[shapes.refund_tool(ledger), shapes.tracker()])
    sayso = deploy(agent)
    run = await sayso.submit(
        await Runner.run(agent, "Go", context=shapes.Basket(["x"])), requested_by="storefront"
    )
    assert [(each.kind, each.requested_by) for each in run.approvals] == [
        ("function", "storefront"),
        ("hosted_mcp", "storefront"),
    ]
    worker = asyncio.create_task(sayso.work())
    await service.approve_all(run.id)
    assert (await sayso.wait(run.id)).status == "completed"
    worker.cancel()
    assert ledger.effects == ["close_issue mcpr_1", "refund A1"]


async def test_a_result_submitted_twice_is_one_run(service, deploy, support):
    agent = support()
    sayso = deploy(agent, facts={"refund": lambda *_: {"info": {"at": time.monotonic()}}})
    result = await Runner.run(agent, "Go")
    assert (await sayso.submit(result)).id == (await sayso.submit(result)).id


async def test_a_submit_that_was_refused_leaves_its_facts_to_be_read_again(deploy, support):
    agent, readings = support(), [{"total": 2}, {"total": 1}]
    sayso = deploy(agent, facts={"refund": lambda *_: readings.pop()})
    result = await Runner.run(agent, "Go")
    with pytest.raises(SaysoError, match="session_id"):
        await sayso.submit(result, session_id=" spaced ")
    assert (await sayso.submit(result)).approvals[0].facts == {"total": 2}


async def test_two_results_with_one_context_wrapper_are_two_runs(deploy, support):
    agent = support([shapes.refund_call()])
    sayso, wrapper = deploy(agent), RunContextWrapper({})
    first = await sayso.submit(await Runner.run(agent, "Go", context=wrapper))
    support([shapes.refund_call("call_2", "B2")])
    second = await sayso.submit(await Runner.run(agent, "Go", context=wrapper))
    assert [run.approvals[0].arguments["order"] for run in (first, second)] == ["A1", "B2"]


async def test_a_stream_yields_the_sdks_events(service, deploy, support):
    sayso = deploy(support([refund_call()], "All done, thank you for waiting."))
    stream = sayso.run_streamed("support", "Go")
    assert "tool_called" in [getattr(event, "name", None) async for event in stream]
    await service.approve_all(stream.run.id)
    raw = [
        event.data
        async for event in sayso.resume_streamed(stream.run.id)
        if event.type == "raw_response_event"
    ]
    assert (
        "".join(each.delta for each in raw if each.type.endswith("text.delta"))
        == "All done, thank you for waiting."
    )


async def test_a_paused_run_holds_no_memory(deploy, support):
    async def pause_and_look():
        context = shapes.Basket()
        alive = weakref.ref(context)
        async with deploy(support()) as sayso:
            assert (await sayso.run("support", "Go", context=context)).status == "paused"
            del context
            await asyncio.sleep(0)
            gc.collect()
            assert alive() is None

    # On a loop of its own: asyncio keeps a cancelled timer's context until earlier timers are due.
    await asyncio.to_thread(asyncio.run, pause_and_look())


async def test_an_error_in_the_agent_fails_the_run_with_its_cause(deploy, support, capsys):
    run = await deploy(support([shapes.lookup_call("a")], [shapes.lookup_call("b")])).run(
        "support", "Go", max_turns=1
    )
    assert (run.status, run.error.split(":")[0]) == ("failed", "MaxTurnsExceeded")
    assert capsys.readouterr().out == ""


async def test_max_turns_none_means_no_limit(deploy, support):
    agent = support(*([shapes.lookup_call(f"call_{n}")] for n in range(11)))
    assert (await deploy(agent).run(agent, "Go", max_turns=None)).status == "completed"


async def test_local_mcp_annotations_reach_the_reviewer_and_a_worker_connects_the_server(
    service, deploy, support, ledger
):
    async with shapes.connected(
        support([shapes.DELETE], tools=[], mcp_servers=[shapes.files_server(ledger)])
    ) as agent:
        run = await deploy(agent).run(agent, "Go")
    (approval,) = run.approvals
    assert (approval.server, approval.annotations) == (
        "files",
        {"destructiveHint": True, "idempotentHint": True},
    )
    sayso = deploy(support([shapes.DELETE], tools=[], mcp_servers=[shapes.files_server(ledger)]))
    worker = asyncio.create_task(sayso.work())
    await service.approve_all(run.id)
    assert (await sayso.wait(run.id)).status == "completed"
    worker.cancel()
    await asyncio.wait([worker])
    assert ledger.effects == ["delete_file a.txt"]
