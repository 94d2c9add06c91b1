"""Waiting for a result within one request, holding no database connection in between."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import TypeVar, cast

from sayso.server.http import Http
from sayso.server.waker import TRUSTED_SECONDS, Interest

R = TypeVar("R")


async def _disconnect(request: Http) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


async def poll(
    request: Http,
    seconds: float,
    look: Callable[[], Awaitable[R]],
    enough: Callable[[R], object],
    interest: Interest,
) -> R:
    """Look until the result is enough or time is up.

    If another of its kind has just looked in vain, the first look is put off or left to a signal.
    It is never left out: a claim that is sent again must find the run that it was given before.
    """
    if not seconds:
        return await look()
    waker = request.service.waker
    deadline = time.monotonic() + seconds

    async def look_as_caller(*, is_chosen: bool) -> R:
        """A shared look takes its own turn, and a claim that is offered a run goes first."""
        if "watches" in request.route_handler.opt:
            return await request.read_with_current_rights(look)
        async with nullcontext() if is_chosen else request.service.turns.for_watching:
            if request.progress.waited:
                await request.identify_again()
            return await look()

    async def look_in_turn(*, is_chosen: bool) -> R:
        found = await look_as_caller(is_chosen=is_chosen)
        if not enough(found):
            waker.note_in_vain(interest)
        return found

    with waker.waiter(interest) as waiter:
        has_looked = seconds <= TRUSTED_SECONDS or not waker.would_look_in_vain(interest)
        result = await look_in_turn(is_chosen=False) if has_looked else cast(R, None)
        if enough(result):
            return result
        request.progress.waited = True
        gone = asyncio.create_task(_disconnect(request))
        gone.add_done_callback(lambda _: waiter.woken.set())
        try:
            while (
                not enough(result)
                and not waker.draining
                and (left := deadline - time.monotonic()) > 0
            ):
                pause = waker.poll_seconds if has_looked else TRUSTED_SECONDS
                is_chosen = await waiter.sleep(min(left, pause))
                # A run leased to nobody would wait out its lease.
                if gone.done() or (waker.draining and has_looked):
                    break
                result = await look_in_turn(is_chosen=is_chosen)
                has_looked = True
            return result
        finally:
            gone.cancel()
