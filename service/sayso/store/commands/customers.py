"""Erasing a customer: the content of their runs and sessions, and every name that leads to them."""

import time
from collections import defaultdict
from dataclasses import dataclass
from functools import partial

from msgspec import Struct

from sayso.domain import event_privacy
from sayso.domain.sessions.session import SessionName
from sayso.errors import ApiError
from sayso.store.commands import erasure
from sayso.store.content import search_index
from sayso.store.content.search_terms import Hasher
from sayso.store.core import chain
from sayso.store.core.perform import transact
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement
from sayso.store.queries.finding import Wanted
from sayso.text import fold
from sayso.wire.erasures import Customer, Erasure

_SECONDS_A_REQUEST = 5
# A run that has ended keeps a subject while one of its calls is in doubt.
_RUNS = "SELECT id, session_id, ended_at IS NULL OR subjects IS NOT NULL AS is_open FROM runs"
_BY_TERM = Statement(
    "a customer's runs",
    f"""{_RUNS} WHERE id = ANY (ARRAY(SELECT run_id FROM search_terms WHERE term = :term))
        AND (:tenant::text IS NULL OR tenant = :tenant)""",
)
_OF_TENANT = Statement("a tenant's runs", f"{_RUNS} WHERE tenant = :tenant")
_OF_SESSIONS = Statement("the runs of sessions", f"{_RUNS} WHERE session_id = ANY (:ids)")
_SESSIONS = Statement(
    "sessions to erase",
    """SELECT id, name, tenant FROM sessions WHERE id = ANY (:ids)
       UNION SELECT id, name, tenant FROM sessions WHERE tenant = :tenant AND tenant <> ''""",
)
_UNSALTED = Statement(
    "count events that cannot be cleared",
    """SELECT (SELECT count(*) FROM events WHERE run_id = ANY (:run_ids)
               AND name_salt IS NULL AND name_hash IS NULL)
            + (SELECT count(*) FROM events WHERE run_id IS NULL AND cardinality(:names::text[]) > 0
               AND name_salt IS NULL AND name_hash IS NULL AND starts_with(type, 'session.')
               AND data::json ->> 'session_id' = ANY (:names))""",
)
_NAMES = Statement(
    "the names on a run",
    """SELECT requested_by, (SELECT name FROM sessions WHERE id = session_id)
       FROM runs WHERE id = :run_id FOR NO KEY UPDATE""",
)
_FORGET_NAMES = Statement(
    "take the names off a run",
    """WITH calls AS (
           UPDATE approvals SET requester = NULL, tenant = CASE WHEN :keeps_tenant THEN tenant END,
               decided_by = CASE WHEN starts_with(decided_by[1], 'user:')
                                 THEN ARRAY[:erased_user::text] ELSE decided_by END
           WHERE run_id = :run_id RETURNING id, number),
       confirmations AS (
           UPDATE votes SET voter = :erased_user, person = :erased_user
           WHERE approval_id = ANY (ARRAY(SELECT id FROM calls)) AND starts_with(voter, 'user:')),
       run AS (
           UPDATE runs SET requested_by = NULL, session_id = NULL, revision = revision + 1,
               tenant = CASE WHEN :keeps_tenant THEN tenant END,
               tenant_name = CASE WHEN :keeps_tenant THEN tenant_name END
           WHERE id = :run_id RETURNING number)
       DELETE FROM search_terms WHERE term = ANY (:terms) AND run_id = :run_id
       AND number = ANY (ARRAY(SELECT number FROM calls UNION SELECT number FROM run))""",
)
_DELETE_SESSION = Statement("delete a session", "DELETE FROM sessions WHERE id = :id")
_FORGET_TENANT = Statement(
    "forget a tenant that has no run left",
    """DELETE FROM chain_tags WHERE tag = 'tenant:' || :tenant
       AND NOT EXISTS (SELECT FROM runs WHERE tenant = :tenant)""",
)


class _Run(Struct):
    id: str
    session_id: str | None
    is_open: bool


@dataclass(frozen=True, kw_only=True)
class _Piece:
    """What is erased in one transaction: a run, or a session with all its runs."""

    run_ids: list[str]
    session_id: str | None = None
    session: SessionName | None = None


async def _own_runs(db: Db, customer: Customer, tenant: str | None) -> list[_Run]:
    pairs = [customer.metadata] if customer.metadata else []
    wanted = Wanted(requested_by=customer.requested_by, metadata=pairs)
    for term in wanted.terms(Hasher(db.vault.search_secret, "run")):
        await search_index.require_complete(db)
        return await db.rows(_Run, _BY_TERM, term=term, tenant=tenant)
    return await db.rows(_Run, _OF_TENANT, tenant=tenant)


