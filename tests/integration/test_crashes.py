"""Crashes, outages and unknown outcomes, with the real SDK."""

import asyncio
import json
import os
import signal
import time
from types import SimpleNamespace

import httpx2
import pytest
from agents import (
    Agent,
    ApplyPatchTool,
    AsyncComputer,
    ComputerTool,
    LocalShellTool,
    ModelRetrySettings,
    ModelSettings,
    RunContextWrapper,
    RunHooks,
    ToolGuardrailFunctionOutput,
    function_tool,
    retry_policies,
    tool_input_guardrail,
)
from agents import Model as SdkModel

from sayso import idempotency_key
from tests.support import crashing, shapes
from tests.support.proxy import losing_first_replies
from tests.support.server import eventually
from tests.support.shapes import CLOSE, SHAPES, lookup_call, refund_call

pytestmark = pytest.mark.sdk
both_modes = pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])


def resolve(service, run_id, action, **fields):
    return service.admin.post(f"/v1/runs/{run_id}/resolve", {"action": action, **fields})


async def test_killed_after_the_tool_it_is_paid_once_and_the_run_completes(killed, ledger, model):
    run_id, sayso = await killed("function", "after refund finished")
    assert (await sayso.resume(run_id)).status == "completed"
    assert ledger.effects == ["refund A1"] and model.outputs() == ["refunded A1 after []"]


@pytest.mark.parametrize(
    ("resolution", "paid", "read"),
    [
        ({"action": "done", "output": "paid by wire"}, 1, "paid by wire"),
        ({"action": "skip"}, 1, "did not run"),
        ({"action": "retry"}, 2, "refunded A1"),
    ],
)
async def test_killed_inside_the_tool_the_run_waits_for_a_person(
    service, killed, ledger, model, resolution, paid, read
):
    run_id, sayso = await killed("function", "inside refund A1")
    run = await sayso.resume(run_id)
    assert (run.status, run.stuck.reason, run.approvals[0].execution) == (
        "stuck",
        "outcome_unknown",
        "unknown",
    )
    await resolve(service, run_id, **resolution)
    assert (await sayso.resume(run_id)).status == "completed"
    assert ledger.effects == ["refund A1"] * paid and read in model.outputs()[0]


async def test_a_tools_changes_to_the_context_survive(service, killed, ledger, model):
    run_id, sayso = await killed("two_pauses", "after lookup finished")
    await shapes.finish(sayso, service.approve_all, run_id)
    assert ledger.effects == SHAPES["two_pauses"].effects
    assert model.outputs()[-1] == "refunded B2 after ['A1', 'B2']"


@both_modes
async def test_three_model_errors_after_the_tool_pay_once(
    service, approved, support, model, ledger, streamed
):
    run_id, sayso = await approved(support())
    model.failures = [500, 500, 500]
    run = await shapes.finish(sayso, service.approve_all, run_id, streamed)
    assert (run.status, run.error, len(model.requests), ledger.effects) == (
        "completed",
        None,
        5,
        ["refund A1"],
    )
    assert (await service.event_types(run_id)).count("run.resumed") == 1


@pytest.mark.parametrize(
    "name", ["image", "shell", "apply_patch", "custom", "parallel", "held", "nested", "handoff"]
)
async def test_a_retry_sends_the_request_that_the_first_attempt_sent(
    service, approved, model, ledger, name
):
    model.scripts = SHAPES[name].scripts
    agent = shapes.build(name, model.url, ledger)
    agent.tool_use_behavior = "run_llm_again"
    run_id, sayso = await approved(agent)
    asked, model.failures = len(model.requests), [500]
    assert (await sayso.resume(run_id)).status == "completed"
    assert model.requests[asked] == model.requests[asked + 1]
    assert ledger.effects == SHAPES[name].effects


