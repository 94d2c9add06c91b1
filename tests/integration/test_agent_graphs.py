"""Sub-agents, handoffs and guardrails' agents neither repeat a call nor take another's approval."""

import asyncio
import itertools
import json
import time

import msgspec
import pytest
from agents import (
    Agent,
    FunctionTool,
    GuardrailFunctionOutput,
    Handoff,
    RunConfig,
    Runner,
    function_tool,
    handoff,
    input_guardrail,
    tool_namespace,
)

from sayso import SaysoError
from sayso.demo.model import function_call, message, response
from sayso.replay import trace
from sayso.wire.exports import Export
from tests.support import shapes
from tests.support.outages import fail_once_after
from tests.support.shapes import TRANSFER, ask, refund_call

pytestmark = pytest.mark.sdk


async def always(*_):
    return True


@pytest.fixture
def billing(model, ledger):
    def billing(*turns, needs_approval=False, **options):
        tools = [shapes.refund_tool(ledger, needs_approval=needs_approval)]
        scripted = model.scripted(*(turns or [[refund_call()]]), name="billing")
        return Agent("billing", model=scripted, tools=tools, **options)

    return billing


def answer_for_billing(model, turn):
    """`turn` gives the response of the agent `billing` from its request's items."""
    scripted = model._turn
    model._turn = lambda name, items: turn(items) if name == "billing" else scripted(name, items)


def trips_after_an_effect(ledger):
    @input_guardrail(run_in_parallel=False)
    async def nothing_done_yet(*_):
        return GuardrailFunctionOutput(None, bool(ledger.effects))

    return nothing_done_yet


def trips_once():
    verdicts = itertools.count()

    @input_guardrail(run_in_parallel=False)
    async def judge(*_):
        return GuardrailFunctionOutput(None, next(verdicts) == 0)

    return judge


@pytest.mark.parametrize("cause", ["a refused request", "a guardrail"])
async def test_a_sub_agent_that_failed_does_not_succeed_on_a_retry(
    deploy, support, billing, model, ledger, cause
):
    by_guardrail = cause == "a guardrail"
    tool = billing(input_guardrails=[trips_once()] * by_guardrail).as_tool("ask_billing", "")
    sayso = deploy(support([ask("first", "billing")], [ask("second", "billing")], tools=[tool]))
    model.failures = [None, *([] if by_guardrail else [400]), None, None, None, 500]
    run = await sayso.run("support", "Go")
    assert (run.status, run.attempts, ledger.effects) == ("completed", 1, ["refund A1"])
    *_, refused, repeated = (each for each in model.requests if each["model"] == "scripted")
    assert repeated == refused


async def test_what_it_did_to_the_context_before_it_failed_is_kept(deploy, support, model, ledger):
    inner = Agent(
        "billing",
        model=model.scripted([shapes.lookup_call("call_1")], name="billing"),
        tools=[shapes.lookup_tool(ledger)],
    )
    tools = [inner.as_tool("ask_billing", ""), shapes.refund_tool(ledger, needs_approval=False)]
    sayso = deploy(support([ask("first", "billing")], [refund_call("call_2")], tools=tools))
    model.failures = [None, None, 400, 500]
    await sayso.run("support", "Go", context=shapes.Basket())
    assert model.outputs()[-1] == "refunded A1 after ['A1']"
    assert ledger.effects == ["lookup A1", "refund A1"]


async def test_a_handoff_that_was_built_by_hand_repeats_nothing(
    deploy, support, billing, model, ledger
):
    target, numbers = billing(), itertools.count()

    async def to_billing(*_):
        return target

    def with_the_time(call):
        call.model_data.input.insert(0, {"role": "developer", "content": f"At {next(numbers)}"})
        return call.model_data

    def refund_once(items):
        has_asked = any(item.get("name") == "refund" for item in items)
        return [message("Done.") if has_asked else refund_call(f"call_{next(numbers)}")]

    answer_for_billing(model, refund_once)
    link = Handoff("transfer_to_billing", "", {}, to_billing, agent_name="billing")
    agent = support([TRANSFER], tools=[], handoffs=[link])
    sayso = deploy(agent, run_config=RunConfig(call_model_input_filter=with_the_time))
    model.failures = [None, None, 500]
    run = await sayso.run(agent, "Go")
    assert (run.status, ledger.effects) == ("completed", ["refund A1"])


