"""The turn that paused is resumed whole, however its other calls, or a retry, go."""

import asyncio

import pytest
from agents import (
    GuardrailFunctionOutput,
    RunConfig,
    RunContextWrapper,
    ToolGuardrailFunctionOutput,
    function_tool,
    handoff,
    input_guardrail,
    tool_input_guardrail,
    tool_namespace,
    tool_output_guardrail,
)
from agents.extensions.handoff_filters import remove_all_tools

from sayso.demo.model import function_call
from tests.support import shapes
from tests.support.outages import fail_once_after
from tests.support.shapes import CLOSE, DELETE, TRANSFER, ask, lookup_call, refund_call

pytestmark = pytest.mark.sdk


def trip(_):
    return ToolGuardrailFunctionOutput.raise_exception()


async def test_a_retry_keeps_the_context_that_a_gate_reads(deploy, support, agent, model, ledger):
    async def only_the_first_is_free(ctx, *_):
        return "refunded" in ctx.context.seen

    @function_tool(needs_approval=only_the_first_is_free)
    async def refund(ctx: RunContextWrapper[shapes.Basket], order: str, cents: int) -> str:
        ctx.context.seen.append("refunded")
        ledger.add(f"refund {order}")
        return "refunded"

    @input_guardrail(run_in_parallel=False)
    async def moderation(*_):
        await asyncio.sleep(0.7)
        return GuardrailFunctionOutput(None, False)

    lookup = shapes.lookup_tool(ledger)
    billing = agent("billing", [lookup_call("b1")], [refund_call("b2")], tools=[lookup, refund])
    stock = agent("stock", [lookup_call("s1", "S")], tools=[lookup], input_guardrails=[moderation])
    tools = [billing.as_tool("ask_billing", ""), stock.as_tool("ask_stock", ""), refund]
    turns = [ask("a", "billing"), ask("b", "stock")], [refund_call("own", "B2")]
    sayso = deploy(support(*turns, tools=tools))
    fail_once_after(model, "b1", seconds=1.5)
    run = await sayso.run("support", "Go", context=shapes.Basket())
    refunds = [each for each in ledger.effects if each.startswith("refund")]
    assert (run.status, refunds) == ("paused", ["refund A1"])


@pytest.mark.parametrize(
    "options",
    [
        {"failure_error_function": None},
        {"tool_output_guardrails": [tool_output_guardrail(trip)]},
        {"tool_input_guardrails": [tool_input_guardrail(trip)]},
    ],
    ids=["it raises", "output guardrail", "input guardrail"],
)
async def test_a_sub_agent_that_fails_in_its_approved_call_has_ended(
    approved, support, agent, options
):
    @function_tool(needs_approval=True, **options)
    def refund(order: str, cents: int) -> str:
        raise ValueError("declined")

    tool = agent("billing", [refund_call()], tools=[refund]).as_tool("ask_billing", "")
    run_id, sayso = await approved(support([ask("a", "billing")], tools=[tool]))
    assert (await sayso.resume(run_id)).status == "completed"


@pytest.mark.parametrize("action", ["approve", "reject"])
async def test_one_that_times_out_two_levels_up_asks_nobody_again(
    service, deploy, support, agent, ledger, action
):
    @function_tool
    async def lookup(order: str) -> str:
        await asyncio.sleep(2.3)
        return "found"

    turns = [[refund_call()]] * (action == "reject") + [[lookup_call("l")]]
    deep = agent("deep", *turns, tools=[lookup, shapes.refund_tool(ledger)])
    inner = deep.as_tool("ask_deep", "", needs_approval=action == "approve")
    tool = agent("billing", [ask("d", "deep")], tools=[inner]).as_tool("ask_billing", "")
    tool.timeout_seconds = 2
    sayso = deploy(support([ask("a", "billing")], tools=[tool]))
    run = await sayso.run("support", "Go")
    await service.reviewer.post(f"/v1/approvals/{run.approvals[0].id}/{action}", {})
    assert (await sayso.resume(run.id)).status == "completed"


async def test_a_retry_makes_the_handoff_of_the_paused_turn_again(
    approved, support, agent, model, ledger
):
    link = handoff(agent("billing", "Hello."), is_enabled=lambda *_: not ledger.effects)
    run_id, sayso = await approved(support([refund_call(), TRANSFER], handoffs=[link]))
    model.failures = [500]
    assert ((await sayso.resume(run_id)).status, ledger.effects) == ("completed", ["refund A1"])


@pytest.mark.parametrize("link", ["handoff", "sub-agent"])
async def test_a_link_that_its_own_turn_switched_off_stops_it_before_anyone_is_asked(
    deploy, support, agent, ledger, link
):
    def nothing_seen(ctx, _):
        return not ctx.context.seen

    tools = [shapes.lookup_tool(ledger), shapes.refund_tool(ledger)]
    if link == "handoff":
        over = handoff(agent("billing", "Hello."), is_enabled=nothing_seen)
        root = support([lookup_call("l"), refund_call(), TRANSFER], handoffs=[over])
    else:
        billing = agent("billing", [lookup_call("l")], [refund_call()], tools=tools)
        tool = billing.as_tool("ask_billing", "", is_enabled=nothing_seen)
        root = support([ask("a", "billing")], tools=[tool])
    run = await deploy(root).run("support", "Go", context=shapes.Basket())
    assert (run.stuck.reason, run.approvals) == ("incompatible", [])
    assert "switched off" in run.stuck.detail


async def test_an_approved_sub_agent_with_bad_arguments_gives_the_model_the_error(
    approved, support, agent
):
    tool = agent("billing", "Hello.").as_tool("ask_billing", "", needs_approval=True)
    call = function_call("a", "ask_billing", {"question": "go"})
    run_id, sayso = await approved(support([call], tools=[tool]))
    assert (await sayso.resume(run_id)).status == "completed"


