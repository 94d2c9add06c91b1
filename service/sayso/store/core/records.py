"""The columns that hold a run's record, for a statement in which `r` is the run.

Each part is a subquery on a key, never a join, so no statistics can lead to a poor plan.
Steps and votes are sorted in Python, as PostgreSQL takes longer to set a sort up.
"""

from collections.abc import Iterable
from typing import Any

from asyncpg import Record

from sayso.domain.approvals.approval import Approval
from sayso.domain.change import RunRecord
from sayso.domain.runs.run import Leg, LegStart
from sayso.domain.sessions.session import Items, Session
from sayso.store.content.vault import Vault
from sayso.store.core.rows import ApprovalRow, LegRow, RunRow, SessionRow, StepRow, VoteRow
from sayso.store.db.scope import is_visible
from sayso.store.db.statement import columns
from sayso.wire.runs import UNSEEN_RUN

_NAMED_STEP = """((st.leg = r.leg OR st.is_handed_over) AND st.key = ANY (:step_keys::text[])
                  OR st.approval_id = ANY (:approval_ids::text[]))"""
_NAMED_APPROVAL = "a.id = ANY (:approval_ids::text[])"
_RAISED = "st.raised IS NOT NULL AND st.if_lost = 'ask'"
# When the voter of `v` was disabled, if that has happened since the vote.
_DISABLED_AT = "CASE WHEN disabled OR last_disabled_at > v.created_at THEN last_disabled_at END"
_ITS_KEY = "FROM api_keys WHERE folded = v.key"
_ITS_PERSON = "FROM people WHERE id = v.person"
VOTE_STILL_COUNTS = f"""(NOT v.outdated AND (SELECT revoked_at {_ITS_KEY}) IS NULL
                         AND (SELECT {_DISABLED_AT} {_ITS_PERSON}) IS NULL)"""
# Whether it was cast with the group `asked_for`, and its voter still has that.
VOTE_HAS_GROUP = f"""(asked_for = ANY (v.groups) AND asked_for = ANY (coalesce(
    (SELECT groups {_ITS_KEY}), (SELECT groups {_ITS_PERSON}), v.groups)))"""
_VOTE = columns(
    VoteRow,
    "v",
    key_now=f"(SELECT (revoked_at, true, groups, agents, tenants) {_ITS_KEY})",
    person_now=f"""(SELECT ({_DISABLED_AT}, coalesce(role <> 'auditor', false),
                            groups, agents, tenants) {_ITS_PERSON})""",
)
# The votes on the approval `a`, in no order.
VOTES = f"ARRAY(SELECT ({_VOTE}) FROM votes v WHERE v.approval_id = a.id)"
_QUEUED_BEHIND = f"""CASE WHEN r.queued AND r.ended_at IS NULL THEN (
    SELECT CASE WHEN {is_visible("runs")} THEN id ELSE '{UNSEEN_RUN}' END
    FROM runs WHERE session_id = ANY (ARRAY[r.session_id])
    AND number < r.number AND ended_at IS NULL
    ORDER BY session_id DESC, number DESC LIMIT 1) END"""
_RUN_ROW = columns(
    RunRow,
    "r",
    queued_behind=_QUEUED_BEHIND,
    session_name="(SELECT name FROM sessions WHERE id = r.session_id)",
)
_RUN = f"CASE WHEN r.id IS NOT NULL THEN ({_RUN_ROW}) END AS run"
EVENT_COUNT = """(SELECT sequence FROM events WHERE run_id = r.id AND sequence IS NOT NULL
                  ORDER BY sequence DESC LIMIT 1) AS event_count"""
_LEG = f"""(SELECT ({columns(LegRow, "l")}) FROM legs l
            WHERE l.run_id = r.id AND l.leg = r.leg) AS leg"""


def _run_with(*, approvals: str, calls: str, steps: str, bodies: str) -> str:
    """Each argument is a condition on the approval `a` or the step `st`: which ones to load."""
    approval = columns(ApprovalRow, "a", call=f"CASE WHEN {calls} THEN a.call END")
    step = columns(StepRow, "st", body=f"CASE WHEN {bodies} THEN st.body END")
    return f"""{_RUN},
        ARRAY(SELECT (({approval}), {VOTES}) FROM approvals a
              WHERE a.run_id = r.id AND ({approvals}) ORDER BY a.leg, a.position) AS approvals,
        ARRAY(SELECT (st.number, {step}) FROM steps st
              WHERE st.run_id = r.id AND ({steps})) AS steps"""


