"""Waking long polls. A notification is only a hint: a slow poll finds the same work without it."""

import asyncio
import json
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import asyncpg

from sayso.errors import ApiError
from sayso.store.core.parts.part import CHANNEL
from sayso.store.db.connection import OUTAGE
from sayso.wire.base import Object

MAX_WAITERS = 10_000
# How long one waiter may go by what another has seen. Signals can be lost.
TRUSTED_SECONDS = 1


@dataclass(frozen=True)
class Interest:
    """`wants` is asked about each signal on one of the topics."""

    topics: Collection[str]
    wants: Callable[[Object], bool] = lambda _: True
    # Waiters of one kind would find the same. Their look gives None if it finds nothing.
    kind: str | None = None


ANY_EVENT = "events"
DELIVERIES = "deliveries"


def about_run(run_id: str) -> str:
    return f"run {run_id}"


def ready_for(agent: str) -> str:
    """Of the waiters on this topic only one is woken, since only one can have the run."""
    return f"ready {agent}"


def _topics_of(signal: Object) -> list[str]:
    """Signals are sent by the statement that saves a change."""
    if "deliveries" in signal:
        return [DELIVERIES]
    if "followed" in signal:
        return [about_run(signal["followed"])]
    return [ANY_EVENT, about_run(signal["id"])] if "id" in signal else [ANY_EVENT]


@dataclass(eq=False)
class Waiter:
    interest: Interest
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    # About the run that it has been chosen to take.
    signal: Object | None = None
    _alarm: asyncio.TimerHandle | None = None

    @property
    def is_asleep(self) -> bool:
        return self._alarm is not None and not self.woken.is_set()

    async def sleep(self, seconds: float) -> bool:
        """Gives whether it was chosen to take a run."""
        self._alarm = asyncio.get_running_loop().call_later(seconds, self.woken.set)
        try:
            await self.woken.wait()
        finally:
            self._alarm.cancel()
            self._alarm = None
        self.woken.clear()
        is_chosen = self.signal is not None
        self.signal = None
        return is_chosen


class Waker:
    def __init__(self) -> None:
        self._waiters: set[Waiter] = set()
        # Each in order of arrival. A kind counts as a topic that has no signals.
        self._by_topic: dict[str, dict[Waiter, None]] = {}
        # When each kind that has waiters last looked in vain.
        self._in_vain_at: dict[str, float] = {}
        self.draining = False

    @property
    def poll_seconds(self) -> float:
        """Grows with the crowd, so that idle polling stays under 100 queries a second."""
        return 1 + len(self._waiters) / 100

    @contextmanager
    def waiter(self, interest: Interest) -> Iterator[Waiter]:
        if len(self._waiters) >= MAX_WAITERS:
            raise ApiError(
                "too_many_requests",
                f"This replica already has {MAX_WAITERS} requests waiting. "
                "Try again shortly, or add a replica.",
            )
        waiter = Waiter(interest)
        topics = {*interest.topics, *([interest.kind] if interest.kind else [])}
        self._waiters.add(waiter)
        for topic in topics:
            self._by_topic.setdefault(topic, {})[waiter] = None
        try:
            yield waiter
        finally:
            self._waiters.remove(waiter)
            for topic in topics:
                del self._by_topic[topic][waiter]
                if not self._by_topic[topic]:
                    del self._by_topic[topic]
                    self._in_vain_at.pop(topic, None)
            if waiter.signal is not None:  # chosen, but left without looking
                self._offer_run(waiter.signal)

    def note_in_vain(self, interest: Interest) -> None:
        if interest.kind:
            self._in_vain_at[interest.kind] = time.monotonic()

    def would_look_in_vain(self, interest: Interest) -> bool:
        """A recent look holds while a waiter of its kind sleeps: no signal has gone unused."""
        if interest.kind is None or (at := self._in_vain_at.get(interest.kind)) is None:
            return False
        if time.monotonic() - at > TRUSTED_SECONDS:
            return False
        return any(waiter.is_asleep for waiter in reversed(self._by_topic[interest.kind]))

    def _offer_run(self, signal: Object) -> None:
        for waiter in self._by_topic.get(ready_for(signal["agent"]), ()):
            if waiter.signal is None and waiter.interest.wants(signal):
                waiter.signal = signal
                waiter.woken.set()
                return

    def _notified(self, _connection: object, _pid: int, _channel: str, payload: object) -> None:
        signal = json.loads(str(payload))
        if signal.get("status") == "ready":
            if (delay := signal.get("delay_seconds", 0)) > 0:
                asyncio.get_running_loop().call_later(delay, self._offer_run, signal)
            else:
                self._offer_run(signal)
        for topic in _topics_of(signal):
            for waiter in self._by_topic.get(topic, ()):
                if waiter.interest.wants(signal):
                    waiter.woken.set()

    def drain(self) -> None:
        """Make every long poll answer now, and later ones at once."""
        self.draining = True
        for waiter in self._waiters:
            waiter.woken.set()

    async def listen(self, dsn: str) -> None:
        while True:
            with suppress(*OUTAGE, asyncpg.PostgresError):
                connection = await asyncpg.connect(dsn, timeout=5)
                try:
                    await asyncio.wait_for(connection.add_listener(CHANNEL, self._notified), 5)
                    while True:
                        await asyncio.sleep(2)
                        await connection.execute("SELECT 1", timeout=5)
                finally:
                    connection.terminate()
            await asyncio.sleep(1)
