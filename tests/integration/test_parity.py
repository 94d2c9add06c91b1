"""What resumes on the bare SDK resumes here, and what cannot is refused before anyone is asked."""

import copy
import dataclasses
import inspect
import itertools

import msgspec
import pytest
from agents import Agent, FunctionTool, ModelSettings, RunConfig, Runner

from sayso import SaysoError
from sayso.demo.model import function_call
from sayso.replay import offline, trace
from sayso.wire.exports import Export
from sayso.worker.openai_agents import options, sdk_fields
from tests.support import shapes
from tests.support.server import ROOT

pytestmark = pytest.mark.sdk


def fields(cls):
    return {field.name for field in dataclasses.fields(cls)}


@pytest.mark.parametrize("owner", sdk_fields.CARRIED, ids=lambda owner: owner.__name__)
def test_every_setting_of_the_installed_sdk_has_been_looked_at(owner):
    assert sdk_fields.settings_of(owner).keys() - sdk_fields.CARRIED[owner] == set()


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (RunConfig, "group_id"),
        (Agent, "handoff_description"),
        (FunctionTool, "timeout_seconds"),
        (Agent.as_tool, "max_turns"),
    ],
)
async def test_a_setting_that_is_new_to_sayso_is_refused_by_name_when_it_is_set(
    deploy, support, ledger, monkeypatch, request, owner, name
):
    monkeypatch.setitem(sdk_fields.CARRIED, owner, sdk_fields.CARRIED[owner] - {name})
    sdk_fields._new_settings.cache_clear()
    request.addfinalizer(sdk_fields._new_settings.cache_clear)

    def register(value):
        def given(to):
            return {name: value} if to == owner else {}

        helper = Agent("helper").as_tool("ask", "Delegate.", **given(Agent.as_tool))
        tools = [shapes.refund_tool(ledger), helper]
        vars(tools[0]).update(given(FunctionTool))
        deploy(support(tools=tools, **given(Agent)), run_config=RunConfig(**given(RunConfig)))

    register(None)
    with pytest.raises(SaysoError, match=f"cannot carry .*`{name}`"):
        register(5 if name in ("timeout_seconds", "max_turns") else "set")


async def test_every_option_of_the_runner_is_passed_on_or_refused_with_a_reason(deploy, support):
    for runner in (Runner.run, Runner.run_streamed):
        assert set(inspect.signature(runner).parameters) == options.OF_THE_RUNNER
    given_to_run = options.OF_THE_RUNNER - {"starting_agent", "input", *options.REFUSED}
    assert given_to_run <= options.RunOptions.__optional_keys__
    sayso = deploy(support())
    for name, reason in options.REFUSED.items():
        with pytest.raises(TypeError, match=reason):
            await sayso.run("support", "Go", **{name: object()})
        assert f"`{name}=`" in (ROOT / "docs/reference/library.md").read_text()


async def test_the_runner_gets_the_agent_and_each_field_of_the_config_on_every_leg(
    approved, support, monkeypatch
):
    calls = []

    async def run(agent, input, covered=Runner.run, **given):
        calls.append((agent, given))
        return await covered(agent, input, **given)

    monkeypatch.setattr(Runner, "run", run)
    agent, config, handlers = support(), RunConfig(workflow_name="shop"), {"max_turns": print}
    run_id, sayso = await approved(agent, run_config=config, error_handlers=handlers)
    await sayso.resume(run_id)
    assert len(calls) == 2
    for used, given in calls:
        assert used is agent and given["error_handlers"] is handlers
        for name in fields(RunConfig) - {"tool_error_formatter"}:
            assert getattr(given["run_config"], name) == getattr(config, name)


async def test_an_error_handler_saves_a_run_that_has_paid(service, deploy, support, ledger):
    sayso = deploy(
        support(),
        error_handlers={"max_turns": lambda _: "Out of turns."},
        run_config={"workflow_name": "shop"},
    )
    run = await sayso.run("support", "Go", max_turns=1)
    run = await shapes.finish(sayso, service.approve_all, run.id)
    assert (run.output, ledger.effects) == ("Out of turns.", ["refund A1"])


async def test_the_config_can_differ_on_resume_so_a_forced_call_is_asked_for_once(
    service, deploy, support, model
):
    seen = []

    async def config(run):
        seen.append((run.session_id, run.metadata, run.context, run.resumed))
        return {"model_settings": ModelSettings(tool_choice=None if run.resumed else "required")}

    sayso = deploy(support([shapes.CLOSE], tools=[shapes.tracker()]), run_config=config)
    run = await sayso.run("support", "Go", session_id="s", metadata={"a": 1}, context={"b": 2})
    await service.reviewer.post(f"/v1/approvals/{run.approvals[0].id}/reject")
    assert (await sayso.resume(run.id)).status == "completed"
    assert [each.get("tool_choice") for each in model.requests] == ["required", None]
    assert seen == [("s", {"a": 1}, {"b": 2}, resumed) for resumed in (False, True)]


async def test_a_tool_that_is_enabled_by_usage_runs(approved, support, ledger):
    refund = shapes.refund_tool(ledger, is_enabled=lambda ctx, _: ctx.usage.requests >= 1)
    agent = support(
        [shapes.lookup_call("call_0")],
        [shapes.refund_call()],
        tools=[refund, shapes.lookup_tool(ledger)],
    )
    run_id, sayso = await approved(agent)
    assert (await sayso.resume(run_id)).status == "completed" and "refund A1" in ledger.effects


