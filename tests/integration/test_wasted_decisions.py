"""What a person approved comes to something, or the run says truly why it did not."""

import json

import pytest
from agents import (
    Agent,
    SQLiteSession,
    ToolGuardrailFunctionOutput,
    function_tool,
    tool_input_guardrail,
    tool_output_guardrail,
)
from pydantic import BaseModel

from sayso.demo.model import function_call
from tests.support import shapes
from tests.support.shapes import refund_call

pytestmark = pytest.mark.sdk
both_modes = pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])
REVIEW = {"name": "all", "when": "true", "action": "review"}


@both_modes
@pytest.mark.parametrize("failures", [[500], [None, 500]], ids=["inside it", "after it"])
async def test_a_sub_agents_own_session_gets_each_item_once(
    service, deploy, support, model, ledger, streamed, failures
):
    def with_session(session):
        scripted = model.scripted([refund_call()], name="billing")
        billing = Agent("billing", model=scripted, tools=[shapes.refund_tool(ledger)])
        tool = billing.as_tool("ask_billing", "Delegate.", session=session)
        return support([shapes.ask("outer_1", "billing")], tools=[tool])

    async def outline(session):
        return [item.get("type", "message") for item in await session.get_items()]

    bare, own = SQLiteSession("bare"), SQLiteSession("own")
    await shapes.on_bare_sdk(with_session(bare), streamed)
    agent = with_session(own)
    sayso = deploy(agent)
    run = await shapes.start(sayso, agent, streamed)
    model.failures = list(failures)
    run = await shapes.finish(sayso, service.approve_all, run.id, streamed)
    assert (run.status, ledger.effects) == ("completed", ["refund A1"] * 2), run.stuck
    assert await outline(own) == await outline(bare)


class TenantSession:
    """Needs the run's context, and has no `session_settings`."""

    session_id = "s"

    def __init__(self):
        self.items = {"shop": []}

    async def get_items(self, limit=None, *, wrapper=None):
        return list(self.items[wrapper.context["tenant"]])

    async def add_items(self, items, *, wrapper=None):
        self.items[wrapper.context["tenant"]] += items

    async def pop_item(self, *, wrapper=None):
        return self.items[wrapper.context["tenant"]].pop()

    async def clear_session(self, *, wrapper=None):
        self.items[wrapper.context["tenant"]].clear()


async def test_a_sub_agents_session_is_given_the_context_on_a_retry_too(
    service, deploy, support, model, ledger
):
    session = TenantSession()
    scripted = model.scripted([refund_call()], name="billing")
    billing = Agent("billing", model=scripted, tools=[shapes.refund_tool(ledger)])
    tool = billing.as_tool("ask_billing", "Delegate.", session=session)
    sayso = deploy(support([shapes.ask("outer_1", "billing")], tools=[tool]))
    run = await sayso.run("support", "Go", context={"tenant": "shop"})
    model.failures = [500]
    assert (await shapes.finish(sayso, service.approve_all, run.id)).status == "completed"
    kinds = [item.get("type", "message") for item in session.items["shop"]]
    assert kinds == ["message", "function_call", "function_call_output", "message"]


class Job(BaseModel):
    may_refund: bool


async def test_a_sub_agents_tool_that_is_enabled_by_its_input_runs(
    approved, support, model, ledger
):
    refund = shapes.refund_tool(ledger, is_enabled=lambda ctx, _: ctx.tool_input["may_refund"])
    billing = Agent("billing", model=model.scripted([refund_call()], name="b"), tools=[refund])
    tool = billing.as_tool("ask_billing", "Delegate.", parameters=Job)
    agent = support([function_call("outer_1", "ask_billing", {"may_refund": True})], tools=[tool])
    run_id, sayso = await approved(agent)
    assert ((await sayso.resume(run_id)).status, ledger.effects) == ("completed", ["refund A1"])


@both_modes
async def test_a_provider_that_refuses_after_the_refund_does_not_fail_the_run(
    service, approved, support, model, ledger, streamed
):
    run_id, sayso = await approved(support())
    model.failures = [424, lambda _: (400, {"error": {"message": "Container is expired."}})]
    run = await shapes.finish(sayso, service.approve_all, run_id, streamed)
    assert run.status == "stuck" and "Container is expired." in run.stuck.detail
    await service.admin.post(f"/v1/runs/{run_id}/resolve", {"action": "retry"})
    assert ((await sayso.resume(run_id)).status, ledger.effects) == ("completed", ["refund A1"])


