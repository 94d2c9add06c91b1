"""Load, decide, save: how every change is made."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Generic, TypeVar, cast

import asyncpg

from sayso.domain import views
from sayso.domain.change import Change, RunChange
from sayso.domain.session import NeedsWholeRecord
from sayso.errors import ApiError
from sayso.store import idempotency
from sayso.store.connection import Db
from sayso.store.load import Loaded, Target, load, lock
from sayso.store.records import Depth
from sayso.store.save import Save
from sayso.wire.runs import Run

T = TypeVar("T")

# How a save fails when another request has come first.
CONFLICT = (asyncpg.SerializationError, asyncpg.UniqueViolationError, asyncpg.DeadlockDetectedError)
_MOST_TRIES = 8


@dataclass(frozen=True, kw_only=True)
class Decided(Generic[T]):
    changes: Sequence[Change]
    reply: T


def showing_run(change: RunChange) -> Decided[Run]:
    return Decided(changes=[change], reply=views.run(change))


async def perform(db: Db, target: Target, decide: Callable[[Loaded], Decided[T]]) -> T:
    """The first try takes no lock: two round trips. After a conflict, tries wait their turn."""
    tries = 0

    async def try_once() -> T:
        nonlocal tries
        tries += 1
        if tries == 1:
            return await save(db, await load_and_decide(db, target, decide))
        async with db.transaction():
            await lock(db, target)
            return await save(db, await load_and_decide(db, target, decide))

    return await once(db, try_once)


async def load_and_decide(
    db: Db, target: Target, decide: Callable[[Loaded], Decided[T]]
) -> Decided[T]:
    async def decided(target: Target) -> Decided[T]:
        loaded = await load(db, target)
        return await asyncio.to_thread(decide, loaded) if db.is_heavy else decide(loaded)

    try:
        return await decided(target)
    except NeedsWholeRecord:
        return await decided(dataclasses.replace(target, depth=Depth.WHOLE))


async def save_change(db: Db, change: Change) -> None:
    statement = Save(db)
    statement.add_change(change)
    await statement.send()


async def save(db: Db, decided: Decided[T]) -> T:
    """Commit the changes and the reply together."""
    async with db.transaction() if len(decided.changes) > 1 else nullcontext():
        for change in decided.changes[:-1]:
            await save_change(db, change)
        statement = Save(db)
        for change in decided.changes[-1:]:
            if db.is_heavy:
                await asyncio.to_thread(statement.add_change, change)
            else:
                statement.add_change(change)
        if db.repeatable:
            idempotency.keep(statement, db.repeatable, decided.reply)
        await statement.send()
    return decided.reply


async def transact(db: Db, work: Callable[[Db], Awaitable[T]]) -> T:
    """For keys, rules and webhooks: commit `work` with the events that it announces."""

    async def try_once() -> T:
        db.announced.clear()
        async with db.transaction():
            reply = await work(db)
            await publish(db)
            return await save(db, Decided(changes=[], reply=reply))

    return await once(db, try_once)


async def publish(db: Db) -> None:
    """Write the events that have been announced so far."""
    statement = Save(db)
    statement.add_events(db.announced)
    await statement.send()
    db.announced.clear()


async def once(db: Db, try_once: Callable[[], Awaitable[T]]) -> T:
    """Try until nothing conflicts.

    A repeated request fails or conflicts, and gets its first reply.
    """
    for _ in range(_MOST_TRIES):
        try:
            return await try_once()
        except (ApiError, *CONFLICT) as error:
            is_refusal = isinstance(error, ApiError)
            if isinstance(error, ApiError) and error.code == "unauthorized":
                raise
            if (first := await idempotency.first_reply(db)) is not None:
                return cast(T, first)
            if is_refusal:
                raise
    raise ApiError("unavailable", "Other requests kept changing this first. Send it again.")