async def test_a_local_shell_call_and_a_patch_of_two_files_are_not_repeated(
    approved, support, model, ledger
):
    def execute(request):
        ledger.add("ls")
        return "a.txt b.txt"

    action = {"type": "exec", "command": ["ls"], "env": {}}
    listing = {
        "type": "local_shell_call",
        "id": "ls_1",
        "call_id": "call_2",
        "status": "completed",
        "action": action,
    }
    patch = {**shapes.PATCH, "call_id": "call_3"}
    operation = patch.pop("operation")
    patch["operations"] = [{**operation, "path": path} for path in ("a.txt", "b.txt")]
    tools = [
        shapes.refund_tool(ledger),
        LocalShellTool(execute),
        ApplyPatchTool(shapes.patch_tool(ledger).editor),
    ]
    run_id, sayso = await approved(support([refund_call()], [listing, patch], tools=tools))
    model.failures = [None, 500]
    assert (await sayso.resume(run_id)).status == "completed"
    assert ledger.effects == ["apply_patch a.txt", "apply_patch b.txt", "ls", "refund A1"]
    assert model.requests[2] == model.requests[3]
    assert [
        item["output"]
        for item in model.requests[3]["input"]
        if item.get("type") == "apply_patch_call_output"
    ] == ["patched\npatched"]


async def test_a_finished_call_is_not_judged_again_by_its_input_guardrail(
    approved, support, model, ledger
):
    @tool_input_guardrail
    def once(data):
        return (
            ToolGuardrailFunctionOutput.reject_content("already refunded")
            if ledger.effects
            else ToolGuardrailFunctionOutput.allow()
        )

    run_id, sayso = await approved(
        support(tools=[shapes.refund_tool(ledger, tool_input_guardrails=[once])])
    )
    model.failures = [500]
    await sayso.resume(run_id)
    assert model.outputs() == ["refunded A1"]


async def test_any_model_is_journalled(approved, support, model, ledger):
    agent = support([refund_call()], [lookup_call("call_2")])
    inner = agent.model

    class Own(SdkModel):
        async def get_response(self, *args, **kwargs):
            if (
                model.requests[2:] == []
                and ledger.effects == ["lookup A1", "refund A1"]
                and not hasattr(self, "failed")
            ):
                self.failed = True
                raise ConnectionError
            return await inner.get_response(*args, **kwargs)

        stream_response = None

    agent.model = Own()
    run_id, sayso = await approved(agent)
    assert (await sayso.resume(run_id)).status == "completed"
    assert (
        agent.model.failed
        and len(model.requests) == 3
        and ledger.effects == ["lookup A1", "refund A1"]
    )


async def test_computer_actions_are_not_repeated(deploy, support, model, ledger):
    async def click(self, *args):
        ledger.add("click")

    async def screenshot(self):
        return "AAAA"

    parts = {
        "environment": "browser",
        "dimensions": (1, 1),
        "click": click,
        "screenshot": screenshot,
    }
    screen = type(
        "Screen", (AsyncComputer,), dict.fromkeys(AsyncComputer.__abstractmethods__) | parts
    )()
    call = {
        "type": "computer_call",
        "id": "cu_1",
        "call_id": "call_1",
        "status": "completed",
        "pending_safety_checks": [],
    }
    agent = support(
        [{**call, "action": {"type": "click", "button": "left", "x": 0, "y": 0}}],
        tools=[ComputerTool(screen)],
    )
    model.failures = [None, 500]
    assert (await deploy(agent).run(agent, "Go")).status == "completed"
    assert ledger.effects == ["click"] and model.requests[1] == model.requests[2]


def hosted_agent(model):
    retry = ModelRetrySettings(
        max_retries=2, backoff={"initial_delay": 0}, policy=retry_policies.http_status([500])
    )
    scripted = model.scripted([CLOSE], max_retries=2)
    return Agent(
        "support",
        model=scripted,
        tools=[shapes.tracker()],
        model_settings=ModelSettings(retry=retry),
    )


@both_modes
@pytest.mark.parametrize("status", [500, 400])
async def test_a_request_with_a_hosted_approval_is_sent_once(
    service, approved, model, ledger, streamed, status
):
    run_id, sayso = await approved(hosted_agent(model))
    model.failures = [status]
    run = await shapes.finish(sayso, service.approve_all, run_id, streamed)
    assert (run.status, run.stuck.reason, len(model.requests)) == ("stuck", "outcome_unknown", 2)
    await resolve(service, run_id, "done", output="closed by hand")
    assert (await shapes.finish(sayso, service.approve_all, run_id, streamed)).status == "completed"
    assert ledger.effects == ["close_issue mcpr_1"] and "closed by hand" in json.dumps(
        model.requests[-1]
    )


