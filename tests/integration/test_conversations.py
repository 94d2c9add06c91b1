"""A conversation stays usable, however its last run ended."""

import sys
from types import SimpleNamespace

import pytest
from agents import Agent, Runner, handoff
from agents.extensions.handoff_filters import remove_all_tools

from sayso import Client, Compaction
from sayso.demo.model import function_call, message, response
from tests.support import shapes
from tests.support.model import unpaired

pytestmark = pytest.mark.sdk


async def test_calls_that_a_handoff_filter_left_open_are_closed_from_the_journal(
    service, deploy, support, model
):
    billing = Agent("billing", model=model.scripted("Over to billing.", name="billing"))
    transfer = function_call("call_2", "transfer_to_billing", {})
    agent = support(
        [shapes.refund_call(), transfer], handoffs=[handoff(billing, input_filter=remove_all_tools)]
    )
    sayso = deploy(agent)
    run = await sayso.run(agent, "Go", session_id="s")
    assert (await shapes.finish(sayso, service.approve_all, run.id)).status == "completed"
    history = await service.history()
    assert unpaired(history) is None and history[-1]["role"] == "assistant"
    assert "refunded A1" in [item.get("output") for item in history]
    model.scripts["scripted"] = ["You are welcome."]
    assert (await sayso.run(agent, "Thanks", session_id="s")).output == "You are welcome."


async def test_repair_does_not_call_unknown_what_the_journal_knows(service, deploy, support):
    sayso = deploy(support())
    run = await sayso.run("support", "Go", session_id="s")
    await shapes.finish(sayso, service.approve_all, run.id)
    for _ in ("the answer", "the refund's output"):
        await sayso.session("s").pop_item()
    await service.admin.post("/v1/sessions/s/repair")
    assert (await service.history())[-1]["output"] == "refunded A1"


async def test_compaction_drops_an_assistant_id_that_has_lost_its_reasoning(
    service, deploy, support, model
):
    sayso = deploy(support("Hello."))
    await sayso.run("support", "Hi", session_id="s")
    output = [message("Hello."), {"type": "compaction", "id": "cmp", "encrypted_content": "x"}]
    model.failures = [lambda request: (200, response(request, output))]
    await sayso.compact("support", "s")
    kept, _ = await service.history()
    assert kept["role"] == "assistant" and "id" not in kept


@pytest.mark.parametrize("ending", ["cancel", "supersede", "submitted", "failed", "failed twice"])
async def test_the_next_message_works_on_the_providers_conversation(
    service, deploy, support, model, ending
):
    agent = support([shapes.refund_call(), shapes.lookup_call("call_2"), shapes.CLOSE])
    agent.tools.append(shapes.tracker())
    sayso = deploy(agent)
    options = {"conversation_id": "conv_1"}
    if ending == "submitted":
        run = await sayso.submit(await Runner.run(agent, "Go", **options))
    else:
        run = await sayso.run(agent, "Go", **options)
    if ending.startswith("failed"):
        for each in run.approvals:
            action = "approve" if each.tool == "refund" else "reject"
            await service.reviewer.post(f"/v1/approvals/{each.id}/{action}")
        model.failures = [400, 400] if ending == "failed twice" else [400]
        assert (await sayso.resume(run.id)).status == "stuck"
    if ending != "supersede":
        await service.worker.post(f"/v1/runs/{run.id}/cancel")
    model.scripts["scripted"] = ["Very well."]
    if ending == "failed twice":
        assert (await sayso.run(agent, "Hello?", **options)).status == "failed"

    assert (
        await sayso.run(agent, "Never mind", on_busy="supersede", **options)
    ).output == "Very well."
    paid = ending.startswith("failed")
    assert model.outputs()[0] == (
        "refunded A1" if paid else "This call was not run: the run ended first."
    )
    assert (await sayso.run(agent, "Bye", **options)).output == "Very well."
    assert model.outputs() == []


async def ask_in_between(service):
    await service.admin.send(
        "PUT", "/v1/policy", {"rules": [{"name": "all", "when": "true", "action": "approve"}]}
    )
    async with Client(service.url, service.worker.key) as client:
        await client.ask("deploy", {}, do=dict, session_id="s")


@pytest.mark.parametrize("later", ["another tenant's run", "an ask"])
async def test_compacting_by_hand_uses_the_agent_that_wrote_the_history(
    service, deploy, support, model, monkeypatch, later
):
    def by(name):
        async def summarise(items):
            return [{"role": "assistant", "content": f"By {name}"}]

        return Compaction(trigger=1000, function=summarise)

    def worker():
        sayso = deploy(support("Hello."), compaction=by("support"))
        sayso.register(Agent("sales", model=model.scripted("Hello.")), compaction=by("sales"))
        return sayso

    sayso = worker()
    await sayso.run("support", "Hi", session_id="s")
    if later == "an ask":
        await ask_in_between(service)
    else:
        await sayso.run("sales", "Hi", session_id="s", tenant="acme")
    monkeypatch.setitem(sys.modules, "current_app", SimpleNamespace(sayso=worker()))
    await service.cli("sessions", "compact", "s", "--app", "current_app:sayso")
    assert await service.history() == [{"role": "assistant", "content": "By support"}]


