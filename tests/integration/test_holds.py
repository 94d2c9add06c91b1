"""A hold stops calls of every kind, and costs nothing once it is lifted."""

import asyncio
import itertools
import json

import pytest
from agents import HostedMCPTool, function_tool

from sayso import Client
from sayso.demo.model import function_call
from tests.support import shapes
from tests.support.server import Api, eventually, everything_stored

pytestmark = pytest.mark.sdk
APPROVE_ALL = {"rules": [{"name": "all", "when": "true", "action": "approve"}]}


def place(service, **scope):
    return service.reviewer.post("/v1/holds", {"reason": "An incident.", **scope}, expect=201)


def lift(service, hold, **fields):
    return service.admin.post(f"/v1/holds/{hold['id']}/lift", fields)


async def until_stopped(sayso, service, run, streamed):
    return await shapes.finish(sayso, service.approve_all, run.id, streamed)


@pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])
@pytest.mark.parametrize(
    ("shape", "tool"),
    [
        ("function", "Refund"),
        ("function, ungated", "refund"),
        ("function, let through", "refund"),
        ("parallel", "refund"),
        ("two_pauses", "lookup"),
        ("namespaced", "refund"),
        ("hosted", "close_issue"),
        ("mixed", "close_issue"),
        ("shell, ungated", "shell"),
        ("custom", "sql"),
        ("handoff", "refund"),
        ("nested", "refund"),
        ("nested, ungated", "refund"),
        ("siblings", "refund"),
        ("carried", "close_issue"),
    ],
)
async def test_a_held_run_goes_on_after_the_lift_and_repeats_nothing(
    service, deploy, model, ledger, shape, tool, streamed
):
    expected = shapes.SHAPES_WITH_VARIANTS[shape]
    model.scripts = expected.scripts
    sayso = deploy(agent := shapes.build(shape, model.url, ledger))
    hold = await place(service, tool=tool)

    run = await shapes.start(sayso, agent, streamed, session_id="s")
    run = await until_stopped(sayso, service, run, streamed)
    assert (run.status, run.waits_for, run.hold_id) == ("ready", "hold", hold["id"])
    assert hold["id"] in run.waiting and run.attempts == 0
    assert not [each for each in ledger.effects if each.startswith(tool.lower())]

    await lift(service, hold)
    run = await until_stopped(sayso, service, run, streamed)
    assert (run.status, ledger.effects) == ("completed", expected.effects)
    asked = [json.dumps([each["model"], each["input"]]) for each in model.requests]
    assert len(asked) == len(set(asked))


async def test_a_hold_stops_what_a_rule_approved_and_a_worker_takes_it_up_by_itself(
    service, deploy, support, ledger
):
    await service.admin.send("PUT", "/v1/policy", APPROVE_ALL)
    sayso = deploy(support())
    hold = await place(service, agent="SUPPORT")
    run = await sayso.run("support", "Go")
    assert (run.status, run.hold_id, ledger.effects) == ("ready", hold["id"], [])
    assert [
        each["tool"] for each in (await service.admin.get(f"/v1/holds/{hold['id']}"))["calls"]
    ] == ["refund"]

    async with shapes.working(sayso):
        await eventually(lambda: service.sql("SELECT FROM events WHERE type = 'run.held'"))
        seen = await service.event_types(run.id)
        await asyncio.sleep(0.5)
        assert await service.event_types(run.id) == seen
        await lift(service, hold, comment="Over.")
        await service.reaches(run.id, "completed")
    assert ledger.effects == ["refund A1"]
    placed, lifted = [each for each in await service.events() if each["type"].startswith("hold.")]
    assert (placed["type"], placed["actor"]) == ("hold.placed", "reviewer-1")
    assert (lifted["type"], lifted["actor"]) == ("hold.lifted", "root")


async def test_a_hold_leaves_other_tools_and_agents_alone(service, approved, support, ledger):
    await place(service, tool="fund")
    await place(service, agent="billing")
    await place(service, tool="refund", agent="billing")
    run_id, sayso = await approved(support())
    assert ((await sayso.resume(run_id)).status, ledger.effects) == ("completed", ["refund A1"])


async def test_a_run_under_two_holds_waits_for_both(service, approved, support, ledger):
    first, second = await place(service, tool="refund"), await place(service)
    run_id, sayso = await approved(support())
    await lift(service, first)
    assert ((await sayso.resume(run_id)).hold_id, ledger.effects) == (second["id"], [])
    await lift(service, second)
    assert (await sayso.resume(run_id)).status == "completed"


