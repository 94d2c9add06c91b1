"""Edited, answered and escalated calls, with the real SDK."""

import asyncio
import re

import msgspec
import pytest
from agents import Agent, RunHooks, ToolGuardrailFunctionOutput, function_tool, tool_input_guardrail
from agents.tool_context import ToolContext

from sayso import ApiError, Client
from sayso.demo.model import function_call
from sayso.replay import offline, trace
from sayso.wire.exports import Export
from tests.support import shapes
from tests.support.bookings import BOOKING, booking_tool
from tests.support.consumer import Consumer
from tests.support.server import ROOT, eventually

pytestmark = pytest.mark.sdk
both_modes = pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])
RULE = {"name": "open", "when": "true", "action": "review", "editable": ["*"], "answerable": True}


@pytest.fixture(autouse=True)
async def client(service):
    await service.admin.send("PUT", "/v1/policy", {"rules": [RULE]})
    async with Client(service.url, service.reviewer.key) as client:
        yield client


def editing(client, **arguments):
    async def decide(run_id):
        async for each in client.list_approvals(run_id=run_id, needs_me=True):
            await client.edit(each.id, arguments, digest=each.digest)

    return decide


async def replays(service, sayso, run):
    export = msgspec.convert(await service.admin.post(f"/v1/runs/{run.id}/export"), Export)
    return (await offline.replay(sayso, trace.from_export(export))).differences == []


@both_modes
async def test_everything_sees_the_edit_and_the_model_is_told(
    service, client, deploy, support, model, streamed
):
    seen = []

    @tool_input_guardrail
    def guardrail(data):
        seen.append(data.context.tool_arguments)
        return ToolGuardrailFunctionOutput.allow()

    class Hooks(RunHooks):
        async def on_tool_start(self, context, agent, tool):
            seen.append(context.tool_call.arguments)

    async def is_large(_context, arguments, _call_id):
        return arguments["cents"] > 100

    @function_tool(needs_approval=is_large, tool_input_guardrails=[guardrail])
    def refund(ctx: ToolContext, order: str, cents: int) -> str:
        seen.append(ctx.tool_arguments)
        return f"refunded {cents}"

    sayso = deploy(support(tools=[refund]), hooks=Hooks())
    run = await shapes.start(sayso, "support", streamed, session_id="s")
    run = await shapes.finish(sayso, editing(client, cents=50), run.id, streamed)
    assert seen == ['{"order": "A1", "cents": 50}'] * 3
    (told,) = model.outputs()
    assert told.startswith("refunded 50\n") and '"cents": 50}' in told and "do not repeat" in told
    assert told in [item.get("output") for item in await service.history()]
    assert run.approvals[0].original_arguments == {"order": "A1", "cents": 500}
    assert await replays(service, sayso, run)


async def test_a_final_output_stays_clean_and_a_parent_hears_of_its_sub_agents_edit(
    service, client, deploy, support, model, ledger
):
    inner = Agent(
        "billing",
        model=model.scripted([shapes.refund_call()], name="billing"),
        tools=[shapes.refund_tool(ledger)],
        tool_use_behavior="stop_on_first_tool",
    )
    sayso = deploy(
        support(
            [shapes.ask("outer", "billing")],
            tools=[inner.as_tool("ask_billing", "Delegate.")],
            tool_use_behavior="stop_on_first_tool",
        )
    )
    run = await sayso.run("support", "Go", session_id="s")
    run = await shapes.finish(sayso, editing(client, order="C3"), run.id)
    assert (run.output, ledger.effects) == ("refunded C3", ["refund C3"])
    assert '"order": "C3"' in (await service.history())[-1]["output"]


async def test_a_local_mcp_call_is_edited_from_the_terminal(service, deploy, support, ledger):
    agent = support([shapes.DELETE], tools=[], mcp_servers=[shapes.files_server(ledger)])
    async with shapes.connected(agent):
        sayso = deploy(agent)
        run = await sayso.run(agent, "Go")
        said = await service.cli("approvals", "edit", run.approvals[0].id, "--set", " path = 007")
        assert 'path from "a.txt" to "007"' in said
        assert (await sayso.resume(run.id)).status == "completed"
    assert ledger.effects == ["delete_file 007"]


async def test_a_call_to_an_agent_is_not_edited(service, deploy, support, model):
    inner = Agent("billing", model=model.scripted("ok", name="billing"))
    sayso = deploy(
        support(
            [shapes.ask("outer", "billing")],
            tools=[inner.as_tool("ask_billing", "Delegate.", needs_approval=True)],
        )
    )
    (approval,) = (await sayso.run("support", "Go")).approvals
    assert "another agent" in await service.cli(
        "approvals", "edit", approval.id, "--set", "input=x", exit=1
    )


@both_modes
async def test_the_model_reads_an_answer_as_the_tools_result(
    service, deploy, support, model, streamed
):
    namespace = {}
    exec(
        re.search(
            r"```python\n(.*?ask_human.*?)```",
            (ROOT / "docs/reference/rules.md").read_text(),
            re.DOTALL,
        )[1],
        namespace,
    )
    sayso = deploy(
        support(
            [function_call("call_1", "ask_human", {"question": "Which?"})],
            tools=[namespace["ask_human"]],
        )
    )
    run = await shapes.start(sayso, "support", streamed)
    await service.cli("approvals", "answer", run.approvals[0].id, "The blue one.")
    run = await shapes.finish(sayso, service.approve_all, run.id, streamed)
    (approval,) = run.approvals
    assert (approval.status, approval.answer, approval.execution) == (
        "rejected",
        "The blue one.",
        "not_started",
    )
    assert model.outputs() == ["The blue one."] and await replays(service, sayso, run)


