"""Compacting sessions, beside the runs and in nobody's way."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from msgspec import to_builtins

from sayso import logs
from sayso.client.session_routes import SessionRoutes
from sayso.client.transport import Transport
from sayso.domain.sessions.history_groups import whole_prefixes
from sayso.errors import ApiError, SaysoError
from sayso.wire.base import Object
from sayso.wire.sessions import (
    Items,
    Replacement,
    Session,
    SummaryFailure,
    SummaryStart,
    SummaryTurn,
    in_words,
)
from sayso.worker.openai_agents.compaction_options import Compaction
from sayso.worker.openai_agents.registry import Registration
from sayso.worker.openai_agents.summaries import summarise
from sayso.worker.run_context import RunInfo

_GIVE_BACK_SECONDS = 2
_SECONDS_FOR_ANOTHER_WORKER = 60


def _is_due(compaction: Compaction, items: list[Object]) -> bool:
    if callable(compaction.trigger):
        return compaction.trigger(items)
    return (
        sum(item.get("role") != "user" and item.get("type") != "compaction" for item in items)
        >= compaction.trigger
    )


class SummaryJob:
    def __init__(self, transport: Transport, registration: Registration, run: RunInfo) -> None:
        self._send = SessionRoutes(transport, run.session_id or "", run.tenant).send
        self._registration = registration
        self._run = run
        self._options = registration.compaction or Compaction()
        self._has_the_turn = False

    async def _replace(self, history: Items, through: int | None, *, must_shrink: bool) -> Session:
        try:
            async with asyncio.timeout(self._options.timeout_seconds) as timeout:
                items, tokens = await summarise(
                    self._registration,
                    self._run,
                    self._options,
                    history.items[:through],
                    must_shrink=must_shrink,
                )
        except TimeoutError:
            if not timeout.expired():
                raise
            raise SaysoError(f"No summary came in {self._options.timeout_seconds:g} s.") from None
        body = Replacement(
            history.version,
            items,
            through=through,
            total_tokens=tokens,
            history_id=history.history_id,
        )
        return await self._send("POST", "/compaction", Session, body)

    async def now(self) -> Session:
        """Blockers are checked before anything is paid for, and again at the replacement."""
        session = await self._send("GET", "", Session)
        if blockers := session.compaction.blockers:
            raise ApiError(
                "compaction_blocked",
                f"Compaction must wait: {in_words(blockers)}.",
                blockers=to_builtins(blockers),
            )
        history = await self._send("GET", "/items", Items)
        if history.version != session.version:
            raise ApiError("stale_version", "The history is being written to. Compact it later.")
        if not history.items:
            return session
        return await self._replace(history, through=None, must_shrink=True)

    async def _if_due(self, *, is_large: bool) -> bool:
        """False if one is due, but another worker is making it."""
        options = self._options
        session = await self._send("GET", "", Session)
        is_short = isinstance(options.trigger, int) and session.length < options.trigger
        is_blocked = not session.compaction.allowed and session.open_run_id is None
        if session.compaction.is_waiting or is_blocked or (is_short and not is_large):
            return True
        history = await self._send("GET", "/items", Items)
        through = max(whole_prefixes(history.items), default=0)
        if not through or not (is_large or _is_due(options, history.items[:through])):
            return True
        if not self._has_the_turn:
            start = SummaryStart(history.version, options.timeout_seconds)
            turn = await self._send("POST", "/compaction/start", SummaryTurn, start)
            self._has_the_turn = turn.granted
        if not self._has_the_turn:
            return session.compaction.last_error is not None  # then it is backing off
        await self._replace(history, through, must_shrink=is_large)
        return True

    async def if_due(self, *, is_large: bool) -> bool:
        """As `_if_due`. A failure is noted on the session, whose history stays whole."""
        try:
            return await self._if_due(is_large=is_large)
        except Exception as error:
            cause = None  # it is no failure if the application has rewritten the history meanwhile
            if not (isinstance(error, ApiError) and error.code == "stale_version"):
                cause = self._registration.describe(error)
                logs.library().warning("compaction_failed", run_id=self._run.id, error=cause)
            with suppress(SaysoError):
                await self._send("POST", "/compaction/failure", Session, SummaryFailure(cause))
            return True

    async def make_room(self, check_if_stopped: Callable[[], None]) -> None:
        """For a run that found the window full: no turn can work before a summary."""
        try:
            for _ in range(_SECONDS_FOR_ANOTHER_WORKER):
                if await self.if_due(is_large=True):
                    return
                check_if_stopped()
                await asyncio.sleep(1)
        except asyncio.CancelledError:
            await self.give_turn_back()
            raise

    async def give_turn_back(self) -> None:
        if self._has_the_turn:
            with suppress(SaysoError, TimeoutError):
                async with asyncio.timeout(_GIVE_BACK_SECONDS):
                    await self._send("POST", "/compaction/failure", Session, SummaryFailure())


class Compactor:
    """Keeps the summaries that this process is making."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()
        self._abandoned: set[asyncio.Task[None]] = set()

    async def start(self, job: SummaryJob, *, is_large: bool) -> None:
        """Returns at once."""
        task = asyncio.create_task(self._to_its_end(job, is_large=is_large))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        await asyncio.sleep(0)  # a task that has not begun cannot answer a cancellation

    async def _to_its_end(self, job: SummaryJob, *, is_large: bool) -> None:
        try:
            await job.if_due(is_large=is_large)
        except asyncio.CancelledError:
            if asyncio.current_task() in self._abandoned:
                await job.give_turn_back()
                raise
            # `asyncio.run` is ending. A script that makes one turn would otherwise never compact.
            await job.if_due(is_large=is_large)

    async def finish(self, timeout: float | None = None) -> None:
        """Wait for this event loop's summaries, and give up those that take longer."""
        loop = asyncio.get_running_loop()
        if not (tasks := {task for task in self._tasks if task.get_loop() is loop}):
            return
        try:
            await asyncio.wait(tasks, timeout=timeout)
        finally:
            self._abandoned |= tasks
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            self._abandoned -= tasks
