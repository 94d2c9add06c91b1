"""Settling approvals. The run is always locked first, so siblings settle one at a time."""

import json

from sayso.errors import ApiError, not_found
from sayso.store import approvals, runs
from sayso.store.db import SYSTEM, Caller, Row, Tx
from sayso.store.keys import caller_of
from sayso.text import fold
from sayso.wire.approvals import Approval, Approve, Reject

_APPROVAL = "SELECT *, coalesce(expires_at <= clock_timestamp(), false) AS overdue FROM approvals"


def _objection(run: Row, approval: Row, voter: Caller) -> str | None:
    """Why this reviewer may not approve this call. Any reviewer may reject."""
    if run["requested_by"] and fold(run["requested_by"]) == fold(voter.name):
        return "You requested this run, so somebody else must approve its calls."
    groups = approvals.groups_of(approval)
    if groups and set(groups).isdisjoint(voter.groups):
        return f"Only reviewers in {' or '.join(groups)} may approve this call."
    return None


async def cast(tx: Tx, id: str, vote: Approve) -> Approval:
    approve = not isinstance(vote, Reject)
    run = await tx.db.fetchrow(
        "SELECT * FROM runs WHERE id = (SELECT run_id FROM approvals WHERE id = $1) FOR UPDATE", id
    )
    if run is None:
        raise not_found("approval", id)
    row = await tx.one(f"{_APPROVAL} WHERE id = $1", id)
    if vote.digest is not None and vote.digest.lower() != row["digest"]:
        raise ApiError("digest_mismatch", "The digest is not this call's. Read the approval again before you vote.")
    status = "expired" if row["status"] == "pending" and row["overdue"] else row["status"]
    if status not in ("pending", "approved" if approve else "rejected"):
        by = f" by {', '.join(row['decided_by'])}" if row["decided_by"] else ""
        raise ApiError("already_decided", f"This call is already {status}{by}.", approval_status=status)
    if approve and (objection := _objection(run, row, tx.caller)):
        raise ApiError("forbidden", objection)
    if status == "pending":
        note = {"comment": vote.comment, "message": vote.message if isinstance(vote, Reject) else None}
        await _count(tx, run, row, tx.caller, approve, note, always=vote.always)
    if status == "pending" and vote.always:
        for sibling in await tx.db.fetch(
            f"{_APPROVAL} WHERE run_id = $1 AND status = 'pending' AND scope = $2 AND id <> $3 ORDER BY position",
            *(run["id"], row["scope"], id),
        ):
            if not sibling["overdue"]:
                await apply_standing(tx, run, sibling)
    return await approvals.get(tx, id)


async def apply_standing(tx: Tx, run: Row, approval: Row, *, refusals_only: bool = False) -> Row | None:
    """Cast the run's `always` votes on a pending call, as far as each voter could cast them by hand now."""
    for earlier in await tx.db.fetch(
        """SELECT k.*, v.* FROM approvals a JOIN votes v ON v.approval_id = a.id JOIN keys k ON k.name = v.voter
           WHERE a.run_id = $1 AND a.scope = $2 AND v.always AND k.revoked_at IS NULL
           ORDER BY v.approve, v.created_at""",
        *(run["id"], approval["scope"]),
    ):
        voter, approve = caller_of(earlier), earlier["approve"]
        if approve and (refusals_only or approval["rule_error"] or _objection(run, approval, voter)):
            continue
        note = tx.vault.unpack(earlier["note"], "votes.note", earlier["approval_id"], voter.name) or {}
        if settled := await _count(tx, run, approval, voter, approve, note, standing=True):
            return settled
    return None


async def _count(
    tx: Tx,
    run: Row,
    approval: Row,
    voter: Caller,
    approve: bool,
    note: dict[str, str | None],
    *,
    always: bool = False,
    standing: bool = False,
) -> Row | None:
    """Record a vote on a pending call. Returns the run if that settled the call."""
    id = approval["id"]
    # A second vote counts only if it turns to a rejection, or adds `always`.
    if not await tx.db.fetchval(
        """INSERT INTO votes (approval_id, voter, approve, note, always, standing) VALUES ($1, $2, $3, $4, $5, $6)
           ON CONFLICT (approval_id, voter) DO UPDATE SET approve = $3, note = $4, always = $5, standing = $6
           WHERE NOT $3 OR $5 > votes.always RETURNING true""",
        *(id, voter.name, approve, tx.vault.pack(note if any(note.values()) else None, "votes.note", id, voter.name)),
        *(always, standing),
    ):
        return None
    tx.emit(
        "approval.voted",
        run,
        voter.name,
        **approvals.facts(approval),
        approve=approve,
        always=always,
        standing=standing,
    )
    group_sets = json.loads(approval["group_sets"])
    if not approve or (approval["quorum"] == 1 and len(group_sets) < 2):
        return await settle(tx, run, approval, "approved" if approve else "rejected", [voter.name])
    voters = await tx.db.fetch(
        """SELECT k.* FROM votes v JOIN keys k ON k.name = v.voter
           WHERE approval_id = $1 AND k.revoked_at IS NULL ORDER BY v.created_at""",
        id,
    )
    counts = [sum(not set(groups).isdisjoint(each["groups"]) for each in voters) for groups in group_sets]
    if min(counts, default=len(voters)) < approval["quorum"]:
        return None
    return await settle(tx, run, approval, "approved", [each["name"] for each in voters])


async def settle(tx: Tx, run: Row, approval: Row, status: str, by: list[str]) -> Row:
    """Settle a pending approval, and make the run ready if it was the last. Returns the run."""
    others_pending = await tx.db.fetchval(
        """WITH settled AS (UPDATE approvals SET status = $2, decided_by = $3, settled_at = now() WHERE id = $1)
           SELECT count(*) FILTER (WHERE status = 'pending' AND id <> $1) FROM approvals WHERE run_id = $4""",
        *(approval["id"], status, by, run["id"]),
    )
    actor = by[-1] if by else SYSTEM.name
    tx.emit(f"approval.{status}", run, actor, **approvals.facts(approval), decided_by=by)
    return run if others_pending else await runs.move(tx, run, "ready")


async def expire_overdue(tx: Tx) -> bool:
    """Expire the overdue approvals of one run. Returns whether there was such a run."""
    run = await tx.db.fetchrow(
        """SELECT r.* FROM approvals a JOIN runs r ON r.id = a.run_id
           WHERE a.status = 'pending' AND a.expires_at <= now()
           ORDER BY a.expires_at LIMIT 1 FOR UPDATE OF r SKIP LOCKED"""
    )
    if run is None:
        return False
    for approval in await tx.db.fetch(
        """SELECT * FROM approvals WHERE run_id = $1 AND status = 'pending' AND expires_at <= now()
           ORDER BY position""",
        run["id"],
    ):
        run = await settle(tx, run, approval, "expired", [])
    return True
