"""A streamed run, as its caller reads it."""

import asyncio
import functools
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import Any, Concatenate, ParamSpec

from agents import StreamEvent

from sayso.client.blocking import Blocking, iterate
from sayso.errors import SaysoError
from sayso.wire.runs import Run
from sayso.worker.openai_agents.leg import Listener
from sayso.worker.tasks import despite_anyio

P = ParamSpec("P")


class RunStream:
    """The SDK's stream events, to be read once with `async for`. Afterwards `run` is the run."""

    def __init__(self, drive: Callable[[Listener], Coroutine[Any, Any, Run]]) -> None:
        self._drive = drive
        self._task: asyncio.Task[Run] | None = None

    @property
    def run(self) -> Run:
        if self._task is None or not self._task.done() or self._task.cancelled():
            raise SaysoError("Read the stream to its end before you ask for its run.")
        return self._task.result()

    async def __aiter__(self) -> AsyncIterator[StreamEvent]:
        if self._task is not None:
            raise SaysoError(
                "This stream has been read. Reading it again would start a second run."
            )
        events: asyncio.Queue[StreamEvent | None] = asyncio.Queue()
        task = self._task = asyncio.create_task(self._drive(events.put_nowait))
        task.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while (event := await events.get()) is not None:
                yield event
            task.result()
        finally:
            if task.cancel():  # the reader left: give the run back for a worker to finish
                with despite_anyio():
                    await asyncio.wait([task])


class BlockingRunStream:
    """The same, to be read with `for`."""

    def __init__(self, stream: RunStream) -> None:
        self._stream = stream
        self._events = iterate(stream)

    @property
    def run(self) -> Run:
        return self._stream.run

    def __iter__(self) -> Iterator[StreamEvent]:
        return self

    def __next__(self) -> StreamEvent:
        return next(self._events)

    def close(self) -> None:
        self._events.close()


def streaming(
    method: Callable[Concatenate[Any, P], RunStream],
) -> Callable[Concatenate[Blocking, P], BlockingRunStream]:
    @functools.wraps(method)
    def call(self: Blocking, /, *args: P.args, **kwargs: P.kwargs) -> BlockingRunStream:
        return BlockingRunStream(method(self.target, *args, **kwargs))

    return call
