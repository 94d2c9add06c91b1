"""Where the gate's features meet each other, late results and restores."""

import pytest

from tests.support import shapes
from tests.support.server import eventually, snapshot

CLAIM = {"journal": True, "features": ["facts"], "formats": ["calls"]}
BUDGET = {"name": "one", "max": 1, "window_seconds": 3600}
RULES = {"rules": [{"name": "few", "when": "true", "action": "approve", "budgets": [BUDGET]}]}


def submit(service, *facts, **fields):
    """A run with a refund for each of the facts."""
    calls = [
        {"tool": "refund", "arguments": {"number": n}, "facts": each}
        for n, each in enumerate(facts)
    ]
    return service.worker.post("/v1/interruptions", {"agent": "support", "calls": calls, **fields})


def report(service, claim, position, status, expect=None, **fields):
    approval_id = claim["decisions"][position]["approval_id"]
    step = {"key": approval_id, "kind": "tool", "name": "refund", "approval_id": approval_id}
    return service.leased(claim, "steps", expect, steps=[{**step, "status": status, **fields}])


async def claimed(service, *facts):
    run = await submit(service, *facts)
    await service.approve_all(run["id"])
    return run["id"], await service.claim(**CLAIM)


def resolve(service, run_id, action, **fields):
    return service.admin.post(f"/v1/runs/{run_id}/resolve", {"action": action, **fields})


async def used(service):
    return (await service.admin.get("/v1/budgets"))["items"][0]["used"]


async def test_a_late_result_leaves_the_run_paused_for_a_call_that_is_asked_again(service):
    run_id, claim = await claimed(service, None, {"price": 1})
    await report(service, claim, 0, "started")
    await report(service, claim, 1, "started", expect=409, facts={"price": 2})
    await service.lose_worker(run_id)
    await report(service, claim, 0, "finished", output="paid")
    assert (await service.run(run_id))["status"] == "paused"


async def test_a_late_result_is_taken_after_a_restore_and_an_answer_for_another_call(service):
    run_id, claim = await claimed(service, None, None)
    await report(service, claim, 0, "started")
    hold = await service.hold_as_after_a_restore()
    await service.admin.post(f"/v1/holds/{hold}/lift", {"nothing_lost": False})
    _, other = (await service.admin.get(f"/v1/runs/{run_id}/steps"))["items"]
    await resolve(service, run_id, "retry", step_id=other["id"])
    await report(service, claim, 0, "finished", output="paid")
    run = await service.run(run_id)
    assert run["status"] == "ready"
    assert [each["execution"] for each in run["approvals"]] == ["finished", "not_started"]


@pytest.mark.parametrize("meanwhile", ["expires", "is rejected", "is cancelled"])
async def test_a_call_that_is_closed_under_saysos_own_hold_may_still_have_run(service, meanwhile):
    run = await submit(service, None, None, expires_in_seconds=3600)
    refused_before, open_call = (f"/v1/approvals/{each['id']}" for each in run["approvals"])
    await service.reviewer.post(f"{refused_before}/reject")
    hold = await service.hold_as_after_a_restore()
    if meanwhile == "expires":
        await service.sql("UPDATE approvals SET expires_at = now()")
    elif meanwhile == "is rejected":
        await service.reviewer.post(f"{open_call}/reject")
    else:
        await service.admin.post(f"/v1/runs/{run['id']}/cancel")
    await service.reaches(run["id"], "ready", "cancelled")
    assert await service.claim(**CLAIM) is None
    await service.admin.post(f"/v1/holds/{hold}/lift", {"nothing_lost": False})

    async def executions():
        return [each["execution"] for each in (await service.run(run["id"]))["approvals"]]

    assert await executions() == ["not_started", "unknown"]
    await resolve(service, run["id"], "done", output="paid")
    assert await executions() == ["not_started", "finished"]


async def test_two_runs_that_each_keep_a_subject_do_not_wait_for_each_other(service):
    x, y = {"subject": "X"}, {"subject": "Y"}
    attempts = [(*await claimed(service, x, y), x, y), (*await claimed(service, y, x), y, x)]

    def take(claim, position, facts):
        key = claim["decisions"][position]["approval_id"]
        return service.leased(claim, "subject", key=key, subject=facts["subject"])

    for _, claim, own, _ in attempts:
        await take(claim, 0, own)
        await report(service, claim, 0, "started", repeatable=True, facts=own)
    for _, claim, _, others in attempts:
        assert not (await take(claim, 1, others))["granted"]
        await service.leased(claim, "fail", error="It timed out.", retryable=True)
    for run_id, *_ in attempts:
        assert (await service.run(run_id))["waits_for"] is None
    assert await eventually(lambda: service.claim(**CLAIM))


async def test_a_skipped_call_stays_charged_as_its_worker_can_still_report_it(service):
    await service.admin.send("PUT", "/v1/policy", RULES)
    run_id, claim = await claimed(service, None)
    await report(service, claim, 0, "started")
    await service.lose_worker(run_id)
    await resolve(service, run_id, "skip")
    assert await used(service) == 1
    await report(service, claim, 0, "finished", output="paid")
    assert (await submit(service, None))["status"] == "paused"


async def test_a_running_run_that_is_cancelled_under_the_hold_ends_in_doubt(service):
    run_id, _ = await claimed(service, None)
    hold = await service.hold_as_after_a_restore()
    await service.admin.post(f"/v1/runs/{run_id}/cancel")
    await service.admin.post(f"/v1/holds/{hold}/lift", {"nothing_lost": False})
    run = await service.lose_worker(run_id)
    assert (run["status"], run["approvals"][0]["execution"]) == ("cancelled", "unknown")


async def test_history_keeps_such_calls_of_sub_agents_with_their_parents(
    service, deploy, model, ledger
):
    model.scripts = shapes.SHAPES["siblings"].scripts
    sayso = deploy(agent := shapes.build("siblings", model.url, ledger))
    run = await shapes.start(sayso, agent, False, session_id="s")
    await service.hold_as_after_a_restore()
    await service.admin.post(f"/v1/runs/{run.id}/cancel")
    history = await service.history()
    assert [each["name"] for each in history if "name" in each] == ["ask_billing", "ask_returns"]
    assert "A1" in str(history) and "B2" in str(history)


async def test_a_worker_without_a_journal_goes_on_after_an_answer_for_a_hosted_call(service):
    run = await service.ready("hosted_mcp")
    await service.claim()
    await service.lose_worker(run["id"])
    await resolve(service, run["id"], "skip")
    await service.leased(await service.claim(), "interruptions", snapshot=snapshot())
    await service.approve_all(run["id"])
    assert await service.claim()
