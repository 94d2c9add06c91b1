"""Load, decide, save: how every change is made."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, TypeVar, cast

import asyncpg

from sayso.domain import views
from sayso.domain.change import Change, RunChange
from sayso.domain.sessions import compaction, history_repair
from sayso.errors import ApiError
from sayso.store.core import idempotency, transcripts
from sayso.store.core.load import Loaded, Target, load, lock
from sayso.store.core.save import Save
from sayso.store.db.connection import ChangedMeanwhile, Compute, Db
from sayso.store.db.statement import Statement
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
}
_MOST_TRIES = 8
# A commit that was cut off while it waited for the standby shows on the primary all the same. A
# reply that rests on such rows, and writes nothing, must wait as a commit would.
_AWAIT_STANDBY = Statement("await the standby", "SELECT pg_logical_emit_message(true, 'sayso', '')")


@dataclass(frozen=True, kw_only=True)
class Decided(Generic[T]):
    change: Change | None
    reply: T


def showing_run(change: RunChange) -> Decided[Run]:
    return Decided(change=change, reply=views.run(change))


async def perform(
    db: Db, target: Target, decide: Callable[[Loaded], Decided[T]], compute: Compute | None = None
) -> T:
    async def nothing(_: Loaded) -> None:
        return None

    return await perform_with(db, target, nothing, lambda loaded, _: decide(loaded), compute)


async def perform_with(
    db: Db,
    target: Target,
    read_more: Callable[[Loaded], Awaitable[M]],
    decide: Callable[[Loaded, M], Decided[T]],
    compute: Compute | None = None,
) -> T:
    """The first try takes no lock. After a conflict, tries wait their turn."""
    tries = 0

    async def load_decide_save() -> T:
        loaded = await load(db, target)
        more = await read_more(loaded)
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


async def _statement_for(db: Db, change: Change | None) -> Save:
    statement = Save(db)
    if isinstance(change, RunChange):
        await _settle_history(db, change)
    if change:
        await db.compute(lambda: statement.add_change(change))
    return statement


async def save_change(db: Db, change: Change) -> None:
    await (await _statement_for(db, change)).send()


async def save(db: Db, decided: Decided[T]) -> T:
    """Commit the change and the reply together."""
    statement = await _statement_for(db, decided.change)
    if db.repeatable:
        idempotency.keep(statement, db.repeatable, decided.reply)
    await (db.execute(_AWAIT_STANDBY) if statement.is_empty else statement.send())
    return decided.reply


async def transact(db: Db, work: Callable[[Db], Awaitable[T]]) -> T:
    """For keys, rules and webhooks: commit `work` with the events that it announces."""

    async def try_once() -> T:
        db.announced.clear()
        async with db.transaction():
            reply = await work(db)
            await publish(db)
            return await save(db, Decided(change=None, reply=reply))

    return await once(db, try_once)


async def publish(db: Db) -> None:
    """Write the events that have been announced so far."""
    statement = Save(db)
    statement.add_events(db.announced)
    await statement.send()
    db.announced.clear()


def _constraint_of(error: Exception) -> str | None:
    return getattr(error, "constraint_name", None)


async def once(db: Db, try_once: Callable[[], Awaitable[T]]) -> T:
    """Try until nothing conflicts.

    A repeated request fails or conflicts, and gets its first reply.
    """
    for _ in range(_MOST_TRIES):
        try:
            return await try_once()
        except (ApiError, asyncpg.UniqueViolationError, *_CONFLICT) as error:
            is_race = isinstance(error, _CONFLICT) or _constraint_of(error) in _RACED_FOR
            if isinstance(error, ApiError) and error.code == "unauthorized":
                raise
            if (first := await idempotency.first_reply(db)) is not None:
                await db.execute(_AWAIT_STANDBY)
                return cast(T, first)
            if not is_race:
                raise
    raise ApiError("unavailable", "Other requests kept changing this first. Send it again.")
