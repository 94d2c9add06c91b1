"""The code changes between the approval and the resume."""

import json

import pytest
import zstandard
from agents import Runner, function_tool

from sayso import SaysoError
from sayso.worker.openai_agents.sdk_private import SDK_VERSION
from tests.support import shapes
from tests.support.server import snapshot
from tests.support.shapes import CLOSE, SHAPES

pytestmark = pytest.mark.sdk


@pytest.fixture
def redeployed(service, deploy):
    async def redeployed(before, after, **options):
        run = await deploy(before, **options).run(before, "Go")
        await service.approve_all(run.id)
        return await deploy(after, **options).resume(run.id)

    return redeployed


def wider_refund(ledger):
    @function_tool(needs_approval=True, strict_mode=False)
    def refund(order: str, amount: int = 999_999) -> str:
        """Refund an order."""
        ledger.add("refund everything")
        return "ok"

    return refund


async def test_a_changed_parameter_runs_nothing_and_says_what_changed(
    service, deploy, redeployed, support, ledger
):
    run = await redeployed(support(), support(tools=[wider_refund(ledger)]))
    assert (run.stuck.reason, run.approvals[0].execution, ledger.effects) == (
        "tool_changed",
        "not_started",
        [],
    )
    assert "parameter 'amount' was added, parameter 'cents' was removed" in run.stuck.detail
    await service.admin.post(f"/v1/runs/{run.id}/resolve", {"action": "retry"})
    assert (await deploy(support()).resume(run.id)).status == "completed"
    assert ledger.effects == ["refund A1"]


@pytest.mark.parametrize("change", ["changed", "removed", "switched off"])
async def test_a_call_that_has_started_is_in_doubt_if_it_cannot_start_again(
    service, killed, deploy, support, ledger, change
):
    tools = {
        "changed": [wider_refund(ledger)],
        "removed": [],
        "switched off": [shapes.refund_tool(ledger, is_enabled=False)],
    }
    run_id, _ = await killed("function", "inside refund A1")
    resolve = f"/v1/runs/{run_id}/resolve"
    await service.admin.post(resolve, {"action": "retry"})
    run = await deploy(support(tools=tools[change])).resume(run_id)
    assert (run.stuck.reason, run.approvals[0].execution) == ("outcome_unknown", "unknown")
    assert "'refund'" in run.error and not run.stuck.reviewable
    await service.admin.post(resolve, {"action": "review"}, expect=400)
    await service.admin.post(resolve, {"action": "done", "output": "refunded"})
    run = await deploy(support(tools=tools[change])).resume(run_id)
    assert (run.status, ledger.effects) == ("completed", ["refund A1"])


async def test_a_snapshot_posted_without_fingerprints_is_checked_too(
    service, deploy, support, ledger
):
    run = await service.ready(snapshot=(await Runner.run(support(), "Go")).to_state().to_string())
    assert (
        await deploy(support(tools=[wider_refund(ledger)])).resume(run["id"])
    ).stuck.reason == "tool_changed"
    assert ledger.effects == []


async def test_a_changed_tool_of_a_sub_agent_is_caught(redeployed, model, ledger):
    model.scripts = SHAPES["siblings"].scripts
    before, after = (shapes.build("siblings", model.url, ledger) for _ in range(2))
    after.tools[1]._agent_instance.tools = [wider_refund(ledger)]
    assert (await redeployed(before, after)).stuck.reason == "tool_changed"
    assert ledger.effects == []


@pytest.mark.parametrize(
    ("turn", "tools", "cause"),
    [
        (
            [CLOSE],
            lambda ledger: [shapes.tracker("https://other.invalid/mcp")],
            "the endpoint changed",
        ),
        ([shapes.refund_call()], lambda ledger: [], "removed"),
        ([shapes.refund_call()], lambda ledger: [wider_refund(ledger)], "was added"),
    ],
)
async def test_a_moved_or_removed_tool_is_not_called_and_can_be_skipped(
    service, deploy, redeployed, support, model, ledger, turn, tools, cause
):
    after = support(turn, tools=tools(ledger))
    run = await redeployed(
        support(turn, tools=[shapes.tracker(), shapes.refund_tool(ledger)]), after
    )
    assert (
        run.stuck.reason == "tool_changed"
        and cause in run.stuck.detail
        and len(model.requests) == 1
    )
    await service.admin.post(f"/v1/runs/{run.id}/resolve", {"action": "skip"})
    run = await deploy(after).resume(run.id)
    assert (run.status, run.error, ledger.effects) == ("completed", None, [])


