"""Claims, leases and the journal, over plain HTTP."""

import asyncio
from contextlib import suppress

import httpx2
import pytest

from sayso import Client
from tests.support.server import eventually, snapshot


def step(claim, status, position=0, **fields):
    id = claim["decisions"][position]["approval_id"]
    return {
        "key": id,
        "kind": "tool",
        "name": "refund",
        "status": status,
        "approval_id": id,
        **fields,
    }


async def in_flight(service, name="function"):
    await service.ready(name)
    claim = await service.claim(journal=True)
    await service.leased(
        claim, "steps", steps=[step(claim, "started", n) for n in range(len(claim["decisions"]))]
    )
    return claim, claim["run"]["id"]


def resolve(service, run_id, action, expect=None, **fields):
    return service.admin.post(
        f"/v1/runs/{run_id}/resolve", {"action": action, **fields}, expect=expect
    )


async def test_each_ready_run_goes_to_one_of_many_claims(service):
    runs = [await service.ready() for _ in range(5)]
    claims = await asyncio.gather(*(service.claim() for _ in range(20)))
    assert sorted(claim["run"]["id"] for claim in claims if claim) == sorted(
        run["id"] for run in runs
    )


async def test_long_polls_are_woken_through_another_replica(service, launch):
    replica = launch(**service.server.settings).ready()
    run = await service.submit()
    service.worker.url = replica.url
    claiming = asyncio.create_task(service.claim(wait=50))
    watching = asyncio.create_task(service.run(run["id"], wait=50))
    await service.approve_all(run["id"])
    await service.leased(await claiming, "complete", output="done")
    assert (await watching)["output"] == "done"


async def test_a_long_poll_whose_client_has_left_takes_no_run(service):
    def answered():
        return service.server.log.count('"route": "/v1/claims"')

    before = answered()
    with suppress(httpx2.ReadTimeout):
        await service.http.post(
            f"{service.url}/v1/claims",
            json={"agents": [{"name": "support"}], "wait": 60},
            headers={"authorization": f"Bearer {service.worker.key}"},
            timeout=0.3,
        )
    await eventually(lambda: answered() > before)
    run = await service.ready()
    assert (await service.claim())["run"]["id"] == run["id"]


async def test_claims_are_routed_and_an_untaken_run_says_why(service):
    run = await service.ready(agent="routed", agent_version="v2")

    async def why(**claim):
        assert await service.claim(**claim) is None
        return (await service.run(run["id"]))["waiting"]

    assert "No worker has lately asked for agent 'routed'" in await why()
    assert "needs version 'v2'" in await why(agents=[{"name": "routed", "version": "v1"}])
    right = [{"name": "routed", "version": "v2"}]
    assert "reads snapshot schema 1.26" in await why(agents=right, schema_versions=["1.21"])
    assert (await service.claim(agents=right, schema_versions=["1.21", "1.26"]))["run"][
        "id"
    ] == run["id"]


async def test_a_repeated_claim_gets_the_same_lease_and_no_second_run(service):
    await service.ready(), await service.ready()
    body, headers = {"agents": [{"name": "support"}]}, {"Idempotency-Key": "once"}
    claims = await asyncio.gather(
        *(service.worker.post("/v1/claims", body, headers=headers) for _ in range(8))
    )
    assert len({claim["lease"] for claim in claims if claim}) == 1
    assert len((await service.worker.get("/v1/runs", status="ready"))["items"]) == 1


ENDINGS = {
    "complete": {"output": 1},
    "fail": {"error": "x"},
    "release": {},
    "interruptions": {"snapshot": snapshot()},
}


@pytest.mark.parametrize("action", ENDINGS)
async def test_a_repeated_ending_gives_its_first_result_and_any_other_use_of_the_lease_is_refused(
    service, action
):
    run = await service.ready()
    claim = await service.claim()
    first = await service.leased(claim, action, **ENDINGS[action])
    events = await service.events(run["id"])
    assert await service.leased(claim, action, **ENDINGS[action]) == first
    assert await service.events(run["id"]) == events
    for other, fields in {**ENDINGS, "heartbeat": {}}.items():
        if other != action:
            assert (await service.leased(claim, other, expect=409, **fields))[
                "code"
            ] == "lease_lost"


async def test_a_lost_worker_without_a_journal_leaves_an_approved_call_unknown(service):
    run = await service.ready()
    await service.claim()
    stuck = await service.lose_worker(run["id"])
    assert (stuck["stuck"]["reason"], stuck["approvals"][0]["execution"]) == (
        "outcome_unknown",
        "unknown",
    )
    assert await service.claim() is None
    await resolve(service, run["id"], "done", output="refunded")
    (decision,) = (await service.claim())["decisions"]
    assert (
        not decision["approved"]
        and "already run" in decision["message"]
        and "refunded" in decision["message"]
    )


