"""The columns that hold a run's record, for a statement in which `r` is the run.

Each part is a subquery on a key, never a join, so no statistics can lead to a poor plan.
"""

from collections.abc import Iterable
from enum import Enum
from typing import Any

from asyncpg import Record

from sayso.domain.approval import Approval
from sayso.domain.change import Past, Resolution, RunRecord
from sayso.domain.session import Session
from sayso.store.rows import ApprovalRow, ItemRow, LegRow, RunRow, SessionRow, StepRow, VoteRow
from sayso.store.statement import columns
from sayso.store.vault import Vault


class Depth(Enum):
    """How much of a run is loaded."""

    # Steps that are unfinished or named, and whether the named approvals were given.
    JOURNAL = "journal"
    # Also every approval and vote, with the calls of the latest pause.
    PAUSE = "pause"
    # Also the current leg's snapshot, and the bodies of its steps.
    LEG = "leg"
    # Everything, and the session's history.
    WHOLE = "whole"


_NAMED_STEP = """((st.leg = r.leg OR st.is_handed_over) AND st.key = ANY (:step_keys::text[])
                  OR st.approval_id = ANY (:approval_ids::text[]))"""
_NAMED_APPROVAL = "a.id = ANY (:approval_ids::text[])"
# When the vote `v` stopped counting, if it has.
REVOKED_AT = """least(
        (SELECT revoked_at FROM api_keys WHERE folded = v.key),
        (SELECT last_disabled_at FROM people
         WHERE id = v.person AND (disabled OR last_disabled_at > v.created_at)))"""
_VOTE = columns(VoteRow, "v", revoked_at=REVOKED_AT)
# The votes on the approval `a`.
VOTES = f"ARRAY(SELECT ({_VOTE}) FROM votes v WHERE v.approval_id = a.id ORDER BY v.created_at)"


def _approvals(*, wanted: str, with_call: str) -> str:
    row = columns(ApprovalRow, "a", call=f"CASE WHEN {with_call} THEN a.call END")
    return f"""ARRAY(SELECT (({row}), {VOTES}) FROM approvals a
                     WHERE a.run_id = r.id AND ({wanted})
                     ORDER BY a.leg, a.position) AS approvals"""


def _steps(*, wanted: str, with_body: str) -> str:
    row = columns(StepRow, "st", body=f"CASE WHEN {with_body} THEN st.body END")
    return f"""ARRAY(SELECT ({row}) FROM steps st
                     WHERE st.run_id = r.id AND ({wanted}) ORDER BY st.number) AS steps"""


_QUEUED_BEHIND = """CASE WHEN r.queued AND r.ended_at IS NULL THEN (
    SELECT id FROM runs WHERE session_id = ANY (ARRAY[r.session_id])
    AND number < r.number AND ended_at IS NULL
    ORDER BY session_id DESC, number DESC LIMIT 1) END"""
_RUN_ROW = columns(RunRow, "r", queued_behind=_QUEUED_BEHIND)
_RUN = f"CASE WHEN r.id IS NOT NULL THEN ({_RUN_ROW}) END AS run"
_EVENT_COUNT = "(SELECT max(sequence) FROM events WHERE run_id = r.id) AS event_count"
_LEG = f"""(SELECT ({columns(LegRow, "l")}) FROM legs l
            WHERE l.run_id = r.id AND l.leg = r.leg) AS leg"""
_PAST = """
ARRAY(SELECT (actor, data::json ->> 'action', data::json ->> 'step_id') FROM events
      WHERE run_id = r.id AND type || '' = 'run.resolved' ORDER BY sequence) AS resolutions,
EXISTS (SELECT FROM legs WHERE run_id = r.id AND leg = 0) AS began_here"""

# Enough to show a run in a list.
SUMMARY = ", ".join(
    [
        _RUN,
        _approvals(wanted="a.leg = r.leg", with_call="true"),
        _steps(wanted="st.approval_id IS NOT NULL", with_body="false"),
    ]
)
_PARTS = {
    Depth.JOURNAL: [
        _approvals(wanted=_NAMED_APPROVAL, with_call="false"),
        _steps(wanted=f"st.finished_at IS NULL OR {_NAMED_STEP}", with_body=_NAMED_STEP),
    ],
    Depth.PAUSE: [
        _approvals(wanted="true", with_call=f"a.leg = r.leg OR {_NAMED_APPROVAL}"),
        _steps(
            wanted=f"""st.finished_at IS NULL OR st.approval_id IS NOT NULL
                       OR st.raised IS NOT NULL AND st.if_lost = 'ask' OR {_NAMED_STEP}""",
            with_body="false",
        ),
    ],
    Depth.LEG: [
        _approvals(wanted="true", with_call="a.leg = r.leg OR a.kind = 'hosted_mcp'"),
        _steps(wanted="st.leg = r.leg OR st.approval_id IS NOT NULL", with_body="st.leg = r.leg"),
        _LEG,
    ],
    Depth.WHOLE: [
        _approvals(wanted="true", with_call="true"),
        _steps(wanted="true", with_body="true"),
        _LEG,
        _PAST,
    ],
}


def run_columns(depth: Depth) -> str:
    return ", ".join([_RUN, _EVENT_COUNT, *_PARTS[depth]])


def session_columns(session_id: str, *, with_items: bool) -> str:
    """`session_id` is SQL."""
    has_had_runs = "EXISTS (SELECT FROM runs WHERE session_id = s.id)"
    row = columns(SessionRow, "s", has_had_runs=has_had_runs)
    session = f"(SELECT ({row}) FROM sessions s WHERE s.id = {session_id}) AS session"
    if not with_items:
        return session
    return f"""{session}, ARRAY(SELECT ({columns(ItemRow, "i")}) FROM items i
                                WHERE i.session_id = {session_id} ORDER BY i.position) AS items"""


def read_approval(row: Iterable[Any], votes: Iterable[Any], vault: Vault) -> Approval:
    return ApprovalRow(*row).value(vault, [VoteRow(*vote) for vote in votes])


def read_session(record: Record, vault: Vault) -> Session | None:
    if record.get("session") is None:
        return None
    items = [ItemRow(*item) for item in record["items"]] if "items" in record else None
    return SessionRow(*record["session"]).value(vault, items)


def read_run(record: Record, vault: Vault, session: Session | None = None) -> RunRecord:
    row = RunRow(*record["run"])
    approvals = [read_approval(each, votes, vault) for each, votes in record["approvals"]]
    steps = [StepRow(*each).value(vault) for each in record["steps"]]
    past = None
    if "resolutions" in record:
        resolutions = [Resolution(*each) for each in record["resolutions"]]
        past = Past(resolutions=resolutions, began_here=record["began_here"])
    return RunRecord(
        run=row.value(vault),
        revision=row.revision,
        event_count=record.get("event_count") or 0,
        approvals={approval.id: approval for approval in approvals},
        steps={step.id: step for step in steps},
        leg=LegRow(*record["leg"]).value(vault) if record.get("leg") else None,
        session=session,
        past=past,
    )
