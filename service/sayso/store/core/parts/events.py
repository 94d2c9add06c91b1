"""Writing events, and a request's reply."""

from typing import Self

from sayso.domain.runs.claiming import Routing
from sayso.domain.runs.run import Run
from sayso.store.core.parts.part import CHANNEL, Part


class RunSignal(Routing, frozen=True, kw_only=True):
    """Where a run stands, for the replicas that wake its waiters."""

    status: str
    delay_seconds: float

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(
            id=run.id,
            status=run.status,
            agent=run.agent,
            agent_version=run.agent_version,
            schema_version=run.schema_version,
            lost_worker=run.lost_worker,
            needs=run.needs,
            tenant=run.tenant,
            format=run.format,
            delay_seconds=((run.ready_at or run.updated_at) - run.updated_at).total_seconds(),
        )


class InsertEvents(Part, kw_only=True):
    """An event and its deliveries commit together."""

    events: str
    event_ids: list[str]
    revision: int
    signal: str

    SQL = """
    new_events AS (
        INSERT INTO events (id, type, actor, run_id, sequence, data, session_id, run_revision)
        SELECT id, type, actor, run_id, sequence, data, session_id, :revision::bigint
        FROM json_to_recordset(:events) AS new (
            id text, type text, actor text, run_id text, sequence int, data text, session_id text)),
    to_chain AS (INSERT INTO unchained (event_ids) VALUES (:event_ids))"""
    SELECTED = f"""
    pg_notify('{CHANNEL}', :signal),
    CASE WHEN EXISTS (SELECT FROM webhooks WHERE number > 0)
         THEN sayso_queue_deliveries(:events) END"""


class InsertReply(Part, kw_only=True):
    reply_id: bytes
    request_digest: bytes
    subject: str | None
    reply: bytes

    SQL = """
    new_reply AS (
        INSERT INTO replies (id, request, subject, reply)
        VALUES (:reply_id, :request_digest, :subject, :reply))"""
