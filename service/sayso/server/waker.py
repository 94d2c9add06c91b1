"""Waking long polls. A notification is only a hint: a slow poll finds the same work without it."""

import asyncio
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import asyncpg

from sayso.errors import ApiError
from sayso.store.connection import OUTAGE
from sayso.store.save_sql import CHANNEL
from sayso.wire.base import Object

MAX_WAITERS = 10_000


@dataclass(eq=False)
class Waiter:
    """`wants` is asked about each signal that store/save.py sends.

    Of the `exclusive` waiters that want a signal, one is woken, since only one can have the run.
    """

    wants: Callable[[Object], bool]
    exclusive: bool = False
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    signal: Object | None = None

    async def sleep(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.woken.wait()
        self.woken.clear()
        self.signal = None


class Waker:
    def __init__(self) -> None:
        self._waiters: dict[Waiter, None] = {}  # in order of arrival
        self.draining = False

    @property
    def poll_seconds(self) -> float:
        """Grows with the crowd, so that idle polling stays under 100 queries a second."""
        return 1 + len(self._waiters) / 100

    @contextmanager
    def waiter(self, wants: Callable[[Object], bool], exclusive: bool = False) -> Iterator[Waiter]:
        if len(self._waiters) >= MAX_WAITERS:
            raise ApiError(
                "too_many_requests",
                f"This replica already has {MAX_WAITERS} requests waiting. "
                "Try again shortly, or add a replica.",
            )
        waiter = Waiter(wants, exclusive)
        self._waiters[waiter] = None
        try:
            yield waiter
        finally:
            del self._waiters[waiter]
            if waiter.signal is not None:  # chosen, but left without looking
                self._wake_one(waiter.signal)

    def _wake_one(self, signal: Object) -> None:
        for waiter in self._waiters:
            if waiter.exclusive and waiter.signal is None and waiter.wants(signal):
                waiter.signal = signal
                waiter.woken.set()
                return

    def _notified(self, _connection: object, _pid: int, _channel: str, payload: object) -> None:
        signal = json.loads(str(payload))
        self._wake_one(signal)
        for waiter in self._waiters:
            if not waiter.exclusive and waiter.wants(signal):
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
