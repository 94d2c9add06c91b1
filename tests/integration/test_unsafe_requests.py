"""Sayso resends no model request that could repeat an effect."""

import json

import pytest
from agents import (
    GuardrailFunctionOutput,
    ModelRetrySettings,
    ModelSettings,
    ProgrammaticToolCallingTool,
    ShellTool,
    input_guardrail,
    retry_policies,
)
from agents.testing import ScriptedModel, assistant_message

from sayso import SaysoError
from sayso.replay import live, offline, suite, trace
from sayso.replay.budget import Limits, Price
from sayso.worker.openai_agents.unsafe_requests import unasked_in
from tests.support import shapes
from tests.support.server import eventually

pytestmark = pytest.mark.sdk


def unasked(**config):
    tool = shapes.tracker()
    tool.tool_config |= {"require_approval": "never", **config}
    return tool


@pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])
async def test_a_request_in_which_a_hosted_tool_may_have_run_is_sent_once(
    deploy, support, model, streamed
):
    retry = ModelRetrySettings(
        max_retries=2, backoff={"initial_delay": 0}, policy=retry_policies.http_status([500])
    )
    agent = support("hi", tools=[unasked()], model_settings=ModelSettings(retry=retry))
    agent.model = model.scripted("hi", max_retries=2)
    model.failures = [500] * 5
    run = await shapes.start(deploy(agent), agent, streamed)
    assert (run.status, run.stuck.reason, len(model.requests)) == ("stuck", "outcome_unknown", 1)
    assert "tracker.*" in run.stuck.detail


@pytest.mark.parametrize(
    ("config", "idempotent", "status"),
    [
        ({}, ["tracker.*"], "completed"),
        ({}, ["tracker.search"], "stuck"),
        ({"allowed_tools": ["search"]}, ["tracker.search"], "completed"),
        ({"allowed_tools": {"tool_names": ["search", "close"]}}, ["tracker.search"], "stuck"),
        ({"require_approval": {"never": {"tool_names": ["search"]}}}, [], "stuck"),
        (
            {"require_approval": {"never": {"tool_names": ["search"]}}},
            ["tracker.search"],
            "completed",
        ),
        ({"require_approval": {"never": {"read_only": True}}}, [], "stuck"),
        ({"require_approval": {"always": {"tool_names": ["close"]}}}, [], "stuck"),
        ({"require_approval": "always"}, [], "completed"),
    ],
)
async def test_it_is_sent_again_only_if_all_that_could_have_run_is_idempotent(
    deploy, support, model, config, idempotent, status
):
    model.failures = [500]
    run = await deploy(support("hi", tools=[unasked(**config)]), idempotent=idempotent).run(
        "support", "Go"
    )
    assert (run.status, len(model.requests)) == (status, 1 if status == "stuck" else 2)


async def test_a_request_that_can_run_a_program_is_sent_once(deploy, support, model, ledger):
    tools = [
        ProgrammaticToolCallingTool(),
        shapes.refund_tool(ledger, allowed_callers=["programmatic"]),
    ]
    model.failures = [500]
    run = await deploy(support("hi", tools=tools)).run("support", "Go")
    assert (run.stuck.reason, len(model.requests)) == ("outcome_unknown", 1)


def hosted_shell(**environment):
    return ShellTool(environment={"type": "container_auto", **environment})


ONLINE = {"type": "allowlist", "allowed_domains": ["pay.invalid"]}


@pytest.mark.parametrize(
    ("environment", "status", "sent"),
    [
        ({"network_policy": ONLINE}, "stuck", 1),
        ({"type": "container_reference", "container_id": "cntr_1"}, "stuck", 1),
        ({"network_policy": {"type": "disabled"}}, "completed", 2),
    ],
)
async def test_a_hosted_shell_that_reaches_the_network_is_sent_once(
    deploy, support, model, environment, status, sent
):
    model.failures = [500]
    run = await deploy(support("hi", tools=[hosted_shell(**environment)])).run("support", "Go")
    assert (run.status, len(model.requests)) == (status, sent)


def test_a_computer_tools_environment_is_no_hosted_container():
    assert unasked_in([{"type": "computer_use_preview", "environment": "browser"}]) == []


async def test_a_live_replay_never_sends_such_a_shell(service, deploy, support, model, tmp_path):
    sayso = deploy(support("hi", tools=[hosted_shell(network_policy=ONLINE)]))
    run = await sayso.run("support", "Go")
    await service.cli("traces", "export", tmp_path / "traces", "--run", run.id)
    recorded = trace.load(suite.files_by_run(tmp_path / "traces")[run.id])
    with pytest.raises(SaysoError, match="hosted tool was not sent: shell"):
        await live.replay(sayso, recorded, Limits(budget=1, prices={"": Price(1, 1)}))
    assert len(model.requests) == 1


async def test_a_request_that_its_provider_marks_unsafe_is_sent_once(deploy, support):
    error = ConnectionError("The socket closed.")
    error.unsafe_to_replay = True

    class Marking(ScriptedModel):
        get_retry_advice = support().model.get_retry_advice

    agent = support().clone(model=Marking([error, [assistant_message("hi")]]))
    run = await deploy(agent).run(agent, "Go")
    assert (run.stuck.reason, len(agent.model.calls)) == ("outcome_unknown", 1)


@pytest.mark.parametrize(
    "answer", [{"action": "retry"}, {"action": "skip"}, {"action": "done", "output": "closed 7"}]
)
async def test_a_persons_word_allows_one_more_send(
    service, deploy, support, model, tmp_path, answer
):
    sayso = deploy(support("hi", tools=[unasked()]))
    model.failures = [500, 500]
    run = await sayso.run("support", "Go")
    for status, sent in [("stuck", 2), ("completed", 3)]:
        await service.admin.post(f"/v1/runs/{run.id}/resolve", answer)
        assert ((await sayso.resume(run.id)).status, len(model.requests)) == (status, sent)
    assert ("closed 7" in json.dumps(model.requests[-1])) == ("output" in answer)
    await service.cli("traces", "export", tmp_path / "traces")
    assert (
        await offline.replay(sayso, trace.load(suite.files_by_run(tmp_path / "traces")[run.id]))
    ).differences == []


@pytest.mark.parametrize(("failure", "status", "sent"), [(429, "completed", 2), (400, "failed", 1)])
async def test_a_request_that_was_turned_away_or_is_final_needs_no_person(
    deploy, support, model, failure, status, sent
):
    model.failures = [failure]
    run = await deploy(support("hi", tools=[unasked()])).run("support", "Go")
    assert (run.status, len(model.requests)) == (status, sent)


async def test_a_guardrail_that_trips_during_such_a_request_fails_the_run(deploy, support, model):
    @input_guardrail
    async def late(*_):
        await eventually(lambda: model.requests)
        return GuardrailFunctionOutput(None, True)

    run = await deploy(support("hi", tools=[unasked()], input_guardrails=[late])).run(
        "support", "Go"
    )
    assert (run.status, run.error.partition(":")[0]) == (
        "failed",
        "InputGuardrailTripwireTriggered",
    )
