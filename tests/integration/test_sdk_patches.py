"""The hooks on the SDK: beside other libraries, when bypassed, and on an SDK that is newer."""

import asyncio
import inspect
import json

import pytest
from agents import RunHooks, Runner
from agents.run_internal import run_loop, tool_execution

from sayso import Sayso, SaysoError, idempotency_key
from sayso.worker.openai_agents import sdk_check, sdk_patches, sdk_private
from tests.support import shapes
from tests.support.forking import run_forked
from tests.support.server import environment
from tests.support.shapes import SHAPES, lookup_call

pytestmark = pytest.mark.sdk
PATCHED = [patch.name for patch in sdk_patches.PATCHES]


@pytest.mark.parametrize("name", sdk_patches.NAMES)
def test_the_sdk_has_the_name(name):
    assert sdk_private.is_present(name)


def test_a_worker_refuses_to_start_without_one(monkeypatch):
    monkeypatch.delattr("agents.run_internal.tool_actions.ShellAction.execute")
    with pytest.raises(SaysoError, match=r"ShellAction\.execute.*pin openai-agents"):
        sdk_check.require_supported_sdk.__wrapped__()


@pytest.fixture
def newer_sdk(monkeypatch):
    sdk_patches.install()
    monkeypatch.setattr(sdk_private, "SDK_VERSION", "1.2.0")
    sdk_check.require_supported_sdk.cache_clear()


def bypass(monkeypatch, name):
    """As if the SDK's runner had stopped calling that function by this name."""
    sdk_patches.install()
    (patch,) = (each for each in sdk_patches.PATCHES if each.name.endswith(name))
    monkeypatch.setattr(patch, "_hook", passing_on(patch._hook))


def passing_on(hook):
    async def awaiting(covered, *args, **kwargs):
        return await covered(*args, **kwargs)

    def calling(covered, *args, **kwargs):
        return covered(*args, **kwargs)

    return awaiting if inspect.iscoroutinefunction(hook) else calling


async def test_a_newer_sdk_that_fires_every_hook_is_accepted(newer_sdk, service, deploy, support):
    run = await deploy(support("hi")).run("support", "Go")
    assert (run.status, run.sdk_version) == ("completed", "1.2.0")


@pytest.mark.parametrize("name", [name for name in PATCHED if "Runner" not in name])
def test_a_name_that_a_newer_sdk_no_longer_calls_is_refused(newer_sdk, monkeypatch, name):
    bypass(monkeypatch, name)
    with pytest.raises(
        SaysoError, match=r"openai-agents 1\.2\.0: in a trial run.*pin openai-agents"
    ):
        Sayso()


def test_a_newer_sdk_whose_retries_stay_on_is_refused(newer_sdk, monkeypatch):
    monkeypatch.setattr(
        "agents.models.openai_responses.should_disable_provider_managed_retries", lambda: False
    )
    with pytest.raises(SaysoError, match="retries could not be switched off"):
        Sayso()


@pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])
@pytest.mark.parametrize(
    ("shape", "name"),
    [
        ("hosted", "get_model"),
        ("function", "_execute_tool_input_guardrails"),
        ("shell", ":ShellAction.execute"),
        ("apply_patch", "ApplyPatchAction.execute"),
        ("custom", "CustomToolAction.execute"),
    ],
)
async def test_nothing_approved_goes_out_past_a_bypassed_hook(
    service, deploy, model, ledger, monkeypatch, shape, name, streamed
):
    model.scripts = SHAPES[shape].scripts
    sayso = deploy(shapes.build(shape, model.url, ledger))
    run = await sayso.run("support", "Go")
    with monkeypatch.context() as patched:
        bypass(patched, name)
        run = await shapes.finish(sayso, service.approve_all, run.id, streamed)
    assert (run.status, ledger.effects, len(model.requests)) == ("stuck", [], 1)
    assert "hooks did not see" in run.stuck.detail

    await service.admin.post(f"/v1/runs/{run.id}/resolve", {"action": "retry"})
    assert (await sayso.resume(run.id)).status == "completed"
    assert ledger.effects == SHAPES[shape].effects


async def test_a_sub_agents_hosted_approval_does_not_go_out_past_a_bypassed_hook(
    service, deploy, support, model, ledger, monkeypatch
):
    child = support([shapes.CLOSE], tools=[shapes.tracker()]).clone(name="billing")
    parent = child.clone(
        name="support",
        model=model.scripted([shapes.ask("outer", "billing")], name="parent"),
        tools=[child.as_tool("ask_billing", "")],
    )
    sayso = deploy(parent)
    run = await sayso.run("support", "Go")
    bypass(monkeypatch, "get_model")
    run = await shapes.finish(sayso, service.approve_all, run.id)
    assert (run.status, ledger.effects) == ("stuck", [])


@pytest.mark.parametrize("how", ["replaces", "wraps"])
async def test_a_library_that_patches_again_before_every_call_changes_nothing(
    service, deploy, model, ledger, monkeypatch, how
):
    passed = []

    def patch(owner, name):
        current = getattr(owner, name)
        covered = inspect.unwrap(current) if how == "replaces" else current

        def foreign(*args, **kwargs):
            passed.append(name)
            return covered(*args, **kwargs)

        foreign.__wrapped__ = covered
        monkeypatch.setattr(
            owner, name, staticmethod(foreign) if inspect.isclass(owner) else foreign
        )

    class Patching(RunHooks):
        async def on_tool_start(self, *_):
            patch(run_loop, "get_model")
            patch(tool_execution, "_invoke_function_tool_with_metadata")
            patch(Runner, "run")

    model.scripts = SHAPES["nested"].scripts
    sayso = deploy(shapes.build("nested", model.url, ledger), hooks=Patching())
    run = await sayso.run("support", "Go")
    model.failures = [500]
    run = await shapes.finish(sayso, service.approve_all, run.id)
    assert (run.status, ledger.effects) == ("completed", SHAPES["nested"].effects)
    assert set(passed) == {"get_model", "_invoke_function_tool_with_metadata", "run"}


@pytest.mark.parametrize("moment", ["before", "after", "during"])
@pytest.mark.parametrize("library", ["sentry", "logfire", "openinference"])
async def test_a_tracing_library_sees_the_runs_and_no_call_is_repeated(
    service, tmp_path, library, moment
):
    env = environment(url=service.url, key=service.admin.key) | {"PYDANTIC_DISABLE_PLUGINS": ""}
    process = await asyncio.to_thread(
        run_forked, "tests.support.instrumented", [library, moment, tmp_path], env=env
    )
    assert process.returncode == 0, process.stderr
    assert json.loads(process.stdout) == {
        "traced": True,
        "outcomes": {
            "mixed": ["outcome_unknown", SHAPES["mixed"].effects],
            "mixed streamed": ["outcome_unknown", SHAPES["mixed"].effects],
            "nested": ["completed", SHAPES["nested"].effects],
            "shell streamed": ["completed", SHAPES["shell"].effects],
            "round_trip": ["completed", SHAPES["handoff"].effects],
        },
    }


async def test_a_registered_agent_is_untouched_outside_a_run(service, deploy, support, ledger):
    agent = support([lookup_call("call_1")])
    await Runner.run(agent, "Go")
    before = [dict(vars(each)) for each in (agent, agent.model, *agent.tools)]
    await deploy(agent).run(agent, "Go")
    assert [vars(each) for each in (agent, agent.model, *agent.tools)] == before
    assert (await Runner.run(agent, "Go")).final_output == "done"
    assert ledger.effects == ["lookup A1"] * 3 and idempotency_key() is None
    assert len(await service.sql("SELECT FROM steps")) == 3
