import asyncio

import asyncpg
import pytest


def vote(api, approval, action="approve", body=None, **options):
    return api.post(f"/v1/approvals/{approval['id']}/{action}", body, **options)


async def test_a_run_goes_from_pause_to_completion_with_an_event_for_each_change(service):
    run = await service.submit("mixed", requested_by="storefront", metadata={"ticket": 7})
    assert (run["status"], run["metadata"]) == ("paused", {"ticket": 7})
    refund, close = run["approvals"]
    await vote(service.reviewer, refund, body={"comment": "checked", "digest": refund["digest"]})
    assert await service.claim() is None
    rejected = await vote(service.reviewer, close, "reject", {"message": "still open"})
    assert (rejected["status"], rejected["decided_by"]) == ("rejected", ["reviewer-1"])

    claim = await service.claim()
    decided = [
        (d["position"], d["call_id"], d["approved"], d["message"], d["digest"])
        for d in claim["decisions"]
    ]
    assert decided == [
        (0, "call_1", True, None, refund["digest"]),
        (1, "mcpr_1", False, "still open", close["digest"]),
    ]
    done = await service.leased(claim, "complete", output={"ok": True})
    assert (done["status"], done["output"]) == ("completed", {"ok": True})
    assert [each["execution"] for each in done["approvals"]] == ["finished", "not_started"]

    events = await service.events(run["id"])
    assert [event["type"] for event in events] == [
        *("run.started", "run.paused", "approval.requested", "approval.requested"),
        *("approval.voted", "approval.approved", "approval.voted", "approval.rejected"),
        *("run.ready", "run.resumed", "run.completed"),
    ]
    assert [event["sequence"] for event in events] == list(range(1, 12))
    assert (events[5]["actor"], events[5]["data"]["digest"]) == ("reviewer-1", refund["digest"])


async def test_two_reviewers_deciding_siblings_at_once_both_count_and_the_run_is_ready_once(
    service,
):
    other = await service.key("reviewer-2", "reviewer")
    for _ in range(10):
        run = await service.submit("parallel")
        first, second = run["approvals"]
        await asyncio.gather(vote(service.reviewer, first), vote(other, second, "reject"))
        after = await service.run(run["id"])
        assert (after["status"], [each["status"] for each in after["approvals"]]) == (
            "ready",
            ["approved", "rejected"],
        )
        assert (await service.event_types(run["id"])).count("run.ready") == 1


async def test_the_same_vote_again_changes_nothing_and_the_opposite_is_refused(service):
    run = await service.submit()
    (approval,) = run["approvals"]
    first = await vote(service.reviewer, approval, "reject")
    assert await vote(service.reviewer, approval, "reject") == first
    assert (await vote(service.admin, approval, expect=409))["code"] == "already_decided"
    assert (await service.event_types(run["id"])).count("approval.voted") == 1


async def test_a_vote_on_another_digest_is_refused(service):
    first, second = (await service.submit("parallel"))["approvals"]
    problem = await vote(service.reviewer, first, body={"digest": second["digest"]}, expect=409)
    assert problem["code"] == "digest_mismatch"


async def test_a_passed_deadline_resumes_the_run_with_a_rejection_that_says_so(service):
    run = await service.submit(expires_in_seconds=0.001)
    assert (await vote(service.reviewer, run["approvals"][0], expect=409))[
        "approval_status"
    ] == "expired"
    claim = await service.claim(wait=20)
    assert claim["run"]["approvals"][0]["status"] == "expired"
    assert not claim["decisions"][0]["approved"] and "deadline" in claim["decisions"][0]["message"]


async def test_cancelling_closes_the_approvals(service):
    run = await service.submit()
    cancelled = await service.reviewer.post(f"/v1/runs/{run['id']}/cancel", {"reason": "withdrawn"})
    assert (cancelled["status"], cancelled["error"]) == (
        "cancelled",
        "Cancelled by reviewer-1: withdrawn",
    )
    assert (await vote(service.reviewer, run["approvals"][0], expect=409))[
        "approval_status"
    ] == "cancelled"
    assert await service.reviewer.post(f"/v1/runs/{run['id']}/cancel") == cancelled


async def test_lists_filter_and_page(service):
    for name in ("parallel", "mixed", "handoff"):
        await service.submit(name)
    seen, query = [], {}
    while True:
        page = await service.reviewer.get("/v1/approvals", tool="refund", limit=3, **query)
        seen += [each["agent"] for each in page["items"]]
        if not page["next_cursor"]:
            break
        query = {"cursor": page["next_cursor"]}
    assert seen == ["support", "support", "support", "billing"]
    assert len((await service.reviewer.get("/v1/approvals", agent="billing"))["items"]) == 1
    assert (await service.reviewer.get("/v1/runs", status="ready"))["items"] == []


@pytest.mark.parametrize(
    "change", ["DELETE FROM events", "UPDATE events SET actor = 'x'", "TRUNCATE events CASCADE"]
)
async def test_events_are_append_only(service, change):
    with pytest.raises(asyncpg.RaiseError, match="append-only"):
        await service.sql(change)
