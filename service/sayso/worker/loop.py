"""A worker's main loop."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Protocol

from sayso import logs
from sayso.errors import ApiError, Unreachable
from sayso.wire.runs import Claim
from sayso.worker.tasks import despite_anyio


class Claimer(Protocol):
    async def __call__(self, *, skip_suspects: bool) -> Claim | None: ...


async def work(
    claim: Claimer,
    resume: Callable[[Claim], Coroutine[Any, Any, object]],
    concurrency: int,
    grace: float,
) -> None:
    """Claim only with a free slot.

    When cancelled, let legs end for `grace` seconds, then give them back.
    """
    slots = asyncio.Semaphore(concurrency)
    legs: set[asyncio.Task[object]] = set()

    # A run whose last worker died may be what killed it, so it shares no worker with another such.
    suspects: set[asyncio.Task[object]] = set()

    def landed(leg: asyncio.Task[object]) -> None:
        legs.discard(leg)
        suspects.discard(leg)
        slots.release()
        if not leg.cancelled() and (error := leg.exception()):
            logs.library().error("leg_failed", exc_info=error)

    try:
        while True:
            await slots.acquire()
            claimed = await _next(lambda: claim(skip_suspects=bool(suspects)))
            leg = asyncio.create_task(resume(claimed))
            if claimed.suspect:
                suspects.add(leg)
            legs.add(leg)
            leg.add_done_callback(landed)
    finally:
        with despite_anyio():
            await _wind_down(legs, grace)


async def _wind_down(legs: set[asyncio.Task[object]], grace: float) -> None:
    try:
        if legs:
            await asyncio.wait(legs, timeout=grace)
    finally:
        for leg in legs:
            leg.cancel()
        await asyncio.gather(*legs, return_exceptions=True)


async def _next(claim: Callable[[], Awaitable[Claim | None]]) -> Claim:
    while True:
        try:
            if claimed := await claim():
                return claimed
            await asyncio.sleep(0.05)  # a replica that is shutting down answers at once
        except (Unreachable, ApiError) as error:
            if not isinstance(error, Unreachable) and error.status < 500:
                raise
            logs.library().warning("claim_failed", error=str(error))
            await asyncio.sleep(1)
