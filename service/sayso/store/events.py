"""Reading the audit trail. `save` writes it."""

import json
import math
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
    FROM (SELECT id, number FROM events WHERE position IS NULL ORDER BY number LIMIT 5000) AS oldest
) AS placed WHERE events.id = placed.id AND events.position IS NULL
"""
_FEED = Statement(
    "the state of the feed",
    """SELECT (SELECT coalesce(max(position), 0) FROM events WHERE position IS NOT NULL) AS head,
              (SELECT min(number) FROM events WHERE position IS NULL) AS oldest_unplaced,
              (SELECT max(number) FROM events WHERE position IS NULL) AS newest_unplaced""",
)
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


async def place(db: Db) -> int:
    """Gives the feed's last position. What had been committed before this call is within it."""
    (state,) = await db.records(_FEED)
    target = state["newest_unplaced"]
    while target is not None and (state["oldest_unplaced"] or math.inf) <= target:
        await db.script(_PLACE)
        (state,) = await db.records(_FEED)
    return int(state["head"])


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
    """On an empty page, `next_cursor` is the end of the feed, so that nothing is searched twice."""
    head = await place(db)
    found = await _LIST.page(
        db,
        window,
        run_id=run_id,
        types=types_matching(type) if type else None,
        actor=actor and actor.strip(),
        since=since,
        until=until,
    )
    cursor = (
        str(found.records[-1]["cursor"]) if found.records else str(max(head, window.after or 0))
    )
    return Page([_event(record) for record in found.records], cursor)