async def test_a_lost_worker_without_a_journal_is_replaced_if_nothing_was_approved(service):
    run = await service.submit()
    await service.reviewer.post(f"/v1/approvals/{run['approvals'][0]['id']}/reject")
    await service.claim()
    assert (await service.lose_worker(run["id"]))["status"] == "ready"


async def test_a_lost_first_leg_is_claimed_with_its_input(service):
    body = {
        "agent": "support",
        "input": "hello",
        "context": {"a": 1},
        "max_turns": 3,
        "journal": True,
    }
    started = await service.worker.post("/v1/runs", body, expect=201)
    await service.lose_worker(started["run"]["id"])
    claim = await service.claim()
    assert (claim["snapshot"], claim["input"], claim["context"], claim["max_turns"]) == (
        None,
        "hello",
        {"a": 1},
        3,
    )


async def test_a_late_result_is_kept_and_clears_the_doubt_but_nothing_else_is_taken(service):
    claim, run_id = await in_flight(service)
    assert (await service.run(run_id))["approvals"][0]["execution"] == "started"
    assert (await service.lose_worker(run_id))["status"] == "stuck"
    other = {"key": "model:0", "kind": "model", "name": "support"}
    for status in ("started", "finished"):
        await service.leased(claim, "steps", expect=409, steps=[{**other, "status": status}])
    await service.leased(claim, "steps", steps=[step(claim, "finished", output="paid")])
    await service.leased(claim, "complete", expect=409)
    again = await service.claim(journal=True)
    assert [(each["status"], each["output"]) for each in again["steps"]] == [("finished", "paid")]
    assert (await service.event_types(run_id)).count("run.resumed") == 1


async def test_a_result_that_arrives_after_a_retry_was_allowed_still_prevents_the_second_start(
    service,
):
    claim, run_id = await in_flight(service)
    await service.lose_worker(run_id)
    await resolve(service, run_id, "retry")
    again = await service.claim(journal=True)
    await service.leased(claim, "steps", steps=[step(claim, "finished", output="paid")])
    recorded = await service.leased(again, "steps", steps=[step(again, "started")])
    assert [each["output"] for each in recorded["finished"]] == ["paid"]


@pytest.mark.parametrize(
    ("action", "fields"),
    [("release", {}), ("fail", {"error": "x"}), ("fail", {"error": "x", "retryable": True})],
)
async def test_no_ending_gets_past_a_call_in_doubt(service, action, fields):
    claim, _ = await in_flight(service)
    assert (await service.leased(claim, "complete", expect=409))["code"] == "step_unfinished"
    assert (await service.leased(claim, action, **fields))["stuck"]["reason"] == "outcome_unknown"


async def test_several_calls_in_doubt_are_resolved_one_by_one(service):
    _, run_id = await in_flight(service, "parallel")
    first, second = (await service.lose_worker(run_id))["stuck"]["step_ids"]
    assert first in (await resolve(service, run_id, "skip", expect=400))["detail"]
    await resolve(service, run_id, "done", expect=400, step_id=first)
    assert (await resolve(service, run_id, "skip", step_id=first))["stuck"]["step_ids"] == [second]
    run = await resolve(service, run_id, "done", output="paid", step_id=second)
    assert (run["status"], [each["execution"] for each in run["approvals"]]) == (
        "ready",
        ["not_started", "finished"],
    )
    assert (await resolve(service, run_id, "retry", expect=409))["code"] == "not_stuck"


async def test_an_admin_who_lost_a_race_is_told_who_chose_what_and_can_correct_it(service):
    _, run_id = await in_flight(service, "parallel")
    stuck = await service.lose_worker(run_id)
    first, second = stuck["stuck"]["step_ids"]
    colleague = await service.key("night-desk", "admin")
    await colleague.post(f"/v1/runs/{run_id}/resolve", {"action": "retry", "step_id": first})

    answer = {"step_id": first, "output": "paid", "as_of": stuck["updated_at"]}
    refusal = await resolve(service, run_id, "done", expect=409, **answer)
    assert (
        f"night-desk chose retry for {first}" in refusal["detail"]
        and second not in refusal["detail"]
    )
    await service.cli("runs", "resolve", run_id, "--step", first, "--done", "paid", "--replace")
    await resolve(service, run_id, "skip", step_id=second)
    assert (
        f"root chose skip for {second}"
        in (await resolve(service, run_id, "retry", expect=409))["detail"]
    )
    assert [each["resolution"] for each in (await service.claim(journal=True))["steps"]] == [
        "done",
        "skip",
    ]


