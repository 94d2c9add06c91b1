"""The run's context, as the calls of a leg change it."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from msgspec.structs import replace

from sayso.errors import SaysoError
from sayso.wire.base import Object
from sayso.wire.steps import Step
from sayso.wire.worker_data import ToolData
from sayso.worker.halt import Halt, TryAgain
from sayso.worker.run_context import Contexts


class ContextTrail:
    """A call that changes the context records all of it, under a rising version.

    Parallel calls come back in any order. The last to finish has the others' changes too.
    """

    def __init__(
        self, contexts: Contexts, earlier_calls: Iterable[Step], *, halt: Callable[[Halt], NoReturn]
    ) -> None:
        self._halt = halt
        self._contexts = contexts
        stored = (ToolData.read(step.data) for step in earlier_calls)
        self._newest_earlier = max(
            stored, key=lambda each: each.context_version, default=ToolData()
        )
        self._version = self._newest_earlier.context_version
        self._restored_version = 0
        self._saved: Object | None = None
        self._one_at_a_time = asyncio.Lock()

    async def restore(self, context: Any, data: ToolData) -> None:
        """Make it what a recorded call left, unless it is past that already."""
        async with self._one_at_a_time:
            if data.context_version > self._restored_version and context is not None:
                try:
                    await self._contexts.restore(context, data.context)
                except Exception as error:  # its text may quote the context's values
                    self._halt(TryAgain(f"The context's loader raised {type(error).__name__}."))
                self._restored_version = data.context_version

    async def catch_up(self, context: Any) -> None:
        """Before anything new: it sees all that has happened, and no recorded call undoes it."""
        await self.restore(context, self._newest_earlier)

    async def added_to(self, data: ToolData, context: Any) -> ToolData:
        async with self._one_at_a_time:
            try:
                dumped = await self._contexts.dump(context)
            except SaysoError as error:  # this matters only if the run pauses or is tried again
                return replace(data, context_lost=str(error))
            if dumped is None or dumped == self._saved:
                return data
            self._saved = dumped
            self._version += 1
            return replace(data, context=dumped, context_version=self._version)
