"""One attempt at a leg: do its work under a lease, then say how it went."""

import asyncio
from contextlib import suppress
from typing import Protocol

from msgspec.structs import replace

from sayso import logs, tracing
from sayso.errors import ApiError, LeaseLost, Unreachable
from sayso.wire.runs import Complete, Ending, Pause, Run
from sayso.worker.halt import Halt, HandBack, RunFailed, TooLarge, TryAgain
from sayso.worker.journal import Journal
from sayso.worker.lease import Lease
from sayso.worker.tasks import despite_anyio

# Once every result is recorded, a server that is away need not be waited for: the lease runs out.
_HAND_BACK_SECONDS = 10


class Work(Protocol):
    """A leg, as an agent framework runs it."""

    async def run(self) -> Pause | Complete: ...

    def ending(self) -> Ending:
        """What an attempt that stops short still has to hand in."""

    def halt_for(self, error: BaseException) -> Halt:
        """What becomes of the run after this error."""


class Attempt:
    def __init__(self, *, lease: Lease, journal: Journal, work: Work) -> None:
        self._lease = lease
        self._journal = journal
        self._work = work

    async def run(self) -> Run | None:
        """The run as this attempt left it, or None if the lease was lost.

        Cancelling gives the run back, once the calls in flight have reported.
        """
        attributes = {"sayso.run.id": self._lease.run_id}
        with tracing.span("attempt", attributes, parent=self._lease.traceparent), self._lease:
            working = asyncio.create_task(self._work.run())
            ending = asyncio.create_task(self._end(working))
            try:
                return await asyncio.shield(ending)
            except asyncio.CancelledError:
                with despite_anyio():
                    await self._hand_back(working, ending)
                raise

    async def _hand_back(
        self, working: "asyncio.Task[Pause | Complete]", ending: "asyncio.Task[Run | None]"
    ) -> None:
        self._journal.halted = self._journal.halted or HandBack()
        if not self._journal.requests_with_effects:
            working.cancel()
        try:
            await asyncio.wait([working])
            await self._journal.drain()
            with suppress(TimeoutError):
                await asyncio.wait_for(ending, _HAND_BACK_SECONDS)
        finally:
            ending.cancel()  # a second cancel abandons the calls

    def _halt_after(self, working: "asyncio.Task[Pause | Complete]") -> Halt | None:
        if self._journal.halted:
            return self._journal.halted
        if working.cancelled():
            return TryAgain("Something in the run was cancelled.")
        error = working.exception()
        return error if error is None or isinstance(error, Halt) else self._work.halt_for(error)

    async def _end(self, working: "asyncio.Task[Pause | Complete]") -> Run | None:
        await asyncio.gather(working, return_exceptions=True)
        halt = self._halt_after(working)
        # Nothing may start from here on, even if the framework has left a task behind.
        self._journal.halted = HandBack()
        await self._journal.drain()
        if halt is None or isinstance(halt, RunFailed):
            with suppress(Halt):  # a lost lease shows again below
                await self._journal.release_unanswered_requests()
        try:
            if halt:
                return await self._give_up(halt, self._work.ending())
            return await self._finish(working.result())
        except LeaseLost:
            logs.library().warning("lease_lost", run_id=self._lease.run_id)
            return None

    async def _finish(self, body: Pause | Complete) -> Run:
        action = "interruptions" if isinstance(body, Pause) else "complete"
        try:
            return await self._post(action, replace(body, steps=self._journal.deferred))
        except (LeaseLost, Unreachable):
            raise
        except ApiError as error:
            ending = self._work.ending()
            if error.code == "too_large":
                return await self._give_up(TooLarge("The run", error), ending)
            kind = TryAgain if error.status >= 500 else RunFailed
            halt = kind(f"The leg's result was refused: {error}")
            # Its items may be what was refused.
            return await self._give_up(halt, replace(ending, items=[]))

    async def _post(self, action: str, body: Ending) -> Run:
        """If the body is too large, it goes without what only a trace needs."""
        try:
            return await self._lease.post(action, Run, body)
        except ApiError as error:
            if error.code != "too_large":
                raise
        items = body.items if isinstance(body, Pause | Complete) else []
        return await self._lease.post(action, Run, replace(body, notes=None, items=items))

    async def _give_up(self, halt: Halt, ending: Ending) -> Run:
        with suppress(Halt):
            await self._journal.flush()
        if isinstance(halt, HandBack):
            return await self._post("release", halt.ending(ending))
        tracing.fail(type(halt).__name__)
        logs.library().warning("attempt_failed", run_id=self._lease.run_id, error=str(halt))
        return await self._post("fail", halt.ending(ending))
