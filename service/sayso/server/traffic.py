"""Whether requests are being served, so that background work can let them go first."""

import asyncio
import time

# A client that sends one request after another leaves gaps that are shorter than this.
_GAP_SECONDS = 0.005


class Traffic:
    """A request is inside `async with` while it works, and not while it waits in a long poll."""

    def __init__(self) -> None:
        self._active = 0
        self._last_seen = 0.0

    async def __aenter__(self) -> None:
        self._active += 1

    async def __aexit__(self, *_: object) -> None:
        self._active -= 1
        self._last_seen = time.monotonic()

    async def give_way(self, seconds: float) -> None:
        """Wait this long if there is traffic, and otherwise only for the event loop's next turn."""
        is_busy = self._active or time.monotonic() - self._last_seen < _GAP_SECONDS
        await asyncio.sleep(seconds if is_busy else 0)
