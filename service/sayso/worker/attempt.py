"""One attempt at a leg: run the agent under a lease, then say how it went."""

import asyncio
from contextlib import suppress
from typing import Any

from sayso import logs
from sayso.client.transport import Transport
from sayso.errors import ApiError, LeaseLost
from sayso.wire.runs import Claim, Complete, Ending, Fail, Pause, Run
from sayso.worker import compaction
from sayso.worker.history import Buffer, SaysoSession
from sayso.worker.journal import Halt, Journal
from sayso.worker.lease import Lease
from sayso.worker.leg import Leg, Listener
from sayso.worker.models import is_transient
from sayso.worker.registry import Registration
from sayso.worker.tools import Scope


class Attempt:
    def __init__(
        self, transport: Transport, registration: Registration, claim: Claim, listener: Listener | None = None
    ) -> None:
        self._transport, self._registration = transport, registration
        self._lease = Lease(transport, claim)
        self._journal = Journal(registration, claim, self._lease)
        self._log = logs.library().bind(run_id=claim.run.id)
        buffer = None
        # The SDK takes no session for a conversation that the provider keeps. The session is then only a gate.
        if claim.history and claim.run.session_id and not claim.memo.get("conversation"):
            buffer = Buffer(claim.run.session_id, SaysoSession(transport, claim.run.session_id).get_items)
        self._leg = Leg(Scope(self._journal), buffer, listener)

    async def run(self, context: Any = None) -> Run | None:
        """The run as this attempt left it, or None if the lease was lost.

        Cancelling gives the run back, once the calls in flight have reported.
        """
        with self._lease:
            work = asyncio.create_task(self._leg.run(context))
            ending = asyncio.create_task(self._end(work))
            try:
                run = await asyncio.shield(ending)
            except asyncio.CancelledError:
                self._journal.halted = self._journal.halted or Halt()
                if not self._journal.requests_with_effects:
                    work.cancel()
                await ending
                raise
        if run and run.ended_at and run.session_id and self._leg.buffer and self._registration.compaction:
            try:
                await compaction.compact(self._transport, self._registration, run.session_id, force=False)
            except Exception as error:  # the history is whole, and the next run's end tries again
                self._log.warning("compaction_failed", error=self._registration.describe(error))
        return run

    async def _end(self, work: "asyncio.Task[Pause | Complete]") -> Run | None:
        await asyncio.wait([work])
        error = Halt("Something in the run was cancelled.", retryable=True) if work.cancelled() else work.exception()
        # Nothing may start from here on, even if the SDK has left a task behind.
        halt, self._journal.halted = self._journal.halted, Halt()
        await self._journal.drain()
        halt = halt or (error if isinstance(error, Halt) else None)
        if halt is None and error is not None:
            halt = Halt(self._registration.describe(error), retryable=is_transient(error, self._journal))
        if not (halt and halt.leaves_run_open):
            with suppress(Halt):  # a lost lease shows again below
                await self._journal.lift_bars()
        try:
            return await (self._give_up(halt) if halt else self._finish(work.result()))
        except LeaseLost:
            self._log.warning("lease_lost")
            return None

    async def _finish(self, body: Pause | Complete) -> Run:
        try:
            return await self._lease.post("interruptions" if isinstance(body, Pause) else "complete", Run, body)
        except LeaseLost:
            raise
        except ApiError as error:
            self._leg.buffer = None  # its items may be what was refused
            return await self._give_up(Halt(f"The leg's result was refused: {error}", retryable=error.status >= 500))

    async def _give_up(self, halt: Halt) -> Run:
        if halt.error is None:
            return await self._lease.post("release", Run, Ending(self._lease.token, **self._leg.ending()))
        self._log.warning("attempt_failed", error=halt.error)
        body = Fail(
            self._lease.token,
            error=halt.error,
            retryable=halt.retryable,
            stuck=halt.stuck,
            approval_ids=halt.approval_ids,
            **self._leg.ending(),
        )
        return await self._lease.post("fail", Run, body)