async def test_a_call_in_flight_is_named_and_keeps_its_result(service, approved, support, ledger):
    started, may_finish = asyncio.Event(), asyncio.Event()

    @function_tool(needs_approval=True)
    async def refund(order: str, cents: int) -> str:
        ledger.add(f"refund {order}")
        started.set()
        await may_finish.wait()
        return "refunded"

    turns = [shapes.refund_call()], [shapes.lookup_call("call_2")]
    run_id, sayso = await approved(support(*turns, tools=[refund, shapes.lookup_tool(ledger)]))
    resuming = asyncio.create_task(sayso.resume(run_id))
    await started.wait()
    hold = await place(service)
    assert [(each["run_id"], each["tool"]) for each in hold["in_flight"]] == [(run_id, "refund")]
    may_finish.set()
    assert ((await resuming).hold_id, ledger.effects) == (hold["id"], ["refund A1"])
    await lift(service, hold)
    assert (await sayso.resume(run_id)).status == "completed"
    assert ledger.effects == ["lookup A1", "refund A1"]


@pytest.mark.parametrize("idempotent", [[], ["tracker.*"]])
async def test_a_hold_stops_a_request_that_could_run_a_hosted_tool_unasked(
    service, deploy, support, model, idempotent
):
    config = {**shapes.tracker().tool_config, "require_approval": "never"}
    sayso = deploy(support("done", tools=[HostedMCPTool(config)]), idempotent=idempotent)
    hold = await place(service, tool="close_issue")
    run = await sayso.run("support", "Go")
    assert (run.hold_id, model.requests) == (hold["id"], [])
    await lift(service, hold)
    assert (await sayso.resume(run.id)).status == "completed"


async def test_a_restart_waits_for_a_hold(service, killed, ledger):
    run_id, sayso = await killed("function", "inside refund A1", idempotent=["refund"])
    hold = await place(service, tool="refund")
    await service.admin.post(f"/v1/runs/{run_id}/resolve", {"action": "retry"})
    assert ((await sayso.resume(run_id)).hold_id, ledger.effects) == (hold["id"], ["refund A1"])
    await lift(service, hold)
    assert (await sayso.resume(run_id)).status == "completed"


async def test_a_worker_without_a_journal_is_stopped_at_its_claim(service):
    taken, waiting = await service.ready(), await service.ready()
    await service.claim()
    hold = await place(service, tool="some_ungated_tool")
    assert [each["run_id"] for each in hold["in_flight"]] == [taken["id"]]
    assert "Check the name" in hold["warnings"][0]
    assert await service.claim() is None
    assert (await service.run(waiting["id"]))["hold_id"] == hold["id"]
    await lift(service, hold)
    assert (await service.claim())["run"]["id"] == waiting["id"]


async def test_a_repeated_request_places_one_hold(service):
    body, once = {"reason": "Why"}, {"idempotency-key": "once"}
    first = await service.reviewer.post("/v1/holds", body, headers=once)
    assert await service.reviewer.post("/v1/holds", body, headers=once) == first
    assert len((await service.admin.get("/v1/holds"))["items"]) == 1


async def test_a_held_run_can_be_cancelled(service):
    hold = await place(service)
    run = await service.ready()
    ended = await service.admin.post(f"/v1/runs/{run['id']}/cancel")
    assert (ended["status"], ended["waits_for"]) == ("cancelled", None)
    await lift(service, hold)
    assert await service.claim() is None


async def test_who_may_place_lift_and_see(service):
    limited = await service.key("limited", "reviewer", agents=["support"])
    await service.worker.post("/v1/holds", {"reason": "No."}, expect=403)
    await limited.post("/v1/holds", {"reason": "No."}, expect=403)
    await limited.post("/v1/holds", {"reason": "No.", "agent": "billing"}, expect=403)
    await service.reviewer.post("/v1/holds", {"reason": " "}, expect=400)
    own = await limited.post("/v1/holds", {"reason": "Ours.", "agent": "support"})
    other, wide = await place(service, agent="billing"), await place(service)

    seen = {each["id"]: each["reason"] for each in (await limited.get("/v1/holds"))["items"]}
    assert seen == {own["id"]: "Ours.", wide["id"]: None}
    await limited.get(f"/v1/holds/{other['id']}", expect=404)
    await limited.post(f"/v1/holds/{own['id']}/lift", expect=403)
    await service.admin.post(f"/v1/holds/{own['id']}/lift", {"nothing_lost": True}, expect=400)
    assert await lift(service, own) == await lift(service, own)
    assert len((await service.admin.get("/v1/holds"))["items"]) == 2
    assert len((await service.admin.get("/v1/holds", all="true"))["items"]) == 3


