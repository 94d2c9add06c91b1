"""One attempt at a leg: run the agent under a lease, then say how it went."""

import asyncio
from collections.abc import Callable
from typing import Any

import structlog
from agents import Runner, RunResult, RunResultStreaming, StreamEvent
from pydantic_core import to_jsonable_python

from sayso.client.transport import Transport
from sayso.errors import ApiError, LeaseLost
from sayso.wire.base import Object
from sayso.wire.runs import Claim, Complete, Ending, Fail, Pause, Run
from sayso.worker import compaction, seams, states
from sayso.worker.history import Buffer, SaysoSession
from sayso.worker.journal import Halt, Journal
from sayso.worker.lease import Lease
from sayso.worker.models import is_transient
from sayso.worker.registry import Registration
from sayso.worker.tools import Scope

log = structlog.get_logger()

Listener = Callable[[StreamEvent], None]


async def run_agent(
    journal: Journal, input: Any, context: Any, listener: Listener | None, session: Buffer | None
) -> RunResult | RunResultStreaming:
    """The SDK's runner, with every model and tool call going through the journal."""
    registration, claim = journal.registration, journal.claim
    options: dict[str, Any] = {"run_config": registration.run_config, "hooks": registration.hooks, "session": session}
    if claim.snapshot is None:
        options |= {"context": context, **(claim.memo.get("conversation") or {})}
        options |= {"max_turns": claim.max_turns} if claim.max_turns else {}
    with seams.setting(seams.interceptor, Scope(journal)):
        if listener is None:
            return await Runner.run(registration.agent, input, **options)
        streamed = Runner.run_streamed(registration.agent, input, **options)
    try:
        async for event in streamed.stream_events():
            listener(event)
    except asyncio.CancelledError:
        streamed.cancel()
        raise
    return streamed


class Attempt:
    def __init__(self, transport: Transport, registration: Registration, claim: Claim) -> None:
        self._transport, self._registration, self._claim = transport, registration, claim
        self._buffer = None
        # The SDK takes no session for a conversation that the provider keeps. The session is then only a gate.
        if claim.history and claim.run.session_id and not claim.memo.get("conversation"):
            self._buffer = Buffer(claim.run.session_id, SaysoSession(transport, claim.run.session_id).get_items)
        self._lease = Lease(transport, claim)
        self._journal = Journal(registration, claim, self._lease)
        self._log = log.bind(run_id=claim.run.id)

    async def run(self, listener: Listener | None = None, context: Any = None) -> Run | None:
        """The run as this attempt left it, or None if the lease was lost.

        `context` is the caller's own object, on the first attempt of a run. Cancelling gives the run back,
        once the calls in flight have reported.
        """
        with self._lease:
            work = asyncio.create_task(self._work(listener, context))
            ending = asyncio.create_task(self._end(work))
            try:
                run = await asyncio.shield(ending)
            except asyncio.CancelledError:
                self._journal.halted = self._journal.halted or Halt()
                if not self._journal.sending_approval:
                    work.cancel()
                await ending
                raise
        if run and run.ended_at and run.session_id and self._buffer and self._registration.compaction:
            try:
                await compaction.compact(self._transport, self._registration, run.session_id, force=False)
            except Exception as error:  # the history is whole, and the next run's end tries again
                self._log.warning("compaction_failed", error=self._registration.describe(error))
        return run

    @property
    def _items(self) -> list[Object]:
        return self._buffer.items if self._buffer else []

    async def _work(self, listener: Listener | None, context: Any) -> Pause | Complete:
        input, rebuilt = await states.load(self._registration, self._claim)
        result = await run_agent(self._journal, input, rebuilt if context is None else context, listener, self._buffer)
        if result.interruptions:
            saved = await states.save(self._registration, result.to_state(), result.context_wrapper.context)
            saved["memo"]["conversation"] = self._claim.memo.get("conversation")
            return Pause(self._lease.token, **saved, items=self._items)
        output = to_jsonable_python(result.final_output, inf_nan_mode="null", fallback=str)
        return Complete(self._lease.token, output=output, items=self._items)

    async def _end(self, work: "asyncio.Task[Pause | Complete]") -> Run | None:
        await asyncio.wait([work])
        error = Halt() if work.cancelled() else work.exception()
        # Nothing may start from here on, even if the SDK has left a task behind.
        halt, self._journal.halted = self._journal.halted, Halt()
        await self._journal.drain()
        halt = halt or (error if isinstance(error, Halt) else None)
        if halt is None and error is not None:
            halt = Halt(self._registration.describe(error), retryable=is_transient(error, self._journal))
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
            self._buffer = None  # its items may be what was refused
            return await self._give_up(Halt(f"The leg's result was refused: {error}", retryable=error.status >= 500))

    async def _give_up(self, halt: Halt) -> Run:
        if halt.error is None:
            return await self._lease.post("release", Run, Ending(self._lease.token, items=self._items))
        self._log.warning("attempt_failed", error=halt.error)
        body = Fail(
            self._lease.token,
            error=halt.error,
            retryable=halt.retryable,
            stuck=halt.stuck,
            approval_ids=halt.approval_ids,
            items=self._items,
        )
        return await self._lease.post("fail", Run, body)
