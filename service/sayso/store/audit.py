"""Giving committed events their place in the feed, and their hash.

Transactions commit out of order, so a number taken at insert could appear behind a reader's cursor.
A place is given after the commit, by one process at a time. No writer of events waits for that.
"""

import json

from asyncpg import Record

from sayso.domain.audit import BEFORE_THE_FIRST, link
from sayso.errors import ApiError
from sayso.store.connection import Db
from sayso.store.statement import Statement
from sayso.wire.events import Checkpoint, Event

_BATCH = 2000
COLUMNS = "id, type, created_at, actor, sequence, data, hash"
_END = 2**62

_LAST = Statement(
    "the last event of the feed",
    """SELECT position, hash, EXISTS (SELECT FROM events WHERE hash IS NULL) AS others_wait
       FROM (SELECT) AS always LEFT JOIN (
           SELECT position, hash FROM events WHERE position < :before
           ORDER BY position DESC LIMIT 1) AS last ON true""",
)
_LOCK = Statement("lock the feed", "SELECT pg_advisory_xact_lock(hashtext('sayso.feed'))")
# Events from before there were hashes have their positions already, and come first.
_UNCHAINED = Statement(
    "events with no hash",
    f"""SELECT position, {COLUMNS} FROM events WHERE hash IS NULL
        ORDER BY position, number LIMIT {_BATCH}""",
)
_CHAIN = Statement(
    "chain events",
    """UPDATE events SET position = (:links::jsonb -> id ->> 0)::bigint, hash = :links -> id ->> 1
       WHERE id = ANY (:ids)""",
)


def read_event(record: Record) -> Event:
    return Event(
        id=record["id"],
        type=record["type"],
        timestamp=record["created_at"],
        actor=record["actor"],
        sequence=record["sequence"],
        data=json.loads(record["data"]),
        hash=record["hash"],
    )


async def _last_before(db: Db, position: int) -> tuple[Checkpoint, bool]:
    """Also gives whether any event has no hash yet."""
    (last,) = await db.records(_LAST, before=position)
    return Checkpoint(last["position"] or 0, last["hash"] or BEFORE_THE_FIRST), last["others_wait"]


async def _chain_some(db: Db) -> int:
    async with db.transaction():
        await db.execute(_LOCK)
        if not (waiting := await db.records(_UNCHAINED)):
            return 0
        last, _ = await _last_before(db, waiting[0]["position"] or _END)
        links = {}
        for record in waiting:
            position = record["position"] or last.events + 1
            last = Checkpoint(position, link(last.hash, read_event(record)))
            links[record["id"]] = [position, last.hash]
        await db.execute(_CHAIN, ids=list(links), links=json.dumps(links))
    return len(waiting)


async def place(db: Db) -> Checkpoint:
    """Gives the end of the feed. All that had been committed before this call is within it."""
    last, others_wait = await _last_before(db, _END)
    if not others_wait:
        return last
    while await _chain_some(db) == _BATCH:
        pass
    last, _ = await _last_before(db, _END)
    return last


async def checkpoint(db: Db) -> Checkpoint:
    if db.caller.agents is not None:
        raise ApiError(
            "forbidden",
            "A key that is limited to some agents sees only part of the trail. "
            "Use one with no such limit.",
        )
    return await place(db)