async def test_a_late_result_corrects_an_answer_that_the_call_did_not_run(service):
    claim, run_id = await in_flight(service)
    await service.lose_worker(run_id)
    await resolve(service, run_id, "skip")
    await service.leased(claim, "steps", steps=[step(claim, "finished", output="paid")])
    again = await service.claim(journal=True)
    assert (again["decisions"][0]["approved"], again["steps"][0]["output"]) == (True, "paid")


async def test_reviewers_are_not_asked_again_about_a_call_whose_result_came_late(service):
    claim, run_id = await in_flight(service)
    approval_id = claim["decisions"][0]["approval_id"]
    await service.lose_worker(run_id)
    await resolve(service, run_id, "retry")
    stuck = await service.leased(
        await service.claim(journal=True),
        "fail",
        error="The tool changed.",
        stuck="tool_changed",
        approval_ids=[approval_id],
        current_tools={approval_id: {"description": "Reworded."}},
    )
    assert not stuck["stuck"]["reviewable"]
    await resolve(service, run_id, "review", expect=400)

    await service.leased(claim, "steps", steps=[step(claim, "finished", output="paid")])
    again = await service.claim(journal=True)
    assert [each["output"] for each in again["steps"]] == ["paid"]


async def test_the_stream_of_an_ended_run_closes_after_a_late_result(service):
    claim, run_id = await in_flight(service)
    await service.lose_worker(run_id)
    await service.admin.post(f"/v1/runs/{run_id}/cancel")
    async with Client(service.url, service.admin.key) as client:
        events = [each async for each in client.follow(run_id)]
        assert events[-1].data.status == "cancelled"

        await service.leased(claim, "steps", steps=[step(claim, "finished", output="paid")])
        async with asyncio.timeout(30):
            late = [each async for each in client.follow(run_id, after=events[-1].id)]
    assert [(each.type, each.data.status) for each in late] == [("step", "finished")]


async def test_a_rejected_call_cannot_be_started(service):
    run = await service.submit()
    await service.reviewer.post(f"/v1/approvals/{run['approvals'][0]['id']}/reject")
    claim = await service.claim(journal=True)
    assert (await service.leased(claim, "steps", expect=409, steps=[step(claim, "started")]))[
        "code"
    ] == "not_approved"


async def test_retryable_failures_back_off_keep_the_decisions_and_end_stuck(service):
    run = await service.ready()
    delays = []
    for _ in range(5):
        claim = await service.claim(wait=20)
        assert claim["decisions"][0]["approved"]
        after = await service.leased(
            claim, "fail", error="model 500", retryable=True, nothing_started=True
        )
        ((delay,),) = await service.sql("SELECT ready_at - updated_at FROM runs")
        delays.append(delay and delay.total_seconds())
    assert delays == [0.01, 0.03, 0.09, 0.27, None]
    assert (
        after["stuck"]["reason"] == "attempts_exhausted" and "model 500" in after["stuck"]["detail"]
    )
    assert (await resolve(service, run["id"], "retry"))["status"] == "ready"


async def test_cancel_while_running_starts_nothing_new_and_keeps_results_in_flight(service):
    await service.ready("parallel")
    claim = await service.claim(journal=True)
    await service.leased(claim, "steps", steps=[step(claim, "started")])
    assert (await service.reviewer.post(f"/v1/runs/{claim['run']['id']}/cancel"))[
        "status"
    ] == "running"
    assert (await service.leased(claim, "heartbeat"))["cancel_requested"]
    refused = await service.leased(claim, "steps", expect=409, steps=[step(claim, "started", 1)])
    assert refused["code"] == "cancel_requested"
    await service.leased(claim, "steps", steps=[step(claim, "finished", output="paid")])
    run = await service.leased(claim, "release")
    assert (run["status"], [each["execution"] for each in run["approvals"]]) == (
        "cancelled",
        ["finished", "not_started"],
    )


async def test_a_plain_worker_that_stops_as_stuck_after_a_start_leaves_its_call_in_doubt(service):
    await service.ready()
    ending = {"error": "It cannot be saved.", "stuck": "incompatible", "nothing_started": False}
    run = await service.leased(await service.claim(), "fail", **ending)
    assert run["stuck"]["reason"] == "outcome_unknown"