async def _pieces(
    db: Db, own: list[_Run], whole_tenant: str | None
) -> tuple[list[_Piece], set[str]]:
    """Also gives the ids of the open runs that are in the way."""
    own_ids = {run.id for run in own}
    session_ids = list({run.session_id for run in own if run.session_id})
    by_session = defaultdict(list)
    for run in await db.rows(_Run, _OF_SESSIONS, ids=session_ids):
        by_session[run.session_id].append(run)
    open_ids = {run.id for run in own if run.is_open}
    alone = [run for run in own if run.session_id is None]
    pieces = []
    for session_id, name, tenant in await db.records(
        _SESSIONS, ids=session_ids, tenant=whole_tenant
    ):
        runs = by_session[session_id]
        in_the_way = {run.id for run in runs if run.is_open}
        open_ids |= in_the_way
        if not in_the_way:
            session = SessionName(name, tenant or None)
            run_ids = [run.id for run in runs]
            pieces.append(_Piece(run_ids=run_ids, session_id=session_id, session=session))
        elif in_the_way & own_ids:  # that run will lead a later erasure to the session
            alone += [run for run in runs if run.id in own_ids]
    return pieces + [_Piece(run_ids=[run.id]) for run in alone if not run.is_open], open_ids


async def _forget_names(db: Db, run_id: str, *, keeps_tenant: bool) -> None:
    ((requested_by, session_name),) = await db.records(_NAMES, run_id=run_id)
    terms = []
    for hasher in (Hasher(db.vault.search_secret, "run"), Hasher(db.vault.search_secret, "call")):
        terms += hasher.terms(
            requested_by=requested_by, session_id=session_name, metadata={}
        ).lasting
    await db.execute(
        _FORGET_NAMES,
        run_id=run_id,
        terms=terms,
        keeps_tenant=keeps_tenant,
        erased_user=event_privacy.ERASED_USER,
    )
    await erasure.clear_events(db, event_privacy.KINDS, run_id=run_id)


async def _erase(db: Db, piece: _Piece, *, keeps_tenant: bool) -> None:
    if piece.session is None:
        (run_id,) = piece.run_ids
        await erasure.erase_content(db, run_id)
        await _forget_names(db, run_id, keeps_tenant=keeps_tenant)
        return
    await erasure.erase_conversation(db, piece.session)
    for run in await db.rows(_Run, _OF_SESSIONS, ids=[piece.session_id]):
        await _forget_names(db, run.id, keeps_tenant=keeps_tenant)
    await erasure.clear_events(db, event_privacy.KINDS, session_id=piece.session_id)
    await db.execute(_DELETE_SESSION, id=piece.session_id)


async def _erase_for_a_while(db: Db, pieces: list[_Piece], *, keeps_tenant: bool) -> list[_Piece]:
    """Gives those that were erased."""
    deadline = time.monotonic() + _SECONDS_A_REQUEST
    erased = []
    for piece in pieces:
        try:
            await transact(db, partial(_erase, piece=piece, keeps_tenant=keeps_tenant))
        except ApiError as error:
            if error.code not in ("session_busy", "run_open", "not_found"):
                raise
            continue  # it has changed since the plan was made, and the next request sees how
        erased.append(piece)
        if time.monotonic() > deadline:
            break
    return erased


async def erase(db: Db, customer: Customer) -> Erasure:
    """It is safe to repeat, so its reply is not kept."""
    tenant = customer.tenant and fold(customer.tenant)
    whole_tenant = None if customer.requested_by or customer.metadata else tenant
    own = await _own_runs(db, customer, tenant)
    pieces, open_ids = await _pieces(db, own, whole_tenant)
    done = pieces
    if not customer.dry_run:
        done = await _erase_for_a_while(db, pieces, keeps_tenant=whole_tenant is None)
        await chain.catch_up(db)
        await db.execute(_FORGET_TENANT, tenant=whole_tenant)
    run_ids = {run_id for piece in done for run_id in piece.run_ids}
    sessions = [piece.session for piece in done if piece.session]
    # Only a session without a tenant can be older than the salts.
    names = [session.name for session in sessions if session.tenant is None]
    return Erasure(
        runs=len(run_ids),
        others_runs=len(run_ids - {run.id for run in own}),
        sessions=len(sessions),
        events_not_cleared=await db.value(_UNSALTED, run_ids=list(run_ids), names=names),
        open_run_ids=sorted(open_ids),
        is_finished=len(done) == len(pieces),
    )
