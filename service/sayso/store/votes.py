"""Settling approvals. The run is always locked first, so siblings settle one at a time."""

from sayso.errors import ApiError, not_found
from sayso.store import approvals, runs
from sayso.store.db import SYSTEM, Row, Tx
from sayso.wire.approvals import Approval, Approve, Reject


async def cast(tx: Tx, id: str, vote: Approve) -> Approval:
    approve = not isinstance(vote, Reject)
    run = await tx.db.fetchrow(
        "SELECT * FROM runs WHERE id = (SELECT run_id FROM approvals WHERE id = $1) FOR UPDATE", id
    )
    if run is None:
        raise not_found("approval", id)
    row = await tx.one(
        """SELECT *, expires_at <= clock_timestamp() AS overdue,
                  ARRAY(SELECT voter FROM votes WHERE approval_id = $1 ORDER BY created_at) AS voters
           FROM approvals WHERE id = $1""",
        id,
    )
    if vote.digest is not None and vote.digest.lower() != row["digest"]:
        raise ApiError("digest_mismatch", "The digest is not this call's. Read the approval again before you vote.")
    wanted = "approved" if approve else "rejected"
    status = "expired" if row["status"] == "pending" and row["overdue"] else row["status"]
    if status not in ("pending", wanted):
        by = f" by {', '.join(row['decided_by'])}" if row["decided_by"] else ""
        raise ApiError("already_decided", f"This call is already {status}{by}.", approval_status=status)
    if status == "pending":
        note = {"comment": vote.comment, "message": vote.message if isinstance(vote, Reject) else None}
        await tx.db.execute(
            "INSERT INTO votes (approval_id, voter, approve, note) VALUES ($1, $2, $3, $4)",
            *(id, tx.caller.name, approve),
            tx.vault.pack(note if any(note.values()) else None, "votes.note", id, tx.caller.name),
        )
        tx.emit("approval.voted", run, **approvals.facts(row), approve=approve)
        await settle(tx, run, row, wanted, [tx.caller.name])
    return await approvals.get(tx, id)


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