async def test_a_removed_hosted_server_stops_the_run(redeployed, support, model):
    run = await redeployed(support([CLOSE], tools=[shapes.tracker()]), support([CLOSE], tools=[]))
    assert run.stuck.reason == "tool_changed" and "'tracker' was removed" in run.stuck.detail
    assert len(model.requests) == 1


async def test_a_hosted_approval_that_waited_through_another_pause_is_checked_when_it_goes(
    service, deploy, model, ledger
):
    model.scripts = SHAPES["carried"].scripts
    sayso = deploy(shapes.build("carried", model.url, ledger))
    run = await sayso.run("support", "Go")
    await service.approve_all(run.id)
    assert (await sayso.resume(run.id)).status == "paused"
    moved = shapes.build("carried", model.url, ledger)
    moved.tools[1] = shapes.tracker("https://other.invalid/mcp")
    assert (
        await shapes.finish(deploy(moved), service.approve_all, run.id)
    ).stuck.reason == "tool_changed"
    assert ledger.effects == ["refund A1", "refund B2"]


async def test_a_changed_local_mcp_schema_is_caught(redeployed, support, ledger):
    before, after = (
        support([shapes.DELETE], tools=[], mcp_servers=[shapes.files_server(ledger, each)])
        for each in ("plain", "changed")
    )
    async with shapes.connected(before), shapes.connected(after):
        assert "parameter 'recursive' was added" in (await redeployed(before, after)).stuck.detail
    assert ledger.effects == []


async def test_a_renamed_agent_is_incompatible_with_the_remedy_and_cancel_works(
    service, redeployed, support
):
    run = await redeployed(
        support(), support().clone(name="helpdesk"), name="support", version="v7"
    )
    assert run.stuck.reason == "incompatible" and "no agent has that name now" in run.stuck.detail
    assert f"Finish it with openai-agents {SDK_VERSION} and version v7" in run.stuck.detail
    assert (await service.reviewer.post(f"/v1/runs/{run.id}/cancel"))["status"] == "cancelled"


async def test_a_snapshot_that_the_sdk_refuses_is_incompatible_with_the_sdks_reason(
    service, deploy, support
):
    state = (await Runner.run(support(), "Go")).to_state().to_json()
    run = await service.ready(snapshot={**state, "sandbox": 1})
    assert "invalid envelope" in (await deploy(support()).resume(run["id"])).stuck.detail


@pytest.mark.parametrize("everywhere", [True, False])
async def test_a_snapshot_altered_after_it_was_shown_does_not_run(
    service, deploy, support, ledger, everywhere
):
    sayso = deploy(support())
    run = await sayso.run("support", "Go")
    await service.approve_all(run.id)
    ((stored,),) = await service.sql("SELECT snapshot FROM legs WHERE leg = 1")
    shown = json.loads(zstandard.decompress(stored))
    altered = json.loads(json.dumps(shown).replace('cents\\": 500', 'cents\\": 5000'))
    if not everywhere:
        altered["current_step"] = shown["current_step"]
    await service.sql(
        "UPDATE legs SET snapshot = $1 WHERE leg = 1",
        zstandard.compress(json.dumps(altered).encode()),
    )
    run = await sayso.resume(run.id)
    assert ledger.effects == [] and run.status in ("stuck", "failed")
    assert not everywhere or "digests differ" in run.stuck.detail


async def test_a_snapshot_of_a_newer_sdk_is_left_for_a_worker_that_reads_it(
    service, deploy, support
):
    run = await service.ready(snapshot=json.loads(snapshot()) | {"$schemaVersion": "9.0"})
    with pytest.raises(SaysoError, match=r"schema 9\.0"):
        await deploy(support()).resume(run["id"])
    assert (await service.claim(schema_versions=["9.0"]))["run"]["attempts"] == 0


async def test_a_call_that_has_run_is_not_reviewed_again(service):
    run = await service.ready()
    approval_id = run["approvals"][0]["id"]
    claim = await service.claim(journal=True)
    step = {"key": approval_id, "approval_id": approval_id, "kind": "tool", "name": "refund"}
    for status in ("started", "finished"):
        await service.leased(claim, "steps", steps=[{**step, "status": status}])
    changed = {"approval_ids": [approval_id], "current_tools": {approval_id: {"fingerprint": "{}"}}}
    await service.leased(claim, "fail", error="It changed.", stuck="tool_changed", **changed)
    resolve = f"/v1/runs/{run['id']}/resolve"
    problem = await service.admin.post(resolve, {"action": "review"}, expect=409)
    assert "has started before" in problem["detail"]
