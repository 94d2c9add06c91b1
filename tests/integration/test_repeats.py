"""No exception proves that nothing happened, so a call that raised is not simply made again."""

import sqlite3
import urllib.error

import asyncpg
import httpx2
import pytest
from agents import Agent, ToolGuardrailFunctionOutput, function_tool, tool_input_guardrail

from sayso import idempotency_key
from sayso.demo.model import function_call
from tests.support import shapes
from tests.support.shapes import refund_call

pytestmark = pytest.mark.sdk
TWICE = ([refund_call()], [refund_call("call_2")])
APPROVE_ALL = {
    "rules": [
        {"name": "small", "when": "true", "action": "approve"},
        {"name": "the rest", "when": "true", "action": "reject"},
    ]
}


def answered(status):
    request = httpx2.Request("POST", "https://pay.invalid")
    response = httpx2.Response(status, request=request)
    return httpx2.HTTPStatusError(f"gateway said {status}", request=request, response=response)


async def lets_through(*_):
    return False


def failing_once(error, ledger, needs_approval=True):
    @function_tool(needs_approval=needs_approval)
    async def refund(order: str, cents: int) -> str:
        ledger.add(idempotency_key())
        if len(ledger.effects) == 1:
            raise error
        return "paid"

    return refund


@pytest.mark.parametrize("gate", [True, lets_through], ids=["rule", "own gate"])
@pytest.mark.parametrize(
    "error",
    [
        answered(502),
        answered(504),
        urllib.error.HTTPError("https://pay.invalid", 504, "Gateway Timeout", {}, None),
        asyncpg.ConnectionDoesNotExistError("connection was closed in the middle of operation"),
        sqlite3.OperationalError("server closed the connection unexpectedly"),
    ],
    ids=["502", "504", "urllib", "asyncpg", "DB-API"],
)
async def test_a_gateway_error_or_a_lost_database_stops_the_run(
    service, deploy, support, ledger, gate, error
):
    await service.admin.send("PUT", "/v1/policy", APPROVE_ALL)
    agent = support(*TWICE, tools=[failing_once(error, ledger, gate)])
    run = await deploy(agent).run(agent, "Go")
    assert (run.status, run.stuck.reason, len(ledger.effects)) == ("stuck", "outcome_unknown", 1)


async def test_a_real_database_connection_that_is_killed_leaves_doubt(service, approved, support):
    @function_tool(needs_approval=True)
    async def refund(order: str, cents: int) -> str:
        return await service.sql("SELECT pg_terminate_backend(pg_backend_pid())")

    run_id, sayso = await approved(support(tools=[refund]))
    assert (await sayso.resume(run_id)).approvals[0].execution == "unknown"


@pytest.mark.parametrize("approver", ["rule", "always", "own gate"])
async def test_after_any_other_error_an_identical_call_goes_to_people(
    service, deploy, support, ledger, approver
):
    if approver != "always":
        await service.admin.send("PUT", "/v1/policy", APPROVE_ALL)
    gate = lets_through if approver == "own gate" else True
    agent = support(*TWICE, tools=[failing_once(answered(500), ledger, gate)])
    sayso = deploy(agent)
    run = await sayso.run(agent, "Go")
    if approver == "always":
        first = f"/v1/approvals/{run.approvals[0].id}/approve"
        await service.reviewer.post(first, {"always": True})
        run = await sayso.resume(run.id)
    (second,) = run.approvals
    assert (second.call_id, second.status, len(ledger.effects)) == ("call_2", "pending", 1)
    assert "gateway said 500" in second.earlier_error
    assert (await shapes.finish(sayso, service.approve_all, run.id)).status == "completed"
    assert len(set(ledger.effects)) == 2


async def test_another_call_to_that_tool_is_still_approved_by_the_rule(
    service, deploy, support, ledger
):
    await service.admin.send("PUT", "/v1/policy", APPROVE_ALL)
    tool = failing_once(answered(500), ledger)
    agent = support([refund_call()], [refund_call("call_2", "B2")], tools=[tool])
    assert (await deploy(agent).run(agent, "Go")).status == "completed"


async def test_an_idempotent_tool_is_approved_again_and_gets_the_first_key(
    service, deploy, support, ledger
):
    await service.admin.send("PUT", "/v1/policy", APPROVE_ALL)
    agent = support(*TWICE, tools=[failing_once(answered(500), ledger)])
    assert (await deploy(agent, idempotent=["refund"]).run(agent, "Go")).status == "completed"
    first, second = ledger.effects
    assert first == second


async def test_an_ungated_tools_error_goes_to_the_model(deploy, support, model, ledger):
    agent = support([refund_call()], tools=[failing_once(answered(504), ledger, False)])
    assert (await deploy(agent).run(agent, "Go")).status == "completed"
    assert "failed with an error" in model.outputs()[0]


async def test_an_mcp_tool_that_reports_an_error_has_raised(service, deploy, support, ledger):
    await service.admin.send("PUT", "/v1/policy", APPROVE_ALL)
    again = function_call("call_2", "delete_file", {"path": "a.txt"})
    server = shapes.files_server(ledger, "raises")
    agent = support([shapes.DELETE], [again], tools=[], mcp_servers=[server])
    async with shapes.connected(agent):
        run = await deploy(agent).run(agent, "Go")
    assert (run.status, ledger.effects) == ("paused", ["delete_file a.txt"])
    assert "McpToolError" in run.approvals[0].earlier_error


@pytest.mark.parametrize("gate", [True, lets_through], ids=["rule", "own gate"])
async def test_a_gated_sub_agent_that_raised_is_not_simply_asked_again(
    service, deploy, support, model, ledger, gate
):
    await service.admin.send("PUT", "/v1/policy", APPROVE_ALL)
    refund = shapes.refund_tool(ledger, needs_approval=False)
    billing = Agent("billing", model=model.scripted([refund_call()], name="b"), tools=[refund])
    tool = billing.as_tool("ask_billing", "Delegate.", needs_approval=gate, max_turns=1)
    agent = support(*([shapes.ask(id, "billing")] for id in ("first", "second")), tools=[tool])
    run = await deploy(agent).run(agent, "Go")
    assert (run.status, ledger.effects) == ("paused", ["refund A1"])


async def test_a_guardrail_that_stops_a_restart_does_not_say_that_nothing_ran(
    approved, support, ledger
):
    @tool_input_guardrail
    def once(data):
        if ledger.effects:
            return ToolGuardrailFunctionOutput.reject_content("Already refunded.")
        return ToolGuardrailFunctionOutput.allow()

    tool = failing_once(answered(504), ledger)
    tool.tool_input_guardrails = [once]
    run_id, sayso = await approved(support(tools=[tool]), idempotent=["refund"])
    (approval,) = (await sayso.resume(run_id)).approvals
    assert (approval.execution, approval.blocked_by, len(ledger.effects)) == ("unknown", "once", 1)
