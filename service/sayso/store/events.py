"""Reading the audit trail. `save` writes it."""

import json
from datetime import datetime

from asyncpg import Record

from sayso.store.connection import Db
from sayso.store.listing import Listing, Window
from sayso.store.statement import Statement
from sayso.wire.base import Page
from sayso.wire.events import Event, types_matching

_COLUMNS = "id, type, created_at, actor, sequence, data"

# Give committed events their place in the feed. Transactions commit out of order, so a number
# taken at insert could appear behind a reader's cursor. A place is given only after commit, by one
# writer at a time. The statements share a transaction, and the last sees what others have placed.
_PLACE = """/* place events in the feed */
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
SELECT pg_advisory_xact_lock(hashtext('sayso.feed'));
UPDATE events SET position = placed.position FROM (
    SELECT id, row_number() OVER (ORDER BY number) + (
        SELECT coalesce(max(position), 0) FROM events WHERE position IS NOT NULL) AS position
    FROM events WHERE position IS NULL
) AS placed WHERE events.id = placed.id AND events.position IS NULL
"""
_BY_ID = Statement("events by id", f"SELECT {_COLUMNS} FROM events WHERE id = ANY (:ids)")
_LIST = Listing(
    name="list events",
    columns=_COLUMNS,
    source="events",
    order="position",
    condition="position IS NOT NULL",
    filters={
        "run_id": "run_id = :run_id",
        "types": "type = ANY (:types)",
        "actor": "lower(actor) = lower(:actor)",
        "since": "created_at >= :since",
        "until": "created_at < :until",
    },
)


async def place(db: Db) -> None:
    await db.connection.execute(_PLACE)


def _event(record: Record) -> Event:
    return Event(
        id=record["id"],
        type=record["type"],
        timestamp=record["created_at"],
        actor=record["actor"],
        sequence=record["sequence"],
        data=json.loads(record["data"]),
    )


async def by_id(db: Db, ids: list[str]) -> dict[str, Event]:
    return {record["id"]: _event(record) for record in await db.records(_BY_ID, ids=ids)}


async def search(
    db: Db,
    window: Window,
    *,
    run_id: str | None = None,
    type: str | None = None,
    actor: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> Page[Event]:
    await place(db)
    found = await _LIST.page(
        db,
        window,
        run_id=run_id,
        types=types_matching(type) if type else None,
        actor=actor and actor.strip(),
        since=since,
        until=until,
    )
    cursor = str(found.records[-1]["cursor"]) if found.records else None
    return Page([_event(record) for record in found.records], cursor)
