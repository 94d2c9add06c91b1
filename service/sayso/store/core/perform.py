"""Load, decide, save: how every change is made."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass
from typing import Generic, TypeVar, cast

import asyncpg

from sayso.domain import views
from sayso.domain.change import Change, RunChange
from sayso.domain.sessions import compaction, history_repair
from sayso.errors import ApiError
from sayso.store.core import continuity, event_spans, idempotency, transcripts
from sayso.store.core.load import Loaded, Target, load, lock
from sayso.store.core.save import Save, publish
from sayso.store.db.connection import ChangedMeanwhile, Compute, Db
from sayso.wire.runs import Run

T = TypeVar("T")
M = TypeVar("M")

_CONFLICT = (ChangedMeanwhile, asyncpg.SerializationError, asyncpg.DeadlockDetectedError)
# Two requests can race to make the same one of these. Any other unique violation is a fault.
_RACED_FOR = {
    "people_issuer_subject_key",
    "people_one_per_name",
    "replies_pkey",
    "runs_one_open_per_session",
    "runs_one_per_claim",
    "sessions_name_key",
    "subjects_pkey",
}
_MOST_TRIES = 8


@dataclass(frozen=True, kw_only=True)
class Decided(Generic[T]):
    change: Change | None
    reply: T


def showing_run(change: RunChange) -> Decided[Run]:
    return Decided(change=change, reply=views.run(change))


async def perform(db: Db, target: Target, decide: Callable[[Loaded], Decided[T]]) -> T:
    return await perform_holding(db, target, nullcontext, lambda loaded, _: decide(loaded))


async def perform_with(
    db: Db,
    target: Target,
    read_more: Callable[[Loaded], Awaitable[M]],
    decide: Callable[[Loaded, M], Decided[T]],
    compute: Compute | None = None,
) -> T:
    @asynccontextmanager
    async def read(loaded: Loaded) -> AsyncIterator[M]:
        yield await read_more(loaded)

    return await perform_holding(db, target, read, decide, compute)


async def perform_holding(
    db: Db,
    target: Target,
    hold: Callable[[Loaded], AbstractAsyncContextManager[M]],
    decide: Callable[[Loaded, M], Decided[T]],
    compute: Compute | None = None,
) -> T:
    """What `hold` gives is held until the change is saved.

    The first try does not lock the target. After a conflict, tries wait their turn.
    """
    tries = 0

    async def load_decide_save() -> T:
        loaded = await load(db, target)
        async with hold(loaded) as more:
            return await save(db, await (compute or db.compute)(lambda: decide(loaded, more)))

    async def try_once() -> T:
        nonlocal tries
        tries += 1
        if tries == 1:
            return await load_decide_save()
        async with db.transaction():
            await lock(db, target)
            return await load_decide_save()

    return await once(db, try_once)


async def _settle_history(db: Db, change: RunChange) -> None:
    """However a run ends, the same save makes its history true, and applies a waiting summary."""
    has_just_ended = change.run.ended_at and not change.before.run.ended_at
    history, session = change.history, change.before.session
    if not (has_just_ended and history and session) or change.run.unstarted:
        return
    needs_repair = history_repair.is_due(change.run, history)
    if needs_repair or session.state.waiting_summary:
        stored = await transcripts.items_of(db, session)
        if needs_repair:
            ended = (await transcripts.of_run(db, change.before)).after(change)
            history_repair.close_after_run(history, ended, stored)
        compaction.apply_waiting(change, history, stored)
    if change.next_run_id:
        history.update_state(queued_turn_from=history.session.next_position)


async def _statement_for(db: Db, change: Change | None) -> Save:
    statement = Save(db)
    if isinstance(change, RunChange):
        await _settle_history(db, change)
    if change:
        await db.compute(lambda: statement.add_change(change))
    return statement


async def save_change(db: Db, change: Change) -> None:
    await (await _statement_for(db, change)).send()
    event_spans.record(change)


async def save(db: Db, decided: Decided[T]) -> T:
    """Commit the change and the reply together."""
    statement = await _statement_for(db, decided.change)
    if db.repeatable:
        idempotency.keep(statement, db.repeatable, decided.reply)
    await statement.commit()
    event_spans.record(decided.change)
    return decided.reply


async def transact(db: Db, work: Callable[[Db], Awaitable[T]]) -> T:
    """For work of several statements: commit it with the events that it announces."""

    async def try_once() -> T:
        db.announced.clear()
        async with db.transaction():
            reply = await work(db)
            await publish(db)
            return await save(db, Decided(change=None, reply=reply))

    return await once(db, try_once)


def _constraint_of(error: Exception) -> str | None:
    return getattr(error, "constraint_name", None)


async def _try_or_repeat(db: Db, try_once: Callable[[], Awaitable[T]]) -> T:
    """A repeated request fails or conflicts, and gets its first reply."""
    try:
        return await try_once()
    except (ApiError, asyncpg.UniqueViolationError, *_CONFLICT) as error:
        is_unauthorized = isinstance(error, ApiError) and error.code == "unauthorized"
        if is_unauthorized or (first := await idempotency.first_reply(db)) is None:
            raise
    await Save(db).commit()
    return cast(T, first)


async def once(db: Db, try_once: Callable[[], Awaitable[T]]) -> T:
    """Try until nothing conflicts."""
    for _ in range(_MOST_TRIES):
        try:
            return await _try_or_repeat(db, try_once)
        except continuity.ServerChanged:
            await continuity.verify(db)
        except asyncpg.UniqueViolationError as error:
            if _constraint_of(error) not in _RACED_FOR:
                raise
        except _CONFLICT:
            pass
    raise ApiError("unavailable", "Other requests kept changing this first. Send it again.")


async def leave_mark(db: Db) -> None:
    """Say that this process is running, and find out if the database has been replaced."""
    await once(db, lambda: Save(db).commit())