@pytest.mark.parametrize("between", ["an ask", "its erasure", "an erased turn with no response"])
async def test_the_outputs_of_a_cancelled_turn_reach_the_provider_after(
    service, deploy, support, model, between
):
    sayso = deploy(support())
    options = {"conversation_id": "conv_1", "session_id": "s"}
    run = await sayso.run("support", "Go", **options)
    await service.worker.post(f"/v1/runs/{run.id}/cancel")
    model.scripts["scripted"] = ["Very well."]
    if between == "an erased turn with no response":
        model.failures = [400]
        run = await sayso.run("support", "Hello?", **options)
        assert run.status == "failed"
    if between == "an ask":
        await ask_in_between(service)
    else:
        await service.admin.delete(f"/v1/runs/{run.id}")  # as retention does
    turns = [await sayso.run("support", "Hello?", **options) for _ in range(2)]
    assert [(each.status, each.error) for each in turns] == [("completed", None)] * 2


async def test_an_erased_turn_leaves_no_result_for_the_provider(service, deploy, support, model):
    calls = [shapes.lookup_call("l"), shapes.refund_call()]
    sayso = deploy(support(calls))
    options = {"conversation_id": "conv_1", "session_id": "s"}
    run = await sayso.run("support", "Go", **options)
    await service.worker.post(f"/v1/runs/{run.id}/cancel")
    await service.admin.delete(f"/v1/runs/{run.id}")
    model.scripts["scripted"] = ["Very well."]
    await sayso.run("support", "Hello?", **options)
    erased, not_run = (each["output"] for each in model.requests[-1]["input"][:2])
    assert "has been erased" in erased and "was not run" in not_run


async def test_a_plain_runner_after_half_an_undo_does_not_run_a_hosted_call_again(
    service, deploy, support, model, ledger
):
    agent = support([shapes.CLOSE], tools=[shapes.tracker()])
    sayso = deploy(agent)
    run = await sayso.run(agent, "Close it", session_id="s")
    await shapes.finish(sayso, service.approve_all, run.id)
    session = sayso.session("s")
    assert [(await session.pop_item())["type"] for _ in "12"] == ["message", "mcp_call"]
    model.scripts["scripted"] = ["You are welcome."]
    await Runner.run(agent, "Thanks", session=session)
    assert ledger.effects == ["close_issue mcpr_1"]
    assert unpaired(await service.history()) is None


async def test_a_turn_on_previous_response_id_can_supersede_a_pause(deploy, support, model):
    sayso = deploy(support())
    paused = await sayso.run("support", "Go", session_id="s", auto_previous_response_id=True)
    model.scripts["scripted"] = ["Very well."]
    options = {"previous_response_id": paused.last_response_id, "on_busy": "supersede"}
    assert (await sayso.run("support", "Stop", session_id="s", **options)).output == "Very well."
    assert "was not run" in model.outputs()[0]


async def test_a_providers_conversation_is_told_what_a_superseded_sub_agent_did(
    service, deploy, support, agent, model, ledger
):
    turns = [shapes.refund_call()], [shapes.refund_call("call_2", "B2")]
    billing = agent("billing", *turns, tools=[shapes.refund_tool(ledger)])
    tool = billing.as_tool("ask_billing", "")
    sayso = deploy(support([shapes.ask("outer", "billing")], tools=[tool]))
    run = await sayso.run("support", "Go", conversation_id="c")
    await service.approve_all(run.id)
    await sayso.resume(run.id)
    model.scripts["scripted"] = ["Very well."]
    await sayso.run("support", "Stop", conversation_id="c", on_busy="supersede")
    _, _, paid, unpaid = model.outputs()[0].splitlines()
    assert "A1" in paid and "This call ran" in paid
    assert "B2" in unpaid and "was not run" in unpaid


async def test_a_run_on_a_providers_conversation_leaves_no_call_in_a_history_here(
    service, deploy, support, model, ledger
):
    sayso = deploy(support())
    run = await sayso.run("support", "Go", conversation_id="c")
    await service.approve_all(run.id)
    model.failures = [400]
    await sayso.resume(run.id)
    await service.worker.post(f"/v1/runs/{run.id}/cancel")
    assert (ledger.effects, await service.history("conversation:c")) == (["refund A1"], [])


@pytest.mark.parametrize(("is_erased", "said"), [(False, "refunded A1"), (True, "been erased")])
async def test_previous_response_id_works_after_a_resumed_run_was_cancelled(
    service, deploy, support, model, is_erased, said
):
    sayso = deploy(support([shapes.refund_call()], [shapes.lookup_call("l")]))
    run = await sayso.run("support", "Go", session_id="s", auto_previous_response_id=True)
    await service.approve_all(run.id)
    model.failures = [None, 400]
    await sayso.resume(run.id)
    last = (await service.worker.post(f"/v1/runs/{run.id}/cancel"))["last_response_id"]
    if is_erased:
        await service.admin.delete(f"/v1/runs/{run.id}")
    model.scripts["scripted"] = ["Hello."]
    after = await sayso.run("support", "Hi", session_id="s", previous_response_id=last)
    assert after.status == "completed" and said in model.outputs()[0]
