"""Erasing content: on request, and once the retention has passed."""

from collections.abc import Collection
from contextlib import suppress

import zstandard

from sayso.domain import event_privacy, views
from sayso.domain.change import RunRecord
from sayso.domain.runs import endings
from sayso.domain.runs.run import NO_OUTCOME, Outcome
from sayso.domain.sessions import provider_conversation, session_rules
from sayso.domain.sessions.session import SessionName
from sayso.errors import ApiError
from sayso.store.core import chain, idempotency, transcripts
from sayso.store.core.load import RUN, SESSION, load, lock
from sayso.store.core.parts.part import as_json
from sayso.store.core.perform import save_change, transact
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement
from sayso.wire.base import encode
from sayso.wire.runs import Run
from sayso.wire.sessions import Session

_UNERASED = "SELECT id FROM runs WHERE ended_at IS NOT NULL AND erased_at IS NULL"
_CUTOFF = "now() - make_interval(secs => :seconds)"

_OF_SESSION = Statement(
    "a session's unerased runs",
    f"{_UNERASED} AND session_id = :session_id ORDER BY number FOR NO KEY UPDATE",
)
_PAST_RETENTION = Statement(
    "runs past the retention",
    f"{_UNERASED} AND ended_at < {_CUTOFF} AND id <> ALL (:but) "
    "AND NOT needs_admin ORDER BY ended_at LIMIT 2000",
)
_FORGET_DELIVERIES = Statement(
    "forget old deliveries",
    f"""DELETE FROM deliveries WHERE ctid = ANY (ARRAY (
            SELECT ctid FROM deliveries WHERE status = 'delivered' AND created_at < {_CUTOFF}
            LIMIT 50000 FOR UPDATE SKIP LOCKED))""",
)

_EVENTS = Statement(
    "the events of a run or a session",
    f"""SELECT {chain.COLUMNS} FROM events WHERE run_id = :run_id OR session_id = :session_id
        FOR NO KEY UPDATE""",
)
_CLEAR_EVENTS = Statement(
    "clear events",
    """UPDATE events SET (actor, data, name_salt, digest_salt, name_hash, digest_hash) = (
           SELECT actor, data, (salts ->> 'names')::uuid, (salts ->> 'digests')::uuid,
                  erased ->> 'names', erased ->> 'digests'
           FROM jsonb_to_record(:events::jsonb -> id)
           AS new (actor text, data text, salts jsonb, erased jsonb)),
           session_id = NULL
       WHERE id = ANY (:ids)""",
)


async def clear_events(
    db: Db, kinds: Collection[str], *, run_id: str | None = None, session_id: str | None = None
) -> None:
    """In a transaction."""
    rows = {}
    for record in await db.records(_EVENTS, run_id=run_id, session_id=session_id):
        event = chain.read_event(record)
        if (new := event_privacy.cleared(event, kinds)).salts != event.salts:
            data = encode(new.data).decode()
            rows[new.id] = {
                "actor": new.actor,
                "data": data,
                "salts": new.salts,
                "erased": new.erased,
            }
    await db.execute(_CLEAR_EVENTS, ids=list(rows), events=as_json(rows))


async def _kept_outcome(db: Db, record: RunRecord) -> Outcome:
    """Damaged content must not stand in the way of its own erasure."""
    with suppress(ValueError, zstandard.ZstdError, ApiError):
        session = record.session
        if session and (
            last := await transcripts.of_newest_turn(db, session, only_run_id=record.run.id)
        ):
            return Outcome(unsent=provider_conversation.kept_through_erasure(last))
    return NO_OUTCOME


async def erase_content(db: Db, run_id: str) -> Run:
    """In a transaction."""
    loaded = await load(db, RUN.of(run_id=run_id))
    change = endings.erase(loaded.run, loaded.context, await _kept_outcome(db, loaded.run))
    await save_change(db, change)
    await clear_events(db, [event_privacy.DIGESTS], run_id=run_id)
    return views.run(change)


async def erase_run(db: Db, run_id: str) -> Run:
    async def erase(db: Db) -> Run:
        await lock(db, RUN.of(run_id=run_id))
        return await erase_content(db, run_id)

    return await transact(db, erase)


async def erase_conversation(db: Db, name: SessionName) -> Session:
    """In a transaction. Its runs go too: their snapshots and steps hold the same conversation."""
    await lock(db, SESSION.named(name))
    loaded = await load(db, SESSION.named(name))
    change = session_rules.erase(loaded.session, loaded.found_run, loaded.context)
    for run_id in await db.values(_OF_SESSION, session_id=loaded.session.id):
        await erase_content(db, run_id)
    await idempotency.erase_about(db, name.as_text)
    await save_change(db, change)
    return views.session_after(change)


async def past_retention(db: Db, *, but: list[str]) -> list[str]:
    """Some of the runs that ended longer ago than the retention."""
    days = db.settings.retention_days
    return await db.values(_PAST_RETENTION, seconds=days * 86400, but=but) if days else []


async def forget_old_deliveries(db: Db) -> None:
    if days := db.settings.retention_days:
        await db.execute(_FORGET_DELIVERIES, seconds=days * 86400)
