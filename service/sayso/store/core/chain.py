"""Giving committed events their place in the feed, and their hash.

Transactions commit out of order, so a number taken at insert could appear behind a reader's cursor.
A place is given after the commit, by one process at a time. No writer of events waits for that.
"""

import json
from datetime import datetime, timedelta

from asyncpg import Record
from msgspec import Struct
from msgspec.structs import replace

from sayso.domain.audit import BEFORE_THE_FIRST, link
from sayso.domain.event_privacy import DIGESTS, NAMES
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement
from sayso.wire.events import Checkpoint, Event

_SAVES_A_BATCH = 200
COLUMNS = """id, type, created_at, actor, sequence, data,
    name_salt, digest_salt, name_hash, digest_hash"""

_END = Statement(
    "the end of the chain",
    """SELECT position, hash, latest, lag, EXISTS (SELECT FROM unchained) AS others_wait
       FROM (SELECT) AS always LEFT JOIN (
           SELECT position, hash, latest, lag FROM chain ORDER BY position DESC LIMIT 1
       ) AS last ON true""",
)
_LOCK = Statement("lock the chain", "SELECT pg_advisory_xact_lock(hashtext('sayso.feed'))")
_TAKE = Statement(
    "take the next events to chain",
    f"""WITH taken AS (
            DELETE FROM unchained WHERE number = ANY (ARRAY(
                SELECT number FROM unchained ORDER BY number LIMIT {_SAVES_A_BATCH}))
            RETURNING number, event_ids)
        SELECT {COLUMNS} FROM taken, unnest(event_ids) WITH ORDINALITY AS saved (event_id, place),
            LATERAL (SELECT {COLUMNS} FROM events WHERE id = event_id LIMIT 1) AS event
        ORDER BY number, place""",
)
_APPEND = Statement(
    "chain events",
    """WITH links AS (
           INSERT INTO chain (position, event_id, hash, latest, lag)
           SELECT :after::bigint + place, id, hash,
                  CASE WHEN place = cardinality(:ids::text[]) THEN :latest::timestamptz END,
                  CASE WHEN place = cardinality(:ids::text[]) THEN :lag::interval END
           FROM unnest(:ids::text[], :hashes::text[]) WITH ORDINALITY AS new (id, hash, place)
           RETURNING position, event_id)
       INSERT INTO chain_tags (tag, last_position, positions)
       SELECT tag, max(position), array_agg(position ORDER BY position) FROM links, LATERAL (
           SELECT tag FROM events, sayso_tags(events) AS tag WHERE id = event_id OFFSET 0) AS tags
       GROUP BY tag""",
)


class _End(Struct):
    """The chain's last row, which an empty chain lacks."""

    position: int | None
    hash: str | None
    latest: datetime | None
    lag: timedelta | None
    others_wait: bool

    @property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.position or 0, self.hash or BEFORE_THE_FIRST)


def _by_kind(names: object, digests: object) -> dict[str, str]:
    return {kind: str(value) for kind, value in ((NAMES, names), (DIGESTS, digests)) if value}


def read_event(record: Record) -> Event:
    return Event(
        id=record["id"],
        type=record["type"],
        timestamp=record["created_at"],
        actor=record["actor"],
        sequence=record["sequence"],
        data=json.loads(record["data"]),
        hash=record.get("hash"),
        salts=_by_kind(record["name_salt"], record["digest_salt"]),
        erased=_by_kind(record["name_hash"], record["digest_hash"]),
    )


def without_proof(event: Event) -> Event:
    return replace(event, hash=None, salts={}, erased={})


async def _end(db: Db) -> _End:
    (end,) = await db.rows(_End, _END)
    return end


async def _chain_a_batch(db: Db) -> int:
    async with db.transaction():
        await db.execute(_LOCK)
        if not (events := [read_event(record) for record in await db.records(_TAKE)]):
            return 0
        end = await _end(db)
        hashes = [end.checkpoint.hash]
        latest = end.latest or events[0].timestamp
        lag = end.lag or timedelta()
        for event in events:
            hashes.append(link(hashes[-1], event))
            latest = max(latest, event.timestamp)
            lag = max(lag, latest - event.timestamp)
        await db.execute(
            _APPEND,
            after=end.checkpoint.events,
            ids=[event.id for event in events],
            hashes=hashes[1:],
            latest=latest,
            lag=lag,
        )
    return len(events)


async def catch_up(db: Db) -> Checkpoint:
    """Gives the end of the feed. All that had been committed before this call is within it."""
    if not (end := await _end(db)).others_wait:
        return end.checkpoint
    while await _chain_a_batch(db) >= _SAVES_A_BATCH:
        pass
    return (await _end(db)).checkpoint


async def checkpoint(db: Db) -> Checkpoint:
    db.caller.require_unlimited("the trail is")
    return await catch_up(db)
