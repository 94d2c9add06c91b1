"""Reading the audit trail. `Tx.emit` writes it."""

import json
from datetime import datetime

from sayso.store.db import Row, Tx
from sayso.store.listing import Window, page
from sayso.wire.base import Page
from sayso.wire.events import Event, types_matching

# Give committed events their place in the feed. Transactions commit out of order, so a number taken at
# insert could appear behind a reader's cursor. A place is given only after commit, by one writer at a time.
# The two statements share a transaction, and the second sees what the last lock holder placed.
_PLACE = """
SELECT pg_advisory_xact_lock(hashtext('sayso.feed'));
UPDATE events SET position = placed.position FROM (
    SELECT id, row_number() OVER (ORDER BY number)
               + (SELECT coalesce(max(position), 0) FROM events WHERE position IS NOT NULL) AS position
    FROM events WHERE position IS NULL
) AS placed WHERE events.id = placed.id AND events.position IS NULL
"""


async def place(tx: Tx) -> None:
    await tx.db.execute(_PLACE)


def event_of(row: Row) -> Event:
    return Event(row["id"], row["type"], row["created_at"], row["actor"], row["sequence"], json.loads(row["data"]))


async def search(
    tx: Tx,
    window: Window,
    run_id: str | None = None,
    type: str | None = None,
    actor: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> Page[Event]:
    await place(tx)
    filters = {
        "position >= ?": 1,
        "run_id = ?": run_id,
        "type = ANY (?)": types_matching(type) if type else None,
        "lower(actor) = lower(?)": actor and actor.strip(),
        "created_at >= ?": since,
        "created_at < ?": until,
    }
    rows, _ = await page(tx, "SELECT * FROM events", filters, window, by="position")
    return Page([event_of(row) for row in rows], str(rows[-1]["position"]) if rows else None)