async def test_the_commands_the_client_and_the_metrics(service):
    assert "--all" in await service.cli("holds", "create", "Why", exit=2)
    shown = await service.cli("holds", "create", "Fraud\x1b[2J", "--tool", " refund ")
    assert "\x1b" not in shown and "tool refund" in shown
    run = await service.ready()
    async with Client(service.url, service.admin.key) as client:
        (hold,) = [each async for each in client.list_holds()]
    assert run["id"] in await service.cli("holds", "show", hold.id)
    assert hold.id in await service.cli("runs", "show", run["id"])

    async def metrics():
        headers = {"authorization": f"Bearer {service.admin.key}"}
        return (await service.http.get(f"{service.url}/metrics", headers=headers)).text

    async def counts_it():
        return "\nsayso_holds 1" in await metrics()

    await eventually(counts_it)
    await service.cli("holds", "lift", hold.id, "--comment", "Over.")
    assert "No holds" in await service.cli("holds", "list")
    assert hold.id in await service.cli("holds", "list", "--all")


async def test_a_reason_is_encrypted(own_service):
    service = await own_service(encryption_key="A" * 43 + "=")
    hold = await service.admin.post("/v1/holds", {"reason": "CANARY reason"})
    await lift(service, hold, comment="CANARY comment")
    assert "CANARY" not in await everything_stored(service.dsn)


async def test_no_start_is_committed_after_a_holds_reply(service, launch):
    """Eight workers start calls as fast as they can, through another replica."""
    other = await asyncio.to_thread(launch(database_url=service.dsn, lease_seconds=600).ready)
    worker = Api(service.http, other.url, service.worker.key)
    keys = itertools.count()
    refusals = itertools.count()

    async def keep_starting():
        body = {"agent": "support", "input": "Go", "journal": True}
        claim = await worker.post("/v1/runs", body)
        while True:
            step = {"key": f"k{next(keys)}", "kind": "tool", "name": "refund", "status": "started"}
            answer = await service.http.post(
                f"{other.url}/v1/runs/{claim['run']['id']}/steps",
                json={"lease": claim["lease"], "steps": [step]},
                headers={"authorization": f"Bearer {worker.key}"},
            )
            if answer.is_error:
                assert answer.json()["code"] == "held"
                next(refusals)

    async def started():
        return (await service.sql("SELECT count(*) FROM steps"))[0][0]

    async def more_than(count):
        return await started() > count

    async with asyncio.TaskGroup() as group:
        workers = [group.create_task(keep_starting()) for _ in range(8)]
        at_reply = 8
        for _ in range(100):
            await eventually(lambda at_reply=at_reply: more_than(at_reply))
            hold = await place(service, tool="refund")
            at_reply = await started()
            await asyncio.sleep(0.03)
            assert await started() == at_reply == len(hold["in_flight"])
            await lift(service, hold)
        for each in workers:
            each.cancel()
    assert next(refusals) >= 100


async def test_each_of_several_holds_lists_the_runs_that_it_stops(
    service, approved, deploy, support
):
    await place(service, tool="refund")
    await place(service, tool="lookup")
    gated, sayso = await approved(support())
    await sayso.resume(gated)
    looking = deploy(support([function_call("call_2", "lookup", {"order": "A1"})]))
    ungated = (await looking.run("support", "Go")).id
    for scope, expected in [
        ({"tool": "Refund"}, [gated]),
        ({"tool": "lookup"}, [ungated]),
        ({}, [gated, ungated]),
        ({"agent": "billing"}, []),
    ]:
        assert [each["run_id"] for each in (await place(service, **scope))["calls"]] == expected


async def test_a_start_that_is_reported_again_keeps_its_time_before_the_hold(service):
    run = await service.ready()
    call = run["approvals"][0]["id"]
    step = {"key": call, "kind": "tool", "name": "refund", "approval_id": call, "status": "started"}
    claim = await service.claim(journal=True)
    await service.leased(claim, "steps", steps=[step])
    hold = await place(service, tool="refund")
    assert [each["approval_id"] for each in hold["in_flight"]] == [call]
    await service.leased(claim, "steps", steps=[step])
    assert await service.sql("SELECT FROM steps JOIN holds ON started_at < placed_at")