@both_modes
async def test_a_hosted_approval_that_was_turned_away_is_sent_again(
    service, approved, model, ledger, streamed
):
    run_id, sayso = await approved(hosted_agent(model))
    model.failures = [429, 401]
    assert (await shapes.finish(sayso, service.approve_all, run_id, streamed)).status == "completed"
    assert ledger.effects == ["close_issue mcpr_1"]


def slow_once(ledger, **options):
    @function_tool(needs_approval=True, timeout=0.2, **options)
    async def refund(order: str, cents: int) -> str:
        ledger.add(idempotency_key())
        await asyncio.sleep(60 if len(ledger.effects) == 1 else 0)
        return "ok"

    return refund


@pytest.mark.parametrize("options", [{}, {"timeout_error_function": lambda ctx, error: "too slow"}])
async def test_a_timeout_is_an_unknown_outcome(approved, support, ledger, options):
    run_id, sayso = await approved(support(tools=[slow_once(ledger, **options)]))
    assert (await sayso.resume(run_id)).stuck.reason == "outcome_unknown"
    assert len(ledger.effects) == 1


async def test_an_idempotent_tool_is_retried_with_the_same_key(approved, support, ledger):
    run_id, sayso = await approved(support(tools=[slow_once(ledger)]), idempotent=["refund"])
    run = await sayso.resume(run_id)
    assert run.status == "completed" and ledger.effects == [run.approvals[0].id] * 2


@pytest.mark.parametrize("variant", ["dies", "slow"])
async def test_neither_mcp_hints_nor_mcp_retries_repeat_a_call(approved, support, ledger, variant):
    server = shapes.files_server(
        ledger, variant, max_retry_attempts=2, retry_backoff_seconds_base=0.01
    )
    async with shapes.connected(support([shapes.DELETE], tools=[], mcp_servers=[server])) as agent:
        run_id, sayso = await approved(agent)
        server.session._session_read_timeout_seconds = 0.5
        run = await sayso.resume(run_id)
    assert run.approvals[0].annotations["idempotentHint"] and run.stuck.reason == "outcome_unknown"
    assert ledger.effects == ["delete_file a.txt"] and server.max_retry_attempts == 2


def gated_by(gate, ledger):
    @function_tool(needs_approval=True)
    async def refund(order: str, cents: int) -> str:
        ledger.add(f"refund {order}")
        await gate.wait()
        return "ok"

    return refund


async def test_cancel_while_running_records_the_call_in_flight_and_starts_nothing(
    service, approved, support, model, ledger
):
    gate = asyncio.Event()
    run_id, sayso = await approved(support(tools=[gated_by(gate, ledger)]))
    resuming = asyncio.create_task(sayso.resume(run_id))
    await eventually(lambda: ledger.effects)
    await service.reviewer.post(f"/v1/runs/{run_id}/cancel")
    gate.set()
    run = await resuming
    assert (run.status, run.approvals[0].execution, len(model.requests)) == (
        "cancelled",
        "finished",
        1,
    )


async def test_a_failing_sibling_does_not_cut_an_approved_call_short(approved, support, ledger):
    gate = asyncio.Event()

    @function_tool(needs_approval=True, failure_error_function=None)
    async def lookup(order: str) -> str:
        await eventually(lambda: ledger.effects)
        asyncio.get_running_loop().call_later(0.5, gate.set)
        raise KeyError(order)

    run_id, sayso = await approved(
        support([refund_call(), lookup_call("call_2")], tools=[gated_by(gate, ledger), lookup])
    )
    run = await sayso.resume(run_id)
    assert (run.status, [each.execution for each in run.approvals]) == (
        "failed",
        ["finished", "failed"],
    )


async def test_a_blocking_tool_does_not_starve_the_heartbeat(own_service, approved, support):
    @function_tool(needs_approval=True)
    async def refund(order: str, cents: int) -> str:
        time.sleep(5)
        return "ok"

    short = await own_service(lease_seconds=2)
    run_id, sayso = await approved(support(tools=[refund]), on=short)
    assert (await sayso.resume(run_id)).status == "completed"
    assert (await short.event_types(run_id))[-3:] == ["run.ready", "run.resumed", "run.completed"]


