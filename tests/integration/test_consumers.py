"""A webhook's consumer learns what ran, and loses nothing when it moves or is briefly away."""

import asyncio
import threading

import pytest

from tests.support.consumer import Consumer
from tests.support.server import eventually

SLOW_RETRIES = {"webhook_retry_seconds": "600 600"}


def all_attempted(service):
    async def look():
        return not await service.sql("SELECT FROM deliveries WHERE attempts = '{}'")

    return eventually(look)


@pytest.mark.parametrize(
    ("report", "ending", "execution"),
    [
        ({"status": "finished"}, "run.completed", "finished"),
        ({"status": "finished", "raised": "CardDeclined"}, "run.completed", "failed"),
        ({"status": "started"}, "run.stuck", "unknown"),
    ],
)
async def test_the_event_that_ends_a_leg_says_what_became_of_each_approved_call(
    service, report, ending, execution
):
    run = await service.submit("parallel")
    approved, rejected = (each["id"] for each in run["approvals"])
    await service.reviewer.post(f"/v1/approvals/{approved}/approve")
    await service.reviewer.post(f"/v1/approvals/{rejected}/reject")
    step = {"key": "k", "kind": "tool", "name": "refund", "approval_id": approved, **report}
    action = "release" if ending == "run.stuck" else "complete"
    await service.leased(await service.claim(journal=True), action, steps=[step])
    last = (await service.events(run["id"]))[-1]
    expected = [{"approval_id": approved, "tool": "refund", "execution": execution}]
    assert (last["type"], last["data"]["executions"]) == (ending, expected)


@pytest.mark.parametrize(
    ("when", "needs"),
    [("true", [False] * 3), ('args.order == "A1"', [True, False, True])],
)
async def test_events_say_whether_a_person_is_needed(service, when, needs):
    rules = [{"name": "small", "when": when, "action": "approve"}]
    await service.admin.send("PUT", "/v1/policy", {"rules": rules})
    events = await service.events((await service.submit("parallel"))["id"])
    assert [e["data"]["needs_person"] for e in events if "needs_person" in e["data"]] == needs


async def test_an_endpoint_that_moves_keeps_its_secret_and_its_queue(own_service):
    service = await own_service(**SLOW_RETRIES)
    with Consumer(lambda: 503) as old, Consumer() as new:
        await old.subscribe(service)
        await asyncio.gather(*(service.submit() for _ in range(12)))
        await all_attempted(service)
        assert "drops 12 pending" in await service.cli("webhooks", "delete", old.id, exit=1)
        await service.admin.send("PATCH", old.path, {"url": "http://10.0.0.1"}, expect=422)
        assert "run.paused" in await service.cli("webhooks", "update", old.id, "--url", new.url)
        new.secret = old.secret
        await eventually(lambda: len(new.verified()) == 12)


async def test_a_success_brings_the_other_retries_forward(own_service):
    service = await own_service(**SLOW_RETRIES)
    with Consumer(lambda: 503) as hook:
        await hook.subscribe(service)
        await asyncio.gather(*(service.submit() for _ in range(12)))
        await all_attempted(service)
        hook.reply = lambda: 204
        await service.submit()
        await eventually(lambda: len(hook.accepted) == 13)


async def test_retry_after_makes_the_whole_endpoint_wait(own_service):
    service = await own_service(**SLOW_RETRIES)
    with Consumer(lambda: (429, {"retry-after": "600"})) as busy, Consumer() as other:
        await busy.subscribe(service)
        await service.submit()
        await eventually(lambda: service.sql("SELECT FROM webhooks WHERE waits_until > now()"))
        await other.subscribe(service)
        for count in (1, 2):
            await service.submit()
            await eventually(lambda count=count: len(other.accepted) == count)
        assert len(busy.requests) == 1


async def test_deliveries_in_flight_finish_when_a_replica_is_stopped(own_service):
    service = await own_service()
    may_answer = threading.Event()
    with Consumer(lambda: may_answer.wait(30) and 204) as hook:
        await hook.subscribe(service)
        await service.submit()
        await eventually(lambda: hook.requests)
        asyncio.get_running_loop().call_later(1, may_answer.set)
        await asyncio.to_thread(service.server.stop)
    assert [row[0] for row in await service.sql("SELECT status FROM deliveries")] == ["delivered"]


async def test_an_endpoint_for_one_agent_gets_the_events_of_its_sessions(service):
    with Consumer() as hook:
        await hook.subscribe(service, events=["session.*"], agents=["support"])
        for agent in ("other", "support"):
            run = await service.submit(agent=agent, session_id=agent)
            await service.admin.post(f"/v1/runs/{run['id']}/cancel")
            await service.admin.delete(f"/v1/sessions/{agent}/items")
        await eventually(lambda: hook.accepted)
        assert [event["data"]["session_id"] for event in hook.bodies()] == ["support"]
        assert len(await service.sql("SELECT FROM deliveries")) == 1