async def test_a_hosted_call_that_was_fed_is_not_owed(approved, support, agent, model, ledger):
    turns = [CLOSE], [lookup_call("l1")], [lookup_call("l2", "B2")]
    billing = agent("billing", *turns, tools=[shapes.tracker(), shapes.lookup_tool(ledger)])
    tool = billing.as_tool("ask_billing", "", max_turns=3)
    run_id, sayso = await approved(support([ask("a", "billing")], tools=[tool]))
    fail_once_after(model, "l1")
    assert (await sayso.resume(run_id)).status == "completed"


@pytest.mark.parametrize("beside", ["a handoff", "a filtered handoff", "a stop"])
async def test_nobody_is_asked_about_a_hosted_call_that_could_not_be_sent(
    deploy, support, agent, ledger, beside
):
    tools = [shapes.tracker(), shapes.lookup_tool(ledger)]
    if beside == "a stop":
        turn = [CLOSE, lookup_call("l")]
        root = support(turn, tools=tools, tool_use_behavior="stop_on_first_tool")
    elif beside == "a handoff":  # to an agent that does not have the server
        root = support([CLOSE, TRANSFER], tools=tools, handoffs=[agent("billing", "Hello.")])
    else:
        link = handoff(agent("billing", "Hello.", tools=tools), input_filter=remove_all_tools)
        root = support([CLOSE, TRANSFER], tools=tools, handoffs=[link])
    run = await deploy(root).run("support", "Go")
    assert (run.stuck.reason, run.approvals) == ("incompatible", [])
    assert "'tracker'" in run.stuck.detail


@pytest.mark.parametrize("way", ["config's filter", "first of two", "namespace"])
async def test_nor_where_the_config_or_a_namespace_keeps_it_back(
    deploy, support, agent, ledger, way
):
    tools = [shapes.tracker()]
    billing = agent("billing", "Hello.", tools=tools)
    turn, config, options = [CLOSE, TRANSFER], RunConfig(), {"handoffs": [billing]}
    if way == "config's filter":
        config.handoff_input_filter = remove_all_tools
    elif way == "first of two":
        turn = [CLOSE, function_call("call_stock", "transfer_to_stock", {}), TRANSFER]
        options = {"handoffs": [billing, agent("stock", "Hello.")]}
    else:
        refund = tool_namespace(
            name="money", description="Money.", tools=[shapes.refund_tool(ledger)]
        )
        tools = [*tools, *refund]
        turn = [CLOSE, {**refund_call(), "namespace": "money"}]
        options = {"tool_use_behavior": {"stop_at_tool_names": ["money.refund"]}}
    sayso = deploy(support(turn, tools=tools, **options), run_config=config)
    run = await sayso.run("support", "Go")
    assert (run.stuck.reason, run.approvals) == ("incompatible", [])


async def test_no_yes_is_wasted_under_a_link_that_is_switched_off_halfway_down(
    deploy, support, agent, ledger
):
    tools = [shapes.lookup_tool(ledger), shapes.refund_tool(ledger)]
    deep = agent("deep", [lookup_call("l")], [refund_call()], tools=tools)
    inner = deep.as_tool("ask_deep", "", is_enabled=lambda *_: not ledger.effects)
    outer = agent("billing", [ask("d", "deep")], tools=[inner]).as_tool("ask_billing", "")
    sayso = deploy(support([ask("a", "billing")], tools=[outer]))
    run = await sayso.run("support", "Go", context=shapes.Basket())
    assert (run.stuck.reason, run.approvals) == ("incompatible", [])


async def test_a_sub_agents_tools_that_cannot_be_listed_once_waste_no_yes(
    approved, support, agent, ledger
):
    outages = []

    def is_enabled(*_):
        if outages:
            raise outages.pop()
        return True

    tools = [shapes.refund_tool(ledger, is_enabled=is_enabled)]
    tool = agent("billing", [refund_call()], tools=tools).as_tool("ask_billing", "")
    run_id, sayso = await approved(support([ask("a", "billing")], tools=[tool]))
    outages.append(ConnectionError("The database is down."))
    run = await sayso.resume(run_id)
    assert (run.status, run.error, ledger.effects) == ("completed", None, ["refund A1"])


async def test_nobody_is_asked_for_a_hosted_call_beside_an_mcp_call_that_ends_the_run(
    deploy, support, ledger
):
    root = support(
        [DELETE, CLOSE],
        tools=[shapes.tracker()],
        mcp_servers=[shapes.files_server(ledger)],
        tool_use_behavior="stop_on_first_tool",
    )
    async with shapes.connected(root):
        run = await deploy(root).run("support", "Go")
    assert (run.status, run.approvals) == ("stuck", [])


@pytest.mark.parametrize("levels", [1, 2])
async def test_a_gated_sub_agent_and_a_call_inside_it_may_have_one_id(
    service, deploy, support, agent, ledger, levels
):
    call, tools = refund_call("call_0"), [shapes.refund_tool(ledger)]
    for name in ("billing", "desk")[:levels]:
        inside = agent(name, [call], tools=tools)
        tools = [inside.as_tool(f"ask_{name}", "", needs_approval=True)]
        call = ask("call_0", name)
    sayso = deploy(support([call], tools=tools))
    run = await sayso.run("support", "Go")
    run = await shapes.finish(sayso, service.approve_all, run.id)
    assert (run.status, ledger.effects) == ("completed", ["refund A1"])
    assert (await service.event_types(run.id)).count("approval.requested") == levels + 1
