"""Reading the audit trail. `save` writes it."""

from datetime import datetime

from sayso.store.core import chain
from sayso.store.db.connection import Db
from sayso.store.db.scope import run_is_visible
from sayso.store.db.statement import Statement
from sayso.store.queries.listing import Window
from sayso.text import fold
from sayso.wire.base import Page
from sayso.wire.events import Event, types_matching

_BY_ID = Statement("events by id", f"SELECT {chain.COLUMNS} FROM events WHERE id = ANY (:ids)")
# No event outside these two positions is within the times.
_BOUNDS = Statement(
    "the part of the feed that two times can be in",
    """SELECT (SELECT position FROM chain WHERE latest < :since
               ORDER BY latest DESC, position DESC LIMIT 1),
              (SELECT position FROM chain WHERE latest >= :until::timestamptz + (
                   SELECT lag FROM chain ORDER BY position DESC LIMIT 1)
               ORDER BY latest, position LIMIT 1)""",
)
# The event that a row of the chain stands for, if it passes every filter.
_MATCH = f"""LATERAL (
    SELECT {chain.COLUMNS} FROM events WHERE id = event_id
    AND (:run_id::text IS NULL OR run_id || '' = :run_id)
    AND coalesce(type = ANY (:types), true) AND coalesce(lower(actor) = lower(:actor), true)
    AND coalesce(created_at >= :since, true) AND coalesce(created_at < :until, true)
    AND (:tenant::text IS NULL OR :tenant = coalesce(
        (SELECT tenant FROM runs WHERE id = run_id),
        (SELECT tenant FROM sessions WHERE id = events.session_id)))
    AND {run_is_visible("run_id")}
    LIMIT 1) AS event"""
_FOUND = f"position, hash, {chain.COLUMNS}"
_IN_ORDER = Statement(
    "list events",
    f"""SELECT {_FOUND} FROM chain, {_MATCH} WHERE position > :after AND position <= :through
        ORDER BY position LIMIT :limit""",
)
_BY_TAG = Statement(
    "list events that have one of some tags",
    f"""SELECT {_FOUND} FROM (
            SELECT unnest(:tags::text[]) WHERE :leading_actor::text IS NULL
            UNION ALL SELECT sayso_actor_tag(:leading_actor)) AS tags (wanted), LATERAL (
            SELECT {_FOUND} FROM chain_tags, unnest(positions) AS place, LATERAL (
                SELECT position, event_id, hash FROM chain WHERE position = place LIMIT 1) AS link,
                {_MATCH}
            WHERE tag = wanted AND last_position > :after AND last_position <= :through
              AND place > :after
            ORDER BY last_position, place LIMIT :limit) AS found
        ORDER BY position LIMIT :limit""",
)


async def by_id(db: Db, ids: list[str]) -> dict[str, Event]:
    """Without hashes, which may come between two attempts at a delivery."""
    found = map(chain.read_event, await db.records(_BY_ID, ids=ids))
    return {event.id: chain.without_proof(event) for event in found}


async def search(
    db: Db,
    window: Window,
    *,
    run_id: str | None = None,
    type: str | None = None,
    actor: str | None = None,
    tenant: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> Page[Event]:
    """On an empty page, `next_cursor` is the end of the feed, so that nothing is searched twice."""
    end = (await chain.catch_up(db)).events
    types = types_matching(type) if type else None
    actor = actor and actor.strip()
    first = last = None
    if since or until:
        ((first, last),) = await db.records(_BOUNDS, since=since, until=until)
    # The search starts from the filter that is likely to match the least.
    tags = [f"agent:{agent}" for agent in db.caller.agents or []]
    tags = [f"type:{each}" for each in types] if types else tags
    tenant = None if tenant is None else fold(tenant)
    tenants = db.caller.tenants if tenant is None else [tenant]
    tags = [f"tenant:{each}" for each in tenants] if tenants else tags
    tags = tags if run_id is None else [f"run:{run_id}"]
    records = await db.records(
        _BY_TAG if tags or actor else _IN_ORDER,
        tags=sorted(set(tags)),
        leading_actor=actor if run_id is None and actor and not tenants else None,
        after=max(window.after or 0, first or 0),
        through=min(end, last or end),
        limit=window.limit,
        run_id=run_id,
        types=types,
        actor=actor,
        tenant=tenant,
        since=since,
        until=until,
    )
    cursor = records[-1]["position"] if records else max(end, window.after or 0)
    found = [chain.read_event(record) for record in records]
    shown = [chain.without_proof(each) for each in found] if db.caller.is_limited else found
    return Page(shown, str(cursor))
