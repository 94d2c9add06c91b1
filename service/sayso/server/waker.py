"""Waking long polls. A notification is only a hint: a slow poll finds the same work without it."""

import asyncio
import json
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import asyncpg

from sayso.errors import ApiError
from sayso.store.core.parts.part import CHANNEL
from sayso.store.db.connection import OUTAGE
from sayso.wire.base import Object

MAX_WAITERS = 10_000


@dataclass(frozen=True)
class Interest:
    """`wants` is asked about each signal on one of the topics."""

    topics: Collection[str]
    wants: Callable[[Object], bool] = lambda _: True
    # Waiters of one kind would find the same.
    kind: bytes | None = None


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
    # The result of its last look, which was not enough.
    found: Any = None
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
        # Each in order of arrival.
        self._by_topic: dict[str, dict[Waiter, None]] = {}
        # By kind: the last to have looked in vain.
        self._idle: dict[bytes | None, Waiter] = {}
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
        topics = set(interest.topics)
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
            if self._idle.get(interest.kind) is waiter:
                del self._idle[interest.kind]
            if waiter.signal is not None:  # chosen, but left without looking
                self._offer_run(waiter.signal)

    def note_in_vain(self, waiter: Waiter, found: object) -> None:
        if waiter.interest.kind:
            waiter.found = found
            self._idle[waiter.interest.kind] = waiter

    def note_missed_signal(self, waiter: Waiter) -> None:
        """It has found what no signal told of, so there may be more."""
        self._idle.pop(waiter.interest.kind, None)

    def idle_twin_of(self, waiter: Waiter) -> Waiter | None:
        """One of its kind that has looked in vain, and has been told of nothing since."""
        twin = self._idle.get(waiter.interest.kind)
        return twin if twin and twin.is_asleep else None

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