async def test_a_call_of_a_guardrails_agent_opens_no_gate_for_another_with_its_id(
    deploy, support, model, ledger
):
    screen = Agent(
        "screen",
        model=model.scripted([shapes.lookup_call("call_1")], name="screen"),
        tools=[shapes.lookup_tool(ledger)],
    )

    @input_guardrail(run_in_parallel=False)
    async def screens_once(context, agent, input):
        if not ledger.effects:
            await Runner.run(screen, input)
        return GuardrailFunctionOutput(None, False)

    tools = [shapes.refund_tool(ledger, needs_approval=always)]
    sayso = deploy(support([refund_call("call_1")], tools=tools, input_guardrails=[screens_once]))
    model.failures = [None, None, 500]
    run = await sayso.run("support", "Go")
    assert (run.status, ledger.effects) == ("paused", ["lookup A1"])


@pytest.mark.parametrize("edits", [{"A1": "B2"}, {"A1": "B2", "B2": "C3"}, {"B2": "A1"}], ids=str)
async def test_an_edit_reaches_its_own_call_where_ids_repeat(
    service, deploy, support, billing, model, ledger, edits
):
    def refund_what_is_asked(items):
        return [message("Done.") if len(items) > 1 else refund_call("call_1", items[0]["content"])]

    answer_for_billing(model, refund_what_is_asked)
    rule = shapes.CORRECTABLE | {"editable": ["order"]}
    await service.admin.send("PUT", "/v1/policy", {"rules": [rule]})
    turn = [function_call(order, "ask_billing", {"input": order}) for order in ("A1", "B2")]
    sayso = deploy(support(turn, tools=[billing(needs_approval=True).as_tool("ask_billing", "")]))
    run = await sayso.run("support", "Go")
    for approval in run.approvals:
        if order := edits.get(json.loads(approval.arguments_raw)["order"]):
            edit = {"arguments": {"order": order}, "digest": approval.digest}
            await service.reviewer.post(f"/v1/approvals/{approval.id}/edit", edit)
    await service.approve_all(run.id)
    run = await sayso.resume(run.id)
    assert ledger.effects == sorted(f"refund {edits.get(each, each)}" for each in ("A1", "B2"))
    assert [each.execution for each in run.approvals] == ["finished"] * 2


async def test_nobody_is_asked_about_an_agent_that_paused_inside_a_plain_tool(
    deploy, support, billing
):
    agent = billing(needs_approval=True)
    inner = agent.as_tool("ask_billing", "")

    async def delegate(context, arguments):
        return await inner.on_invoke_tool(context, arguments)

    wrapper = FunctionTool("ask_billing", "", inner.params_json_schema, delegate)
    sayso = deploy(support([ask("outer", "billing")], tools=[wrapper], handoffs=[agent]))
    run = await sayso.run("support", "Go")
    assert (run.approvals, run.stuck.reason) == ([], "incompatible")
    assert "'ask_billing' wraps an agent that paused" in run.stuck.detail


async def test_a_plain_namesake_in_another_namespace_is_no_such_tool(deploy, support, billing):
    @function_tool(name_override="ask")
    def faq(input: str) -> str:
        return "See the manual."

    agent = billing(needs_approval=True).as_tool("ask", "")
    tools = [
        *tool_namespace(name="billing", description="Money", tools=[agent]),
        *tool_namespace(name="faq", description="Answers", tools=[faq]),
    ]
    call = function_call("outer", "ask", {"input": "go"}) | {"namespace": "billing"}
    assert (await deploy(support([call], tools=tools)).run("support", "Go")).status == "paused"


async def test_a_sub_agent_that_timed_out_does_not_go_on_in_a_retry(
    deploy, support, billing, model, ledger
):
    def too_late(request):
        time.sleep(2.5)
        return 200, response(request, [refund_call()])

    tool = billing().as_tool("ask_billing", "")
    tool.timeout_seconds = 2
    tools = [tool, shapes.refund_tool(ledger, needs_approval=False)]
    sayso = deploy(support([ask("first", "billing")], [refund_call("own")], tools=tools))
    model.failures = [None, too_late, None, 500]
    run = await sayso.run("support", "Go")
    assert (run.status, run.attempts, ledger.effects) == ("completed", 1, ["refund A1"])


async def test_one_that_timed_out_in_its_approved_call_is_not_asked_again(
    approved, support, model, ledger
):
    @function_tool(needs_approval=True)
    async def refund(order: str, cents: int) -> str:
        ledger.add(f"refund {order}")
        await asyncio.sleep(2.5)
        return "refunded"

    inner = Agent("billing", model=model.scripted([refund_call()], name="billing"), tools=[refund])
    tool = inner.as_tool("ask_billing", "")
    tool.timeout_seconds = 2
    run_id, sayso = await approved(support([ask("first", "billing")], tools=[tool]))
    assert ((await sayso.resume(run_id)).status, ledger.effects) == ("completed", ["refund A1"])


