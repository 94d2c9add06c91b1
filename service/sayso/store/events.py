"""Reading the audit trail. `save` writes it."""

from datetime import datetime

from msgspec.structs import replace

from sayso.store import audit
from sayso.store.connection import Db
from sayso.store.listing import Listing, Window
from sayso.store.statement import Statement
from sayso.wire.base import Page
from sayso.wire.events import Event, types_matching

_BY_ID = Statement("events by id", f"SELECT {audit.COLUMNS} FROM events WHERE id = ANY (:ids)")
_LIST = Listing(
    name="list events",
    columns=audit.COLUMNS,
    source="events",
    order="position",
    condition="position IS NOT NULL",
    filters={
        "run_id": "run_id = :run_id",
        "types": "type = ANY (:types)",
        "actor": "lower(actor) = lower(:actor)",
        "since": "created_at >= :since",
        "until": "created_at < :until",
        "visible_agents": "(SELECT agent FROM runs WHERE id = run_id) = ANY (:visible_agents)",
    },
)


async def by_id(db: Db, ids: list[str]) -> dict[str, Event]:
    """Without hashes, which may come between two attempts at a delivery."""
    return {
        record["id"]: replace(audit.read_event(record), hash=None)
        for record in await db.records(_BY_ID, ids=ids)
    }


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
    head = (await audit.place(db)).events
    found = await _LIST.page(
        db,
        window,
        run_id=run_id,
        visible_agents=db.caller.agents,
        types=types_matching(type) if type else None,
        actor=actor and actor.strip(),
        since=since,
        until=until,
    )
    cursor = (
        str(found.records[-1]["cursor"]) if found.records else str(max(head, window.after or 0))
    )
    return Page([audit.read_event(record) for record in found.records], cursor)