async def test_a_tool_that_was_switched_off_is_not_called_changed(
    service, approved, support, ledger
):
    flags = {"refunds": True}
    run_id, sayso = await approved(
        support(tools=[shapes.refund_tool(ledger, is_enabled=lambda *_: flags["refunds"])])
    )
    flags["refunds"] = False
    stuck = (await sayso.resume(run_id)).stuck
    assert stuck.reason == "incompatible" and "switched off" in stuck.detail
    flags["refunds"] = True
    await service.admin.post(f"/v1/runs/{run_id}/resolve", {"action": "retry"})
    assert ((await sayso.resume(run_id)).status, ledger.effects) == ("completed", ["refund A1"])


async def test_a_sandbox_agents_gated_command_runs(approved, model, tmp_path):
    agent = shapes.sandbox_agent(
        model.scripted([function_call("call_1", "exec_command", {"cmd": "echo $((6 * 7))"})])
    )
    run_id, sayso = await approved(agent, run_config=shapes.sandbox_config(tmp_path))
    run = await sayso.resume(run_id)
    assert (run.status, run.approvals[0].execution) == ("completed", "finished")
    assert "42" in model.outputs()[0]


async def test_a_pause_that_could_never_resume_stops_before_anyone_is_asked(
    service, deploy, support, ledger
):
    patch = dict(shapes.PATCH)
    operation = patch.pop("operation")
    patch["operations"] = [{**operation, "path": path} for path in ("a.txt", "b.txt")]
    agent = support([patch], tools=[shapes.patch_tool(ledger)])
    sayso = deploy(agent)
    run = await sayso.run("support", "Go")
    assert run.stuck.reason == "incompatible" and "several operations" in run.stuck.detail
    with pytest.raises(SaysoError, match="several operations"):
        await sayso.submit(await Runner.run(agent, "Go"))
    assert (await service.reviewer.get("/v1/approvals"))["items"] == ledger.effects == []
    agent.tools[0].needs_approval = False
    await service.admin.post(f"/v1/runs/{run.id}/resolve", {"action": "retry"})
    assert (await sayso.resume(run.id)).status == "completed"


@pytest.mark.parametrize("failing_look", [1, 2])
async def test_an_outage_while_a_pause_is_tried_out_only_delays_it(
    deploy, support, model, ledger, failing_look
):
    looked = []
    await Runner.run(
        support(tools=[shapes.refund_tool(ledger, is_enabled=lambda *_: not looked.append(1))]),
        "Go",
    )
    on_bare_sdk = len(looked)
    looks = itertools.count(1)

    def is_enabled(*_):
        if next(looks) == on_bare_sdk + failing_look:
            raise ConnectionError("the flag service is away")
        return True

    run = await deploy(support(tools=[shapes.refund_tool(ledger, is_enabled=is_enabled)])).run(
        "support", "Go"
    )
    assert (run.status, len(model.requests)) == ("paused", 2)


def reworded(agent):
    tool = copy.copy(agent.tools[0])
    tool.params_json_schema = copy.deepcopy(tool.params_json_schema)
    tool.params_json_schema["properties"]["cents"]["description"] = "The amount."
    return agent.clone(tools=[tool, *agent.tools[1:]])


async def test_reviewers_are_asked_again_about_a_changed_tool_under_the_current_rules(
    service, approved, deploy, support, ledger
):
    agent = support([shapes.refund_call(), shapes.refund_call("call_2", "B2")])
    run_id, _ = await approved(agent)
    sayso = deploy(reworded(agent))
    stuck = await sayso.resume(run_id)
    assert "--review" in await service.cli("runs", "show", run_id)
    await service.admin.send(
        "PUT",
        "/v1/policy",
        {"rules": [{"name": "two", "when": "true", "action": "review", "quorum": 2}]},
    )
    await service.cli("runs", "resolve", run_id, "--review")

    run = await sayso.resume(run_id)
    assert run.status == "paused" and [each.quorum for each in run.approvals] == [2, 2]
    for old, new in zip(stuck.approvals, run.approvals, strict=True):
        assert (await service.admin.get(f"/v1/approvals/{old.id}"))["replaced_by"] == new.id
        assert (new.call_id, new.votes) == (old.call_id, []) and new.digest != old.digest
        assert '+      "description": "The amount."' in new.tool_change
        await service.admin.post(f"/v1/approvals/{new.id}/approve")
    await service.approve_all(run_id)

    claim = await service.claim(journal=True)
    spent = {
        "key": "k",
        "kind": "tool",
        "name": "refund",
        "status": "started",
        "approval_id": old.id,
    }
    assert (await service.leased(claim, "steps", 409, steps=[spent]))["code"] == "not_approved"
    await service.leased(claim, "release")
    assert (await sayso.resume(run_id)).status == "completed"
    assert ledger.effects == ["refund A1", "refund B2"]
    export = msgspec.convert(await service.admin.post(f"/v1/runs/{run_id}/export"), Export)
    assert (await offline.replay(sayso, trace.from_export(export))).whole


async def test_review_is_refused_where_no_definition_changed(service):
    run = await service.ready()
    await service.claim()
    await service.lose_worker(run["id"])
    refusal = await service.admin.post(
        f"/v1/runs/{run['id']}/resolve", {"action": "review"}, expect=400
    )
    assert "nothing to review" in refusal["detail"]
