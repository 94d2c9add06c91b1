"""Writing a run, its legs and its steps."""

from datetime import datetime
from typing import Any, Self

import msgspec
from msgspec import Struct

from sayso.domain.runs.run import Run
from sayso.store.core.parts.part import CHANNEL, Part, unless_changed
from sayso.wire.base import encode


class RunColumns(Struct, kw_only=True):
    """What both a new run and a changed one write."""

    run_id: str
    status: str
    leg: int
    sdk_version: str | None
    schema_version: str | None
    agent_version: str | None
    lease: str | None
    lease_expires_at: datetime | None
    journal: bool
    held: int
    needs: list[str]
    unstarted: bool
    progress: str | None
    # The revision at which a worker got the run, if that is this one.
    new_leases: list[int]
    ready_at: datetime | None
    updated_at: datetime

    @classmethod
    def of(cls, run: Run, *, new_leases: list[int]) -> Self:
        return cls(
            run_id=run.id,
            status=run.status,
            leg=run.leg,
            sdk_version=run.sdk_version,
            schema_version=run.schema_version,
            agent_version=run.agent_version,
            lease=run.lease_token,
            lease_expires_at=run.lease.expires_at if run.lease else None,
            journal=run.worker_keeps_journal,
            held=run.held_items,
            needs=run.needs,
            unstarted=run.unstarted,
            progress=encode(run.progress).decode() if run.progress else None,
            new_leases=new_leases,
            ready_at=run.ready_at,
            updated_at=run.updated_at,
        )


class _WritesRun(Part, kw_only=True):
    columns: RunColumns

    def arguments(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self) | msgspec.structs.asdict(self.columns)


class InsertRun(_WritesRun, kw_only=True):
    agent: str
    queued: bool
    stream: bool
    run_session_id: str | None
    requested_by: str | None
    tenant: str | None
    tenant_name: str | None
    format: str
    run_key: str | None
    details: bytes | None
    history: bool
    created_at: datetime

    SQL = """
    new_run AS (
        INSERT INTO runs (id, agent, agent_version, session_id, requested_by, details, history,
                          created_at, sdk_version, schema_version, status, leg, lease,
                          lease_expires_at,
                          journal, held, ready_at, updated_at, needs, queued, unstarted, stream,
                          progress, leased_at, tenant, tenant_name, format, key)
        VALUES (:run_id, :agent, :agent_version, :run_session_id, :requested_by, :details, :history,
                :created_at, :sdk_version, :schema_version, :status, :leg, :lease,
                :lease_expires_at,
                :journal, :held, :ready_at, :updated_at, :needs, :queued, :unstarted, :stream,
                :progress, :new_leases, :tenant, :tenant_name, :format, :run_key)
        RETURNING number)"""


class UpdateRun(_WritesRun, kw_only=True):
    run_revision: int
    resumed_leg: int
    attempts: int
    lost_worker: bool
    draft_key: str | None
    draft_length: int
    claim_key: bytes | None
    outcome: bytes | None
    cancel_requested: bool
    ended_at: datetime | None
    erased_at: datetime | None
    waits_for: str | None
    subjects: str | None
    unaccounted_since: datetime | None
    needs_admin: bool

    SQL = """
    same_run AS (
        UPDATE runs SET revision = revision + 1, reserved_until = NULL, status = :status,
            leg = :leg,
            sdk_version = :sdk_version, schema_version = :schema_version,
            resumed_leg = :resumed_leg,
            attempts = :attempts, lost_worker = :lost_worker, needs = :needs,
            agent_version = :agent_version, unstarted = :unstarted, progress = :progress,
            draft_key = :draft_key, draft_length = :draft_length,
            leased_at = leased_at || :new_leases::bigint[],
            lease = :lease, lease_expires_at = :lease_expires_at,
            claim_key = :claim_key, journal = :journal, held = :held, outcome = :outcome,
            cancel_requested = :cancel_requested, ready_at = :ready_at, updated_at = :updated_at,
            ended_at = :ended_at, erased_at = :erased_at, waits_for = :waits_for,
            subjects = :subjects, unaccounted_since = :unaccounted_since,
            needs_admin = :needs_admin,
            details = CASE WHEN :erased_at::timestamptz IS NULL THEN details END
        WHERE id = :run_id AND revision = :run_revision RETURNING 1)"""
    SELECTED = unless_changed("same_run")
    LOCK_ORDER = 1


class IndexRun(Part, kw_only=True):
    run_id: str
    run_lasting: list[bytes]
    run_content: list[bytes]

    SQL = """
    run_terms AS (
        INSERT INTO search_terms (term, number, run_id, is_content)
        SELECT term, number, :run_id, term = ANY (:run_content::bytea[])
        FROM new_run, unnest(:run_lasting::bytea[] || :run_content::bytea[]) AS term)"""