async def test_a_call_that_a_guardrail_stops_says_so_on_its_page_and_in_an_event(
    service, approved, support, model, ledger
):
    @tool_input_guardrail
    def fraud_check(data):
        return ToolGuardrailFunctionOutput.reject_content("The order is flagged.")

    tool = shapes.refund_tool(ledger, tool_input_guardrails=[fraud_check])
    run_id, sayso = await approved(support(tools=[tool]))
    (approval,) = (await sayso.resume(run_id)).approvals
    assert (approval.execution, approval.blocked_by) == ("not_started", "fraud_check")
    assert (ledger.effects, model.outputs()) == ([], ["The order is flagged."])
    (event,) = [e for e in await service.events(run_id) if e["type"] == "approval.blocked"]
    assert event["data"]["guardrail"] == "fraud_check"
    await service.http.post(f"{service.url}/signin", data={"key": service.reviewer.key})
    page = (await service.http.get(f"{service.url}/approvals/{approval.id}")).text
    assert "fraud_check" in page and "The order is flagged." in page


@pytest.mark.parametrize("cancelled", [False, True])
async def test_an_answer_passes_the_tools_output_guardrail(
    service, deploy, support, model, ledger, cancelled
):
    @tool_output_guardrail
    def no_cards(data):
        if "4242" in data.output:
            return ToolGuardrailFunctionOutput.reject_content("Withheld.")
        return ToolGuardrailFunctionOutput.allow()

    await service.admin.send("PUT", "/v1/policy", {"rules": [{**REVIEW, "answerable": True}]})
    sayso = deploy(support(tools=[shapes.refund_tool(ledger, tool_output_guardrails=[no_cards])]))
    run = await sayso.run("support", "Go", session_id="s")
    answer = {"output": "Paid to 4242-4242."}
    await service.reviewer.post(f"/v1/approvals/{run.approvals[0].id}/answer", answer)
    if cancelled:
        await service.reviewer.post(f"/v1/runs/{run.id}/cancel")
    else:
        await sayso.resume(run.id)
        assert model.outputs() == ["Withheld."]
    assert "4242-4242" not in json.dumps([await service.history(), model.requests])


async def test_half_a_surrogate_pair_from_a_tool_does_not_break_the_session(
    service, deploy, support, model
):
    @function_tool(needs_approval=True)
    def refund(order: str, cents: int) -> str:
        return "paid \ud83d"

    sayso = deploy(support(tools=[refund]))
    for _ in range(2):
        run = await sayso.run("support", "Go", session_id="s")
        assert (await shapes.finish(sayso, service.approve_all, run.id)).status == "completed"
    assert model.outputs() == ["paid \ufffd"] * 2


async def test_a_follower_sees_that_a_call_was_refused(service, deploy, support):
    sayso = deploy(support())
    run = await sayso.run("support", "Go")
    await service.reviewer.post(f"/v1/approvals/{run.approvals[0].id}/reject")
    await sayso.resume(run.id)
    steps = [each.data async for each in sayso.follow(run.id) if each.type == "step"]
    assert [(step.name, step.approval_id) for step in steps if step.refused] == [
        ("refund", run.approvals[0].id)
    ]


async def test_an_escalation_that_an_edit_brings_in_counts_from_the_edit(service):
    large = {
        **REVIEW,
        "name": "large",
        "when": "args.cents > 1000",
        "groups": ["finance"],
        "quorum": 2,
        "escalate": {"after_seconds": 600, "groups": ["leads"]},
    }
    rules = [large, {**REVIEW, "editable": ["cents"]}]
    await service.admin.send("PUT", "/v1/policy", {"rules": rules})
    (approval,) = (await service.submit())["approvals"]
    await service.sql("UPDATE approvals SET created_at = now() - interval '1 hour'")
    edit = {"arguments": {"cents": 9000}, "digest": approval["digest"]}
    editor = await service.key("editor", "reviewer", groups=["finance"])
    edited = await editor.post(f"/v1/approvals/{approval['id']}/edit", edit)
    ((seconds_left,),) = await service.sql(
        "SELECT extract(epoch FROM $1::text::timestamptz - now())", edited["escalates_at"]
    )
    assert edited["escalated_to"] == [] and 500 < seconds_left <= 600