@pytest.mark.parametrize("moment", ["before refund started", "after refund started"])
async def test_a_worker_frozen_past_its_lease_starts_nothing_when_woken(
    own_service, deploy, model, ledger, moment
):
    short = await own_service(lease_seconds=1)
    model.scripts = SHAPES["function"].scripts
    frozen = crashing.spawn(short, model, "function", moment, signal_number=signal.SIGSTOP)
    try:
        run_id = await eventually(lambda: crashing.run_of(short, model), timeout=60)
        await eventually(lambda: short.sql("SELECT FROM runs WHERE attempts = 1 AND leg = 1"))
        if (await short.run(run_id))["status"] == "stuck":
            await resolve(short, run_id, "retry")
        assert (
            await deploy(shapes.build("function", model.url, ledger), on=short).resume(run_id)
        ).status == "completed"
    finally:
        os.kill(frozen.pid, signal.SIGCONT)
    await asyncio.to_thread(frozen.join)
    assert (frozen.exitcode, ledger.effects) == (0, ["refund A1"])


async def test_an_outage_longer_than_the_lease_costs_a_delay(
    own_service, approved, support, ledger
):
    gate, short = asyncio.Event(), await own_service(lease_seconds=1)
    run_id, sayso = await approved(support(tools=[gated_by(gate, ledger)]), on=short)
    resuming = asyncio.create_task(sayso.resume(run_id))
    await eventually(lambda: ledger.effects)
    short.server.kill()
    gate.set()
    await eventually(lambda: short.sql("SELECT FROM runs WHERE lease_expires_at < now()"))
    await asyncio.to_thread(short.server.start)
    assert ((await resuming).status, ledger.effects) == ("completed", ["refund A1"])


async def test_losing_every_first_reply_changes_nothing(service, deploy, support, model, ledger):
    async with losing_first_replies(service.server.port) as (url, seen):
        sayso = deploy(support(), on=SimpleNamespace(url=url, worker=service.worker))
        run = await shapes.finish(
            sayso, service.approve_all, (await sayso.run("support", "Go", session_id="s")).id
        )
    assert (run.status, run.attempts, ledger.effects, len(model.requests)) == (
        "completed",
        0,
        ["refund A1"],
        2,
    )
    assert len(seen) >= 16 and len(await service.sql("SELECT FROM runs")) == 1


@pytest.mark.parametrize("kind", ["function", "shell"])
async def test_a_gate_that_changes_its_mind_does_not_run_a_finished_call_again(
    deploy, support, model, ledger, kind
):
    async def all_but_the_first(*_):
        return bool(ledger.effects)

    call, tool = (
        (refund_call(), shapes.refund_tool(ledger))
        if kind == "function"
        else (shapes.SHELL, shapes.shell_tool(ledger))
    )
    tool.needs_approval, model.failures = all_but_the_first, [None, 500]
    run = await deploy(support([call], tools=[tool])).run("support", "Go")
    assert (run.status, run.approvals, len(ledger.effects)) == ("completed", [], 1)


@pytest.mark.parametrize("gated", [True, False])
async def test_a_tool_that_switches_itself_off_is_still_fed_its_result(
    service, deploy, support, model, ledger, gated
):
    tool = shapes.refund_tool(
        ledger, needs_approval=gated, is_enabled=lambda *_: not ledger.effects
    )
    sayso, model.failures = deploy(support(tools=[tool])), [None, 500]
    run = await shapes.finish(sayso, service.approve_all, (await sayso.run("support", "Go")).id)
    assert (run.status, ledger.effects, model.requests[-1]["tools"]) == (
        "completed",
        ["refund A1"],
        [],
    )


def raising(error, ledger, **options):
    @function_tool(**options)
    async def refund(order: str, cents: int) -> str:
        ledger.add("refund")
        raise error

    return refund


@pytest.mark.parametrize(
    "error", [httpx2.ReadTimeout("slow"), TimeoutError(), asyncio.CancelledError()]
)
async def test_an_approved_call_that_never_heard_back_is_in_doubt(approved, support, ledger, error):
    run_id, sayso = await approved(support(tools=[raising(error, ledger, needs_approval=True)]))
    assert (await sayso.resume(run_id)).stuck.reason == "outcome_unknown"