async def test_one_that_succeeded_gives_its_output_and_context_though_it_would_now_fail(
    deploy, support, model, ledger
):
    inner = Agent(
        "billing",
        model=model.scripted([shapes.lookup_call("call_1")], "Found it.", name="billing"),
        tools=[shapes.lookup_tool(ledger)],
        input_guardrails=[trips_after_an_effect(ledger)],
    )
    tools = [inner.as_tool("ask_billing", ""), shapes.refund_tool(ledger, needs_approval=False)]
    sayso = deploy(support([ask("first", "billing")], [refund_call("own")], tools=tools))
    fail_once_after(model, "first")
    await sayso.run("support", "Go", context=shapes.Basket())
    assert model.outputs() == ["Found it.", "refunded A1 after ['A1']"]


async def test_one_that_was_cut_short_and_now_fails_does_not_hide_its_calls(
    deploy, support, billing, model, ledger
):
    tool = billing(input_guardrails=[trips_after_an_effect(ledger)]).as_tool("ask_billing", "")
    tools = [tool, shapes.refund_tool(ledger, needs_approval=False)]
    sayso = deploy(support([ask("first", "billing")], [refund_call("own")], tools=tools))
    fail_once_after(model, "call_1")
    run = await sayso.run("support", "Go")
    assert (run.status, ledger.effects) == ("stuck", ["refund A1"])
    assert "'ask_billing' has made calls" in run.stuck.detail


async def test_one_that_failed_asks_nobody_in_a_retry(deploy, support, billing, model, ledger):
    verdicts = itertools.count()

    @input_guardrail
    async def trips_late_and_once(*_):
        is_first = next(verdicts) == 0
        await asyncio.sleep(0.7 * is_first)
        return GuardrailFunctionOutput(None, is_first)

    inner = billing(needs_approval=True, input_guardrails=[trips_late_and_once])
    tools = [inner.as_tool("ask_billing", ""), shapes.lookup_tool(ledger)]
    sayso = deploy(support([ask("first", "billing")], [shapes.lookup_call("own")], tools=tools))
    fail_once_after(model, "own")
    run = await sayso.run("support", "Go")
    assert (run.status, ledger.effects) == ("completed", ["lookup A1"])


async def test_a_handoff_that_has_since_been_switched_off_is_made_again_in_a_retry(
    deploy, support, billing, model, ledger
):
    link = handoff(billing(), is_enabled=lambda *_: not ledger.effects)
    tools = [shapes.refund_tool(ledger, needs_approval=False)]
    agent = support([TRANSFER], [refund_call("own")], tools=tools, handoffs=[link])
    sayso = deploy(agent, run_config=RunConfig(tool_not_found_behavior="return_error_to_model"))
    fail_once_after(model, "call_1")
    run = await sayso.run(agent, "Go")
    assert (run.status, ledger.effects) == ("completed", ["refund A1"])


async def test_one_that_is_switched_off_during_a_pause_wastes_no_decision(
    service, approved, support, billing, ledger
):
    switch = {"on": True}
    link = handoff(billing("Hello."), is_enabled=lambda *_: switch["on"])
    run_id, sayso = await approved(support([refund_call(), TRANSFER], handoffs=[link]))
    switch["on"] = False
    assert (await sayso.resume(run_id)).stuck.reason == "incompatible"
    switch["on"] = True
    await service.admin.post(f"/v1/runs/{run_id}/resolve", {"action": "retry"})
    assert ((await sayso.resume(run_id)).status, ledger.effects) == ("completed", ["refund A1"])


@pytest.mark.parametrize("cause", ["an error", "a timeout"])
async def test_a_run_whose_sub_agent_got_no_response_is_not_exported(
    service, deploy, support, billing, model, cause
):
    def too_late(request):
        time.sleep(1.2)
        return 200, response(request, [message("Too late.")])

    tool = billing().as_tool("ask_billing", "")
    tool.timeout_seconds = 1 if cause == "a timeout" else None
    model.failures = [None, too_late if cause == "a timeout" else 400]
    run = await deploy(support([ask("first", "billing")], tools=[tool])).run("support", "Go")
    assert run.status == "completed"
    export = msgspec.convert(await service.admin.post(f"/v1/runs/{run.id}/export"), Export)
    with pytest.raises(SaysoError, match="stopped the agent behind 'ask_billing'"):
        trace.from_export(export)
