"""Blocking forms of async methods, for Django, Flask, Celery and scripts."""

import asyncio
import contextvars
import functools
import inspect
import os
import sys
import threading
from collections.abc import AsyncIterable, Awaitable, Callable, Generator, Iterator
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Concatenate, ParamSpec, TypeVar

from sayso.errors import SaysoError

P = ParamSpec("P")
T = TypeVar("T")
_DONE: Any = object()
# What a waiting thread is to do meanwhile.
Jobs = SimpleQueue[Callable[[], None]]


async def _start(work: Awaitable[T]) -> "asyncio.Future[T]":
    return asyncio.ensure_future(work)


async def _result(task: "asyncio.Future[T]") -> T:
    return await task


async def _stop(task: "asyncio.Future[Any]") -> None:
    task.cancel()
    await asyncio.wait([task])


def _run_forever(loop: asyncio.AbstractEventLoop) -> None:
    """asyncio stops a loop when a task raises one of these. They belong to the waiting thread."""
    while True:
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


def _work_until(outcome: "Future[T]", jobs: Jobs) -> T:
    outcome.add_done_callback(lambda _: jobs.put(lambda: None))
    while not outcome.done():
        jobs.get()()
    return outcome.result()


class _Background:
    """One event loop for the process, in a thread, so that connections are kept between calls."""

    def __init__(self) -> None:
        self._forget()
        # A forked child has the loop's memory, but not its thread.
        if hasattr(os, "register_at_fork"):  # Windows does not fork
            os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._starting = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread: threading.Thread | None = None

    def wait_for(self, work: Awaitable[T], jobs: Jobs | None = None) -> T:
        if threading.current_thread() is self._thread:
            raise SaysoError(
                "A blocking form cannot be used inside an async tool or hook. Await the async one."
            )
        with self._starting:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                self._thread = threading.Thread(
                    target=_run_forever, args=[self._loop], name="sayso", daemon=True
                )
                self._thread.start()

        jobs = jobs or Jobs()
        task = asyncio.run_coroutine_threadsafe(_start(work), self._loop).result()
        try:
            return _work_until(asyncio.run_coroutine_threadsafe(_result(task), self._loop), jobs)
        finally:
            # After Ctrl-C, a tool that is running finishes and reports. Another Ctrl-C abandons it.
            if not task.done():
                _work_until(asyncio.run_coroutine_threadsafe(_stop(task), self._loop), jobs)


wait_for = _Background().wait_for


def iterate(source: AsyncIterable[T]) -> Generator[T, None, None]:
    items = aiter(source)
    try:
        while (item := wait_for(anext(items, _DONE))) is not _DONE:
            yield item
    finally:
        if inspect.isasyncgen(items) and not sys.is_finalizing():  # the loop's thread has stopped
            wait_for(items.aclose())


class Blocking:
    """Subclasses have a blocking form of each method of their target."""

    def __init__(self, target: object) -> None:
        self.target = target


def waiting(
    method: Callable[Concatenate[Any, P], Awaitable[T]],
) -> Callable[Concatenate[Blocking, P], T]:
    @functools.wraps(method)
    def call(self: Blocking, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return wait_for(method(self.target, *args, **kwargs))

    return call


def _as_a_job(function: Callable[..., Any], jobs: Jobs) -> Callable[..., Awaitable[Any]]:
    @functools.wraps(function)
    async def hand_over(*args: Any, **kwargs: Any) -> Any:
        outcome: Future[Any] = Future()
        context = contextvars.copy_context()

        def job() -> None:
            if not outcome.set_running_or_notify_cancel():
                return
            try:
                outcome.set_result(context.run(function, *args, **kwargs))
            except StopIteration as error:  # no future can hold one
                outcome.set_exception(RuntimeError(f"{error!r} was raised."))
            except BaseException as error:
                outcome.set_exception(error)
                if isinstance(error, KeyboardInterrupt):
                    raise

        jobs.put(job)
        result = await asyncio.wrap_future(outcome)
        return await result if inspect.isawaitable(result) else result

    return hand_over


def calling_back(
    method: Callable[Concatenate[Any, P], Awaitable[T]], *callbacks: str
) -> Callable[Concatenate[Blocking, P], T]:
    """The named arguments are called in the caller's thread, which has its database connection."""

    @functools.wraps(method)
    def call(self: Blocking, /, *args: P.args, **kwargs: P.kwargs) -> T:
        jobs = Jobs()
        for name in callbacks:
            if callable(function := kwargs.get(name)):
                kwargs[name] = _as_a_job(function, jobs)
        return wait_for(method(self.target, *args, **kwargs), jobs)

    return call


def iterating(
    method: Callable[Concatenate[Any, P], AsyncIterable[T]],
) -> Callable[Concatenate[Blocking, P], Iterator[T]]:
    @functools.wraps(method)
    def call(self: Blocking, /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        return iterate(method(self.target, *args, **kwargs))

    return call


def unchanged(method: Callable[Concatenate[Any, P], T]) -> Callable[Concatenate[Blocking, P], T]:
    """For a method that waits for nothing."""

    @functools.wraps(method)
    def call(self: Blocking, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return method(self.target, *args, **kwargs)

    return call
