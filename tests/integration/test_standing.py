"""A call is asked again when those who approved it may no longer do so, or it is too old."""

import asyncio

import pytest
from agents import FunctionTool

from sayso.replay import suite, trace
from tests.support import shapes

pytestmark = pytest.mark.sdk


def apply(service, **fields):
    rule = {"name": "all", "when": "true", "action": "review", **fields}
    return service.admin.send("PUT", "/v1/policy", {"rules": [rule]})


async def pending(service):
    return (await service.admin.get("/v1/approvals", status="pending"))["items"]


@pytest.mark.parametrize("shape", ["function", "hosted", "nested", "parallel", "shell"])
async def test_a_revoked_approver_starts_nothing(service, deploy, model, ledger, shape):
    model.scripts = shapes.SHAPES[shape].scripts
    sayso = deploy(agent := shapes.build(shape, model.url, ledger))
    run = await shapes.start(sayso, agent, False)
    leaver = await service.key("leaver", "reviewer")
    for approval in run.approvals:
        await leaver.post(f"/v1/approvals/{approval.id}/approve")
    await service.admin.delete("/v1/keys/leaver")
    before = ledger.effects

    assert ((await sayso.resume(run.id)).status, ledger.effects) == ("paused", before)
    again = await pending(service)
    assert len(again) == len(run.approvals) and "leaver" in again[0]["asked_again"]["detail"]
    run = await shapes.finish(sayso, service.approve_all, run.id)
    assert (run.status, ledger.effects) == ("completed", shapes.SHAPES[shape].effects)


async def test_a_worker_without_a_journal_does_not_get_such_a_call(service):
    run = await service.ready()
    await service.admin.delete("/v1/keys/reviewer-1")
    assert await service.claim() is None
    assert (await service.run(run["id"]))["status"] == "paused"


@pytest.mark.parametrize("later_orders", [[], ["C3"]], ids=["", "and one more pause"])
async def test_a_hosted_call_that_cannot_be_asked_again_is_refused(
    service, deploy, model, ledger, tmp_path, first_difference, later_orders
):
    orders = ["A1", "B2", *later_orders]
    refunds = [[shapes.refund_call(f"call_{order}", order)] for order in orders]
    model.scripts = shapes.SHAPES["carried"].scripts | {"billing": refunds}
    sayso = deploy(agent := shapes.build("carried", model.url, ledger))
    run = await shapes.start(sayso, agent, False)
    leaver = await service.key("leaver", "reviewer")
    for approval in run.approvals:
        await leaver.post(f"/v1/approvals/{approval.id}/approve")
    await sayso.resume(run.id)
    await service.admin.delete("/v1/keys/leaver")
    for _ in orders[1:]:
        await service.approve_all(run.id)
        assert await service.claim() is None  # a worker without a journal would send it
        run = await sayso.resume(run.id)
    assert (run.status, ledger.effects) == ("completed", [f"refund {each}" for each in orders])
    assert "leaver approved this call, but may no longer" in str(model.requests[-1]["input"])
    await service.cli("traces", "export", tmp_path)
    assert await first_difference(agent, trace.load(suite.files_by_run(tmp_path)[run.id])) is None


async def test_an_approval_that_is_too_old_is_asked_again(service, approved, support, ledger):
    await apply(service, valid_for_seconds=1)
    run_id, sayso = await approved(support())
    await asyncio.sleep(1.05)
    assert ((await sayso.resume(run_id)).status, ledger.effects) == ("paused", [])
    assert (await pending(service))[0]["asked_again"]["reason"] == "too_old"
    assert (await shapes.finish(sayso, service.approve_all, run_id)).status == "completed"


async def test_a_restart_is_not_asked_again(service, killed, ledger):
    await apply(service, valid_for_seconds=3600)
    run_id, sayso = await killed("function", "inside refund A1")
    successor = await service.key("successor", "admin")
    await successor.delete("/v1/keys/root")
    await successor.post(f"/v1/runs/{run_id}/resolve", {"action": "retry"})
    assert (await sayso.resume(run_id)).status == "completed"


async def test_applying_a_reject_rule_says_which_open_calls_it_does_not_reach(service, tmp_path):
    await service.ready()
    await service.submit()
    (tmp_path / "p.yaml").write_text("rules: [{name: stop, when: 'true', action: reject}]")
    said = await service.cli("policy", "apply", tmp_path / "p.yaml")
    assert "2 open calls" in said and "sayso holds create" in said


async def test_a_yes_is_not_spent_on_a_quorum_with_a_voter_who_has_left_the_group(service):
    await apply(service, quorum=2, groups=["finance"])
    ada, bob, cy = [
        await service.key(name, "reviewer", groups=["finance"]) for name in ("ada", "bob", "cy")
    ]
    approve = f"/v1/approvals/{(await service.submit())['approvals'][0]['id']}/approve"
    await ada.post(approve)
    await service.cli("keys", "update", "ada", "--no-groups")
    await bob.post(approve)
    (call,) = await pending(service)
    assert [vote["void"] for vote in call["votes"]] == [True, False]
    await cy.post(approve)
    (call,) = (await service.claim())["run"]["approvals"]
    assert (call["decided_by"], call["votes"][0]["void"]) == (["bob", "cy"], True)
    assert "The trail is whole" in await service.cli("audit", "verify")


async def test_the_always_of_a_voter_who_has_left_the_group_is_cast_no_more(
    service, deploy, support
):
    await apply(service, groups=["finance"])
    ada = await service.key("ada", "reviewer", groups=["finance"])

    async def leave(*_):
        await service.cli("keys", "update", "ada", "--no-groups")
        return "Left."

    leaving = FunctionTool("lookup", "", {"type": "object", "properties": {}}, leave)
    turns = [shapes.refund_call()], [shapes.lookup_call("l")], [shapes.refund_call("call_2", "A2")]
    agent = support(*turns)
    agent.tools[1] = leaving
    sayso = deploy(agent)
    run = await sayso.run("support", "Go")
    await ada.post(f"/v1/approvals/{run.approvals[0].id}/approve", {"always": True})
    (call,) = (await sayso.resume(run.id)).approvals
    assert (call.status, call.votes, call.asked_again) == ("pending", [], None)
