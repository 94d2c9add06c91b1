"""`on_approval` and `on_approval_request` are gates like any other."""

import itertools

import pytest
from agents import (
    Handoff,
    HostedMCPTool,
    ShellResult,
    ShellTool,
)
from agents.sandbox import SandboxAgent
from agents.sandbox.capabilities import Filesystem

from sayso.demo.model import approval_request, function_call, mcp_call, message, response
from sayso.replay import offline, suite, trace
from tests.support import shapes
from tests.support.shapes import CLOSE, CUSTOM, DELETE, SHELL, lookup_call, refund_call

pytestmark = pytest.mark.sdk
CLOSE_AGAIN = approval_request("mcpr_2", "tracker", "close_issue", {"issue": 7})
DELETE_AGAIN = function_call("call_2", "delete_file", {"path": "a.txt"})


def tracker(callback):
    return HostedMCPTool(shapes.tracker().tool_config, on_approval_request=callback)


def yes(*_):
    return {"approve": True}


def no_at_first():
    askings = itertools.count()
    return lambda *_: {"approve": next(askings) > 0, "reason": "Not yet."}


def through_the_context(callback):
    def on_approval(context, item):
        if (given := callback())["approve"]:
            context.approve_tool(item)
        else:
            context.reject_tool(item, rejection_message=given["reason"])

    return on_approval


@pytest.mark.parametrize("told", [lambda callback: callback, through_the_context])
async def test_a_command_that_was_refused_stays_refused_in_a_retry(
    deploy, support, model, ledger, told
):
    def execute(request):
        ledger.add(request.data.call_id)
        return "Done."

    tool = ShellTool(execute, needs_approval=True, on_approval=told(no_at_first()))
    again = SHELL | {"id": "sh_2", "call_id": "call_2"}
    model.failures = [None, None, 500]
    run = await deploy(support([SHELL], [again], tools=[tool])).run("support", "Go")
    assert (run.status, ledger.effects) == ("completed", ["call_2"])
    assert model.requests[-1]["input"] == model.requests[-2]["input"]


@pytest.mark.parametrize("no", [False, None])
async def test_a_hosted_call_keeps_its_answer_in_a_retry(deploy, support, agent, model, ledger, no):
    async def hand_over(*_):  # so that registering cannot find the agent
        return billing

    answers = iter([no, True, True, False])
    tools = [tracker(lambda _: {"approve": next(answers)}), shapes.lookup_tool(ledger)]
    billing = agent("billing", [CLOSE], [CLOSE_AGAIN], [lookup_call("l")], tools=tools)
    link = Handoff("transfer_to_billing", "", {}, hand_over, "billing")
    model.failures = [None, None, None, None, 500]
    run = await deploy(support([shapes.TRANSFER], handoffs=[link])).run("support", "Go")
    assert (run.status, ledger.effects) == ("completed", ["close_issue mcpr_2", "lookup A1"])
    assert model.requests[-1]["input"] == model.requests[-2]["input"]


@pytest.mark.parametrize(
    ("is_shown", "idempotent", "calls"), [(True, [], 1), (False, [], 1), (True, ["tracker.*"], 2)]
)
async def test_no_callback_repeats_a_hosted_call_that_failed(
    deploy, support, model, ledger, is_shown, idempotent, calls
):
    error = {"type": "http_error", "code": 504, "message": "The tracker timed out."}
    failed = [mcp_call(CLOSE, None) | {"error": error}] * is_shown
    model.failures = [None, lambda request: (200, response(request, [*failed, CLOSE_AGAIN]))]
    sayso = deploy(support([CLOSE], tools=[tracker(yes)]), idempotent=idempotent)
    assert ((await sayso.run("support", "Go")).status, len(ledger.effects)) == ("completed", calls)


async def test_a_hold_stops_such_a_call_where_the_provider_keeps_the_history(
    service, deploy, support, ledger
):
    await service.admin.post("/v1/holds", {"reason": "An incident.", "tool": "close_issue"})
    sayso = deploy(support([CLOSE], tools=[tracker(yes)]))
    run = await sayso.run("support", "Go", conversation_id="c")
    assert (run.waits_for, ledger.effects) == ("hold", [])


async def test_a_replay_sees_a_callback_take_the_place_of_people(
    record, first_difference, support, ledger
):
    def agent(hosted):
        return support([CLOSE, refund_call()], tools=[hosted, shapes.refund_tool(ledger)])

    recorded = await record(agent(shapes.tracker()))
    assert (await first_difference(agent(tracker(yes)), recorded)).kind == "call no longer gated"
    lost = await first_difference(agent(shapes.tracker()), recorded, idempotent=["tracker.*"])
    assert lost.kind == "safeguard removed"


async def test_a_malformed_sandbox_patch_goes_back_to_the_model_and_replays(
    record, deploy, model, tmp_path
):
    def gate(tools):
        tools.apply_patch.needs_approval = True

    scripted = model.scripted([CUSTOM | {"name": "apply_patch", "input": "no patch"}])
    agent = SandboxAgent("support", model=scripted, capabilities=[Filesystem(configure_tools=gate)])
    options = {"run_config": shapes.sandbox_config(tmp_path / "snapshots")}
    recorded = await record(agent, register=options)
    verdict = await offline.replay(deploy(agent, **options), recorded)
    assert (recorded.output, verdict.differences) == ("done", [])
    assert any("starts a real one" in each for each in verdict.not_checked)


async def test_a_server_that_is_attached_after_register_repeats_no_failed_call(
    service, deploy, support, first_difference, tmp_path, ledger
):
    agent = support([DELETE], [DELETE_AGAIN], tools=[])
    sayso = deploy(agent)
    async with shapes.files_server(ledger, "raises", require_approval=lambda *_: False) as server:
        agent.mcp_servers = [server]
        run = await sayso.run("support", "Go")
        assert (run.status, ledger.effects) == ("paused", ["delete_file a.txt"])
        await shapes.finish(sayso, service.approve_all, run.id)
    await service.cli("traces", "export", tmp_path / "traces", "--run", run.id)
    recorded = trace.load(suite.files_by_run(tmp_path / "traces")[run.id])
    assert await first_difference(agent, recorded) is None


async def test_a_failed_command_with_odd_bytes_stays_failed_in_a_retry(approved, support, model):
    output = {"stdout": "caf\udce9", "exit_code": 2}
    tool = ShellTool(lambda _: ShellResult([output]), needs_approval=True)
    run_id, sayso = await approved(support([SHELL], tools=[tool]))
    model.failures = [500]
    await sayso.resume(run_id)
    assert model.outputs()[0][0]["outcome"]["exit_code"] == 2


@pytest.mark.parametrize(
    "error",
    [
        {"type": "http_error", "code": 504, "message": "Timed out."},
        {"type": "mcp_protocol_error", "code": -32000, "message": "Timed out."},
        {"type": "mcp_tool_execution_error", "content": [{"type": "text", "text": "Timed out."}]},
    ],
)
async def test_the_journal_has_the_words_of_a_hosted_error(service, deploy, support, model, error):
    failed = mcp_call(CLOSE, None) | {"error": error}
    model.failures = [None, lambda request: (200, response(request, [failed, message("Sorry.")]))]
    run = await deploy(support([CLOSE], tools=[tracker(yes)])).run("support", "Go")
    steps = (await service.admin.get(f"/v1/runs/{run.id}/steps"))["items"]
    assert [each["output"] for each in steps if each["raised"]] == ["Timed out."]