class TakeFromQueue(Part, kw_only=True):
    next_run_id: str

    SQL = """
    next_run AS (
        UPDATE runs SET revision = revision + 1, queued = false,
            ready_at = CASE WHEN status = 'ready' THEN now() END
        WHERE id = :next_run_id RETURNING id, status, agent, agent_version, schema_version,
        needs, tenant, format)"""
    SELECTED = f"(SELECT pg_notify('{CHANNEL}', to_json(next_run)::text) FROM next_run)"


class InsertDelta(Part, kw_only=True):
    run_id: str
    revision: int
    delta: bytes | None

    SQL = """
    new_delta AS (
        INSERT INTO deltas (run_id, revision, delta) VALUES (:run_id, :revision::bigint, :delta))"""


class WakeFollowers(Part, kw_only=True):
    run_id: str

    SQL = """
    followed AS (SELECT json_build_object('followed', :run_id::text)::text AS signal)"""
    SELECTED = f"(SELECT pg_notify('{CHANNEL}', signal) FROM followed)"


class InsertLeg(Part, kw_only=True):
    run_id: str
    leg: int
    start: bytes | None
    snapshot: bytes | None

    SQL = """
    new_leg AS (
        INSERT INTO legs (run_id, leg, start, snapshot) VALUES (:run_id, :leg, :start,
            :snapshot))"""


class UpdateLeg(Part, kw_only=True):
    """Each snapshot holds the whole run so far. Only the first and the newest are kept."""

    run_id: str
    leg: int
    earlier_leg: int
    notes: bytes | None
    unfinished_items: bytes | None

    SQL = """
    earlier_leg AS (
        UPDATE legs SET notes = coalesce(:notes, notes), items = coalesce(:unfinished_items, items),
            snapshot = CASE WHEN kept THEN snapshot END, start = CASE WHEN kept THEN start END
        FROM (SELECT :earlier_leg::int IN (:leg::int, min(leg)) AS kept
              FROM legs WHERE run_id = :run_id) AS choice
        WHERE run_id = :run_id AND leg = :earlier_leg)"""


class WriteSteps(Part, kw_only=True):
    run_id: str
    revision: int
    steps: str

    SQL = """
    new_steps AS (
        INSERT INTO steps (id, run_id, leg, key, kind, name, approval_id, lease, if_lost, raised,
                           blocked_by, resolution, is_handed_over, late_execution, body, started_at,
                           finished_at, earlier_starts, revision)
        SELECT id, :run_id, leg, key, kind, name, approval_id, lease, if_lost, raised,
               blocked_by, resolution, is_handed_over, late_execution, decode(body, 'base64'),
               started_at, finished_at, earlier_starts, :revision::bigint
        FROM json_to_recordset(:steps) AS new (
            id text, leg int, key text, kind text, name text, approval_id text, lease text,
            if_lost text, raised text, blocked_by text, resolution text, is_handed_over bool,
            late_execution text, body text, started_at timestamptz, finished_at timestamptz,
            earlier_starts timestamptz[])
        ON CONFLICT (id) DO UPDATE SET lease = excluded.lease, if_lost = excluded.if_lost,
            raised = excluded.raised, blocked_by = excluded.blocked_by,
            resolution = excluded.resolution, is_handed_over = excluded.is_handed_over,
            late_execution = excluded.late_execution, body = coalesce(excluded.body, steps.body),
            started_at = excluded.started_at, finished_at = excluded.finished_at,
            earlier_starts = excluded.earlier_starts, revision = excluded.revision)"""


class WithdrawSteps(Part, kw_only=True):
    withdrawn_ids: list[str]

    SQL = """
    withdrawn_steps AS (DELETE FROM steps WHERE id = ANY (:withdrawn_ids))"""


class EraseRun(Part, kw_only=True):
    """An erased reply keeps its row, so that a late repeat of its request stores nothing again."""

    run_id: str

    SQL = """
    erased_calls AS (
        UPDATE approvals SET call = NULL, subject = NULL, digest = ''
        WHERE run_id = :run_id RETURNING id),
    erased_notes AS (
        UPDATE votes SET note = NULL WHERE approval_id = ANY (ARRAY(SELECT id FROM erased_calls))),
    erased_bodies AS (
        UPDATE steps SET body = NULL, key = CASE WHEN key = approval_id THEN key ELSE id END
        WHERE run_id = :run_id),
    erased_deltas AS (DELETE FROM deltas WHERE run_id = :run_id),
    erased_terms AS (DELETE FROM search_terms WHERE run_id = :run_id AND is_content),
    erased_legs AS (DELETE FROM legs WHERE run_id = :run_id),
    erased_replies AS (
        UPDATE replies SET reply = NULL, request = ''
        WHERE subject = ANY (ARRAY(SELECT id FROM erased_calls) || :run_id::text))"""