async def test_of_an_edit_a_vote_and_a_deadline_that_race_one_has_its_way(service):
    async def race(number):
        run = await service.submit(expires_in_seconds=0.01 + number * 0.02)
        (asked,) = run["approvals"]
        here = f"{service.url}/v1/approvals/{asked['id']}"
        bodies = {"edit": {"arguments": {"cents": 50}, "digest": asked["digest"]}, "approve": {}}
        edited, approved = await asyncio.gather(
            *(
                service.http.post(
                    f"{here}/{action}", json=body, headers={"authorization": f"Bearer {key.key}"}
                )
                for (action, body), key in zip(
                    bodies.items(), (service.admin, service.reviewer), strict=True
                )
            )
        )
        (final,) = (await service.reaches(run["id"], "ready"))["approvals"]
        outcome = (
            edited.status_code,
            approved.status_code,
            final["status"],
            final["arguments"]["cents"],
        )
        assert outcome in [
            (200, 409, "approved", 50),
            (409, 200, "approved", 500),
            (409, 409, "expired", 500),
        ]

    await asyncio.gather(*map(race, range(20)))


async def test_an_escalation_notifies_once_from_two_replicas(own_service, launch):
    with Consumer(lambda: 200) as chat:
        service = await own_service(notify=chat.url.replace("http", "json"))
        await asyncio.to_thread(launch(**service.server.settings).ready)
        escalate = {"after_seconds": 0.5, "groups": ["managers"]}
        await service.admin.send(
            "PUT", "/v1/policy", {"rules": [{**RULE, "groups": ["desk"], "escalate": escalate}]}
        )
        manager = await service.key("manager", "reviewer", groups=["managers"])
        run = await service.submit()
        await eventually(lambda: len(chat.accepted) == 2)
        (waiting,) = (await manager.get("/v1/approvals", needs_me=True))["items"]
        assert (waiting["escalated_to"], waiting["can"]["approve"]) == (["managers"], True)
        assert (await service.reviewer.get("/v1/approvals", needs_me=True))["items"] == []
        await manager.post(f"/v1/approvals/{waiting['id']}/approve")
    assert (await service.event_types(run["id"])).count("approval.escalated") == 1
    assert sorted(each["title"] for each in chat.bodies()) == [
        "Approval escalated",
        "Approval needed",
    ]


async def test_rules_see_the_registered_name_and_unknown_names_are_warned_of(service, tmp_path):
    await service.submit("handoff")
    file = tmp_path / "policy.yaml"
    file.write_text("""rules:
      - {name: typo, when: 'tool == "refnud"', action: review}
      - {name: field, when: 'tool == "refund" && args.cents < 0 && args.amount > 1', action: review}
      - {name: asker, when: 'agent == "support"', action: reject}
      - {name: registered, when: 'run_agent == "support"', action: approve}
    """)
    for command in ("test", "apply"):
        said = await service.cli("policy", command, file)
        assert all(
            each in said for each in ("tool 'refnud'", "argument 'amount'", "`run_agent` does not")
        )
        assert "argument 'cents'" not in said and "Rule 'registered'" not in said
    assert (await service.submit("handoff"))["approvals"][0]["decided_by"] == ["rule:registered"]


async def test_a_call_that_an_escalation_left_one_yes_short_is_back_in_its_voters_queue(service):
    escalate = {"after_seconds": 3600, "groups": ["finance"]}
    rules = [
        {"name": "hinted", "when": "!has(annotations.title)", "groups": ["board"]},
        {"name": "usual", "when": "true", "groups": ["finance"]},
    ]
    rules[0]["escalate"] = escalate
    await service.admin.send(
        "PUT", "/v1/policy", {"rules": [{**rule, "action": "review"} for rule in rules]}
    )
    voter = await service.key("clerk", "reviewer", groups=["finance"])
    run = await service.submit()
    await voter.post(f"/v1/approvals/{run['approvals'][0]['id']}/approve")
    assert (await voter.get("/v1/approvals", needs_me=True))["items"] == []
    await service.sql(
        "UPDATE approvals SET created_at = now() - interval '2 hours', escalates_at = now()"
    )

    async def is_escalated():
        return "approval.escalated" in await service.event_types(run["id"])

    await eventually(is_escalated)
    waiting = (await voter.get("/v1/approvals", needs_me=True))["items"]
    assert [each["run_id"] for each in waiting] == [run["id"]]


@both_modes
async def test_an_edit_that_the_tools_own_model_refuses_goes_back_to_the_reviewers(
    service, client, deploy, support, model, streamed
):
    received = []
    sayso = deploy(support([BOOKING], tools=[booking_tool(received)]))
    run = await shapes.start(sayso, "support", streamed)
    with pytest.raises(ApiError, match="day: Enter a date that exists"):
        await editing(client, day="2027-02-30")(run.id)
    await editing(client, address={"street": "PO Box 1", "floor": 0})(run.id)
    run = await sayso.resume(run.id)
    (again,) = [each for each in run.approvals if each.status == "pending"]
    assert again.asked_again.reason == "invalid_edit"
    assert "address, street: Value error, we do not deliver to a PO box" in again.asked_again.detail
    assert (received, model.outputs()) == ([], [])

    corrected = editing(client, address={"street": "Elm Way", "floor": 0})
    run = await shapes.finish(sayso, corrected, run.id, streamed)
    assert run.status == "completed" and [each[-2] for each in received] == ["Elm Way"]