FOR_A_LIST = _run_with(
    approvals="a.leg = r.leg",
    calls="true",
    steps="st.approval_id IS NOT NULL OR st.finished_at IS NULL",
    bodies="false",
)
# Only what the request names, so that its cost does not grow with the pause or the journal.
# A late result can free a stuck run, and what comes next then depends on its other calls.
FOR_THE_JOURNAL = _run_with(
    approvals=f"{_NAMED_APPROVAL} OR r.status = 'stuck'",
    calls=_NAMED_APPROVAL,
    steps=f"""st.finished_at IS NULL OR {_NAMED_STEP}
              OR (r.status = 'stuck' AND st.approval_id IS NOT NULL)""",
    bodies=_NAMED_STEP,
)
# One other pending call is enough to tell that the pause goes on.
FOR_ONE_VOTE = _run_with(
    approvals=f"""{_NAMED_APPROVAL} OR a.edited OR a.id = (
        SELECT id FROM approvals WHERE run_id = r.id AND settled_at IS NULL
        AND id <> ALL (:approval_ids) LIMIT 1)""",
    calls=_NAMED_APPROVAL,
    steps="st.approval_id = ANY (:approval_ids) OR st.finished_at IS NULL",
    bodies="false",
)
FOR_A_TRANSITION = _run_with(
    approvals="true",
    calls=f"""a.leg = r.leg OR {_NAMED_APPROVAL}
              OR (SELECT {_RAISED} FROM steps st WHERE st.approval_id = a.id)""",
    steps=f"st.finished_at IS NULL OR st.approval_id IS NOT NULL OR {_RAISED} OR {_NAMED_STEP}",
    bodies=_RAISED,
)
FOR_AN_ATTEMPT = f"{_LEG}, " + _run_with(
    approvals="true",
    calls="a.leg = r.leg OR a.kind = 'hosted_mcp'",
    steps="st.leg = r.leg OR st.approval_id IS NOT NULL",
    bodies="st.leg = r.leg OR st.resolution IS NOT NULL",
)
FOR_CALLS_IN_FLIGHT = _run_with(
    approvals="a.leg = r.leg", calls="false", steps="st.finished_at IS NULL", bodies="true"
)
FOR_A_TRANSCRIPT = f"{_LEG}, " + _run_with(
    approvals="true", calls="true", steps="true", bodies="true"
)

# The fields of each `Hold` in force.
HOLDS = """ARRAY(SELECT (id, tool, agent, tenant, covers_until) FROM holds
                 WHERE lifted_at IS NULL ORDER BY number)"""

# The session `s`.
SESSION = columns(SessionRow, "s", has_had_runs="EXISTS (SELECT FROM runs WHERE session_id = s.id)")


def read_approval(row: Iterable[Any], votes: Iterable[Any], vault: Vault) -> Approval:
    in_order = sorted((VoteRow(*vote) for vote in votes), key=lambda vote: vote.created_at)
    return ApprovalRow(*row).value(vault, in_order)


def read_session(record: Record, vault: Vault) -> Session | None:
    return SessionRow(*record["session"]).value(vault) if record.get("session") else None


def read_items(rows: Iterable[Any], session: Session, vault: Vault) -> Items:
    return {at: vault.unpack(item, "items.item", session.id, at) for at, item in rows}


def read_leg(record: Record, vault: Vault) -> Leg:
    """An erased run's is empty."""
    return LegRow(*record["leg"]).value(vault) if record["leg"] else Leg(start=LegStart())


def read_run(record: Record, vault: Vault, session: Session | None = None) -> RunRecord:
    row = RunRow(*record["run"])
    approvals = [read_approval(each, votes, vault) for each, votes in record["approvals"]]
    steps = [StepRow(*fields).value(vault) for _number, *fields in sorted(record["steps"])]
    return RunRecord(
        run=row.value(vault),
        revision=row.revision,
        event_count=record.get("event_count") or 0,
        approvals={approval.id: approval for approval in approvals},
        steps={step.id: step for step in steps},
        session=session,
    )
