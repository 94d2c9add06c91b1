"""Running the application's functions beside the event loop, and cleaning up after a cancel."""

import asyncio
import contextvars
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import anyio

from sayso.worker.values import awaited


def despite_anyio() -> anyio.CancelScope:
    """For cleaning up: anyio, as in FastAPI, would repeat its cancel at each `await`.

    A second `Task.cancel` still gets through.
    """
    return anyio.CancelScope(shield=True)


async def in_thread_unless_async(function: Callable[[], Any]) -> Any:
    """A plain function usually waits for something, and must not hold up the event loop."""
    if inspect.iscoroutinefunction(function):
        return await function()
    context = contextvars.copy_context()

    def call() -> Any:
        try:
            return context.run(function)
        except StopIteration as error:  # no future can hold one
            raise RuntimeError(f"{error!r} was raised.") from error

    # A thread of its own. In a pool's queue, a call would count as started before it is.
    thread = ThreadPoolExecutor(max_workers=1)
    outcome = asyncio.wrap_future(thread.submit(call))
    thread.shutdown(wait=False)
    return await awaited(await outcome)
