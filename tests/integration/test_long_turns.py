"""Live input, progress messages and reasoning checkpoints, across a pause and a retry."""

import agents
import pytest
from agents import RunConfig, function_tool

from sayso import SaysoError
from sayso.replay import offline, suite, trace
from tests.support import shapes
from tests.support.model import PERSISTENT, checkpoint, progress

pytestmark = [
    pytest.mark.sdk,
    pytest.mark.skipif(not hasattr(agents, "RunInputQueue"), reason="needs openai-agents 0.30"),
]
both_modes = pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])


def said_by_user(request):
    return [item["content"] for item in request["input"] if item.get("role") == "user"]


async def replay_differences(service, sayso, run_id, folder):
    await service.cli("traces", "export", folder / "traces", "--run", run_id)
    recorded = trace.load(suite.files_by_run(folder / "traces")[run_id])
    return (await offline.replay(sayso, recorded)).differences


async def test_one_queue_never_serves_two_runs(deploy, support, model):
    queue = agents.RunInputQueue()
    with pytest.raises(SaysoError, match="belongs to one run"):
        deploy(support("hi"), run_config=RunConfig(input_queue=queue))
    sayso = deploy(support("hi"), run_config=lambda _: RunConfig(input_queue=queue))
    assert (await sayso.run("support", "First")).status == "completed"
    queue.add_input("The first customer's follow-up.")
    second = await sayso.run("support", "Second")
    assert "belongs to one run" in second.stuck.detail and len(model.requests) == 1


@both_modes
@pytest.mark.parametrize("failures", [[500], [None, 500]], ids=["at once", "a request later"])
async def test_input_that_a_tool_queues_survives_a_retry(
    service, deploy, support, model, ledger, tmp_path, streamed, failures
):
    @function_tool(needs_approval=True)
    async def refund(ctx: agents.tool_context.ToolContext, order: str, cents: int) -> str:
        ledger.add("refund")
        ctx.run_config.input_queue.add_input("Send a receipt too.")
        return "paid"

    model.ids_by_user_message = False
    tools = [refund, shapes.lookup_tool(ledger)]
    agent = support([shapes.refund_call()], [shapes.lookup_call("call_2")], tools=tools)
    sayso = deploy(agent, run_config=lambda _: RunConfig(input_queue=agents.RunInputQueue()))
    run = await shapes.start(sayso, agent, streamed, "Go", session_id="s")
    model.failures = list(failures)
    run = await shapes.finish(sayso, service.approve_all, run.id, streamed)
    assert (run.status, ledger.effects) == ("completed", ["lookup A1", "refund"])
    assert model.requests[len(failures)] == model.requests[len(failures) + 1]
    assert said_by_user(model.requests[-1]) == ["Go", "Send a receipt too."]
    assert said_by_user({"input": await service.history()}) == ["Go", "Send a receipt too."]
    assert await replay_differences(service, sayso, run.id, tmp_path) == []


async def test_input_that_is_still_queued_at_a_pause_is_read_after_it(
    service, deploy, support, model, ledger
):
    @function_tool
    async def lookup(ctx: agents.tool_context.ToolContext, order: str) -> str:
        ctx.run_config.input_queue.add_input("Be quick.")
        return "found"

    model.ids_by_user_message = False
    calls = [shapes.refund_call(), shapes.lookup_call("call_2")]
    agent = support(calls, tools=[shapes.refund_tool(ledger), lookup])
    sayso = deploy(agent, run_config=lambda _: RunConfig(input_queue=agents.RunInputQueue()))
    await shapes.finish(sayso, service.approve_all, (await sayso.run(agent, "Go")).id)
    assert said_by_user(model.requests[-1]) == ["Go", "Be quick."]


@both_modes
@pytest.mark.parametrize("interlude", [checkpoint, progress])
@pytest.mark.parametrize("then", [[], [500]], ids=["", "then a 500"])
async def test_a_response_that_does_not_end_the_turn_is_not_the_answer(
    service, approved, support, model, ledger, tmp_path, streamed, interlude, then
):
    agent = support([shapes.refund_call()], "The real answer.", model_settings=PERSISTENT)
    run_id, sayso = await approved(agent)
    model.failures = [interlude, *then]
    run = await shapes.finish(sayso, service.approve_all, run_id, streamed)
    assert (run.output, ledger.effects) == ("The real answer.", ["refund A1"]), run
    assert len(model.requests) == 3 + len(then)
    assert await replay_differences(service, sayso, run_id, tmp_path) == []
