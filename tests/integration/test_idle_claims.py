"""While an equal claim waits in vain, a new one looks later, or when it is told of a run."""

import asyncio
import json
from unittest.mock import AsyncMock, Mock

import pytest

from sayso.server.long_poll import poll
from sayso.server.turns import Turns
from sayso.server.waker import Interest, Waker, ready_for

WAITING = {"agents": [{"name": "support"}], "wait": 60}


async def test_a_repeated_claim_gets_its_lease_though_an_equal_one_waits(service):
    await service.ready()
    headers = {"Idempotency-Key": "once"}
    first = await service.worker.post("/v1/claims", WAITING, headers=headers)
    idle = asyncio.create_task(service.claim(wait=60))
    await asyncio.sleep(0.2)
    again = await service.worker.post("/v1/claims", WAITING, headers=headers)
    idle.cancel()
    assert again["lease"] == first["lease"]


class Replica:
    """The long poll and the waker, with a list in place of the database."""

    def __init__(self):
        self.waker = Waker()
        self.ready = []
        self.lookers = []

    async def claim(self, name, kind="kind", seconds=60):
        async def look():
            self.lookers.append(name)
            return self.ready.pop() if self.ready else None

        request = Mock(receive=asyncio.Event().wait, identify_again=AsyncMock())
        request.service.waker = self.waker
        request.service.turns = Turns(pool_size=10)
        request.route_handler.opt = {}
        interest = Interest([ready_for("support")], kind=kind)
        claiming = asyncio.create_task(poll(request, seconds, look, bool, interest))
        await asyncio.sleep(0.01)
        return claiming

    def announce(self, run_id):
        self.ready.append(run_id)
        signal = {"id": run_id, "status": "ready", "agent": "support"}
        self.waker._notified(None, 0, "", json.dumps(signal))


@pytest.fixture
async def replica():
    replica = Replica()
    yield replica
    replica.waker.drain()
    await asyncio.sleep(0.01)


async def test_only_an_equal_claim_that_can_wait_is_spared_its_look(replica):
    await replica.claim("first")
    await replica.claim("equal")
    await replica.claim("of another kind", kind="other")
    await replica.claim("in a hurry", seconds=0.5)
    assert replica.lookers == ["first", "of another kind", "in a hurry"]


async def test_each_signal_wakes_one_claim_whether_or_not_it_has_looked(replica):
    claims = [await replica.claim(name) for name in ("first", "second")]
    replica.announce("a")
    replica.announce("b")
    assert sorted(await asyncio.gather(*claims)) == ["a", "b"]
    assert replica.lookers == ["first", "first", "second"]


async def test_a_claim_looks_at_once_if_the_other_has_been_told_of_a_run(replica):
    await replica.claim("first")
    replica.announce("a")
    replica.announce("b")  # nobody is left to tell
    assert (await replica.claim("second")).done()


async def test_a_claim_looks_before_a_stopping_replica_answers_it(replica):
    await replica.claim("first")
    second = await replica.claim("second")
    replica.ready.append("the run that it was given before")
    replica.waker.drain()
    assert await second == "the run that it was given before"


async def test_runs_that_no_signal_told_of_wait_only_for_the_look_to_grow_old(replica, monkeypatch):
    monkeypatch.setattr(Waker, "poll_seconds", 60)
    await replica.claim("first")
    replica.ready += ["a", "b"]
    assert await (await replica.claim("second")) == "b"
    assert (await replica.claim("third")).done()


async def test_a_look_still_counts_when_the_claim_that_made_it_has_gone(replica):
    first = await replica.claim("first")
    await replica.claim("second")
    replica.announce("a")
    await first
    await replica.claim("third")
    assert replica.lookers == ["first", "first"]
