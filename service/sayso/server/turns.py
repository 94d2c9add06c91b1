"""Keeping some requests from taking the database connections that others need."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from sayso.errors import ApiError

_MOST_WAITING_SECONDS = 5


class Turns:
    def __init__(self, pool_size: int) -> None:
        # Long polls and followers can be thousands, and share half of the pool.
        self.for_watching = asyncio.Semaphore(max(pool_size // 2, 1))
        self._writing: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def for_writing(self, path: str) -> AsyncIterator[None]:
        """Writes to one thing go one at a time, so a locked row holds up only one connection."""
        lock = self._writing.setdefault(path, asyncio.Lock())
        try:
            async with asyncio.timeout(_MOST_WAITING_SECONDS):
                await lock.acquire()
        except TimeoutError:
            raise ApiError("unavailable", "Too many writes wait for this. Try again.") from None
        try:
            yield
        finally:
            lock.release()
