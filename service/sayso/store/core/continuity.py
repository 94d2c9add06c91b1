"""Finding out whether the database has gone back in time, and holding everything if it may have.

Two things tell. The database's identity changes with a restore or a failover. And each process
knows the marks of its own saves, which even a restored disk would lack. Every save fails on a
server that this process has not checked, so the check comes before any start, behind a pooler too.
"""

import dataclasses

import asyncpg
import structlog
from msgspec import Struct

from sayso.domain.caller import SYSTEM
from sayso.store.core import holds
from sayso.store.core.save import publish
from sayso.store.db.connection import Db
from sayso.store.db.marks import SERVER
from sayso.store.db.statement import Statement
from sayso.wire.holds import Lift, NewHold

log = structlog.get_logger()
# What `sayso_server_changed` raises.
ServerChanged = asyncpg.NoDataFoundError

_RESTORED = "The database has been restored or moved, so it may have forgotten calls that ran."
_FAILED_OVER = (
    "The database has failed over or been recovered, so it may have forgotten calls that ran."
)
_WRITES_LOST = "The database has lost writes that it had acknowledged."

_LOCK = Statement(
    "one check at a time", "SELECT pg_advisory_xact_lock(hashtext('sayso.continuity'))"
)
_LOOK = Statement(
    "which database this is",
    """SELECT database AS known_database, timeline AS known_timeline, sayso_timeline() AS timeline,
              concat_ws(' ', sayso_system_identifier(), gate.tableoid,
                        (SELECT oid FROM pg_database WHERE datname = current_database())
              ) AS database,
              ARRAY(SELECT mark FROM write_marks WHERE process = :process ORDER BY slot) AS marks
       FROM gate WHERE id""",
)
_REMEMBER = Statement(
    "note which database this is",
    "UPDATE gate SET database = :database, timeline = :timeline WHERE id",
)
# A replica leaves a mark every second, and takes its rows away when it stops.
_WERE_RUNNING = Statement(
    "the processes that were running",
    """SELECT DISTINCT process FROM write_marks
       WHERE process > '' AND written_at > (
           SELECT max(written_at) FROM write_marks WHERE process > '') - interval '15 s'""",
)
_OWN_HOLD = Statement(
    "Sayso's own hold",
    "SELECT id, awaited FROM holds WHERE lifted_at IS NULL AND covers_until IS NOT NULL FOR UPDATE",
)
_COVER = Statement(
    "make a hold cover every run so far",
    """UPDATE holds SET awaited = :awaited,
           covers_until = greatest(clock_timestamp(), (SELECT max(created_at) FROM runs))
       WHERE id = :id""",
)
_AWAIT = Statement("note who is awaited", "UPDATE holds SET awaited = :awaited WHERE id = :id")
_STORE_MARKS = Statement(
    "store a process's marks",
    """INSERT INTO write_marks (process, slot, mark)
       SELECT :process, place - 1, mark
       FROM unnest(:marks::bigint[]) WITH ORDINALITY AS own (mark, place)
       ON CONFLICT (process, slot) DO UPDATE
       SET mark = greatest(write_marks.mark, excluded.mark)""",
)
_SERVER = Statement(
    "which server this is", f"SELECT {SERVER} FROM write_marks WHERE process = :process LIMIT 1"
)
_LEAVE = Statement("forget a process", "DELETE FROM write_marks WHERE process = :process")
_FORGET_OLD = Statement(
    "forget processes that died",
    """DELETE FROM write_marks WHERE process = ANY (ARRAY(
           SELECT process FROM write_marks WHERE process > '' GROUP BY process
           HAVING max(written_at) < now() - interval '7 days'))""",
)


class _Found(Struct):
    known_database: str | None
    known_timeline: str | None
    database: str
    timeline: str
    marks: list[int]


class _OwnHold(Struct):
    id: str
    # None if only an admin can lift it.
    awaited: list[str] | None


async def verify(db: Db) -> None:
    """Call this outside any transaction. Afterwards this process can save on this server."""
    db = dataclasses.replace(db, caller=SYSTEM, announced=[])
    marks = db.marks
    acknowledged = [slot.acknowledged for slot in marks.slots]
    async with db.transaction():
        await db.execute(_LOCK)
        (found,) = await db.rows(_Found, _LOOK, process=marks.process)
        await _hold_if_replaced(db, found)
        has_all = len(found.marks) == len(acknowledged) and all(
            stored >= own for stored, own in zip(found.marks, acknowledged, strict=True)
        )
        if has_all:
            await _vouch(db)
        else:
            if marks.server is not None:
                await _hold(db, _WRITES_LOST, awaited=None)
            await db.execute(_STORE_MARKS, process=marks.process, marks=acknowledged)
        await publish(db)
        server = await db.value(_SERVER, process=marks.process)
    marks.server = server


async def _hold_if_replaced(db: Db, found: _Found) -> None:
    if (found.known_database, found.known_timeline) == (found.database, found.timeline):
        return
    if found.known_database == found.database:
        await _hold(db, _FAILED_OVER, awaited=await db.values(_WERE_RUNNING) or None)
    elif found.known_database is not None:
        await _hold(db, _RESTORED, awaited=None)
    await db.execute(_REMEMBER, database=found.database, timeline=found.timeline)


async def _hold(db: Db, reason: str, *, awaited: list[str] | None) -> None:
    """There is one such hold at a time. It lifts itself only if each of its causes allows that."""
    if earlier := await db.row(_OwnHold, _OWN_HOLD):
        hold_id = earlier.id
        awaited = awaited and earlier.awaited and sorted({*awaited, *earlier.awaited})
    else:
        hold_id = await holds.place(db, NewHold(reason))
    await db.execute(_COVER, id=hold_id, awaited=awaited)
    log.warning(
        "everything_held",
        reason=reason,
        may_lift_itself=awaited is not None,
        if_nothing_was_lost=f"sayso holds lift {hold_id} --nothing-lost",
        otherwise=f"sayso holds lift {hold_id} --lost",
    )


async def _vouch(db: Db) -> None:
    hold = await db.row(_OwnHold, _OWN_HOLD)
    if hold is None or db.marks.process not in (hold.awaited or []):
        return
    others = [each for each in hold.awaited or [] if each != db.marks.process]
    await db.execute(_AWAIT, id=hold.id, awaited=others)
    if not others:
        comment = "Every replica has found its last writes."
        await holds.lift(db, hold.id, Lift(comment=comment, nothing_lost=True))


async def leave(db: Db) -> None:
    """For a process that stops. If this write survives a failover, so have all its others."""
    await db.execute(_LEAVE, process=db.marks.process)


async def forget_old(db: Db) -> None:
    await db.execute(_FORGET_OLD)