async def test_a_tools_own_cancellation_counts_as_a_failed_attempt(deploy, support, ledger):
    tool = raising(asyncio.CancelledError(), ledger, failure_error_function=None)
    run = await deploy(support(tools=[tool]), idempotent=["refund"]).run("support", "Go")
    assert (run.stuck.reason, len(ledger.effects)) == ("attempts_exhausted", 5)


async def test_an_mcp_outage_at_resume_is_retried(approved, support, ledger):
    server, outages = shapes.files_server(ledger), []

    async def list_tools(*arguments, real=server.list_tools):
        if outages:
            raise outages.pop()
        return await real(*arguments)

    server.list_tools = list_tools
    async with shapes.connected(support([shapes.DELETE], tools=[], mcp_servers=[server])) as agent:
        run_id, sayso = await approved(agent)
        outages.append(ConnectionError())
        assert ((await sayso.resume(run_id)).status, outages) == ("completed", [])


@pytest.mark.parametrize(("failures", "status"), [([], "completed"), ([None, 500], "stuck")])
async def test_a_context_that_a_tool_made_unstorable_matters_only_on_a_retry(
    deploy, support, model, failures, status
):
    @function_tool
    def lookup(ctx: RunContextWrapper, order: str) -> str:
        ctx.context["lock"] = object()
        return "ok"

    model.failures = failures
    assert (
        await deploy(support([lookup_call("c")], tools=[lookup])).run("support", "Go", context={})
    ).status == status


@pytest.mark.parametrize("is_gone", [False, True], ids=["changed", "gone"])
async def test_a_finished_call_is_not_asked_about_or_run_again_whatever_became_of_its_tool(
    deploy, killed, model, ledger, is_gone
):
    @function_tool(needs_approval=True)
    def refund(order: str, amount: int) -> str:
        ledger.add("refund again")
        return "ok"

    run_id, _ = await killed("function", "after refund finished")
    agent = shapes.build("function", model.url, ledger).clone(tools=[] if is_gone else [refund])
    run = await deploy(agent).resume(run_id)
    assert (run.status, ledger.effects) == ("completed", ["refund A1"]), run.stuck or run.error
    assert "refunded A1" in model.outputs()[0]


def wrapped(error):
    wrapper = RuntimeError("The payment library failed.")
    wrapper.__cause__ = error
    return wrapper


@pytest.mark.parametrize(
    ("error", "execution"),
    [
        (wrapped(httpx2.ReadTimeout("slow")), "unknown"),
        (ExceptionGroup("tasks", [wrapped(TimeoutError())]), "unknown"),
        (httpx2.RemoteProtocolError("cut off"), "unknown"),
        (wrapped(httpx2.ConnectTimeout("nothing sent")), "failed"),
        (wrapped(KeyError("order")), "failed"),
    ],
    ids=["wrapped", "grouped", "cut off", "never sent", "definite"],
)
async def test_a_request_without_an_answer_leaves_doubt_however_it_is_wrapped(
    approved, support, error, execution
):
    @function_tool(needs_approval=True)
    async def refund(order: str, cents: int) -> str:
        raise error

    run_id, sayso = await approved(support(tools=[refund]))
    assert (await sayso.resume(run_id)).approvals[0].execution == execution


async def test_a_hook_that_fails_before_an_approved_call_does_not_cost_the_decision(
    approved, support, ledger
):
    faults = [ConnectionError("The log service is away.")]

    class Logging(RunHooks):
        async def on_tool_start(self, *_):
            if faults:
                raise faults.pop()

    run_id, sayso = await approved(support(), hooks=Logging())
    assert ((await sayso.resume(run_id)).status, ledger.effects) == ("completed", ["refund A1"])
    assert not faults


async def test_an_approved_hosted_call_of_an_idempotent_server_is_sent_again(approved, model):
    run_id, sayso = await approved(hosted_agent(model), idempotent=["tracker.*"])
    model.failures = [500]
    assert (await sayso.resume(run_id)).status == "completed"
