"""Runs: reading them, and the one statement that moves a run from state to state."""

import msgspec

from sayso.errors import ApiError, not_found
from sayso.store import approvals, offers
from sayso.store.db import Row, Tx
from sayso.store.listing import Window, page
from sayso.wire.approvals import Approval
from sayso.wire.base import Object, Page
from sayso.wire.runs import ENDED, Run, RunStatus, Stuck

_COLUMNS = (
    *("id", "agent", "agent_version", "sdk_version", "schema_version", "session_id", "requested_by"),
    *("status", "leg", "attempts", "cancel_requested", "created_at", "updated_at", "ended_at", "erased_at"),
)


async def find(tx: Tx, id: str, *, lock: bool = False) -> Row:
    row = await tx.db.fetchrow("SELECT * FROM runs WHERE id = $1" + (" FOR UPDATE" if lock else ""), id)
    if row is None or not tx.caller.may_run(row["agent"]):
        raise not_found("run", id)
    return row


def lease_lost(run: Row) -> ApiError:
    return ApiError("lease_lost", f"This lease no longer holds run {run['id']}, which is {run['status']}. Stop.")


async def lock_leased(tx: Tx, id: str, lease: str) -> Row:
    """A lease counts until the sweep takes it away, so one that ran out during an outage can be renewed."""
    run = await find(tx, id, lock=True)
    if run["lease"] != lease:
        raise lease_lost(run)
    return run


def details_of(tx: Tx, id: str, stored: bytes | None) -> Object:
    return tx.vault.unpack(stored, "runs.details", id) or {}


def outcome_of(tx: Tx, run: Row) -> Object:
    outcome: Object = tx.vault.unpack(run["outcome"], "runs.outcome", run["id"]) or {}
    if "stuck" in outcome:
        outcome["stuck"] = msgspec.convert(outcome["stuck"], Stuck)
    return outcome


async def view(tx: Tx, run: Row, *, explain: bool = False, asked: list[Approval] | None = None) -> Run:
    """`asked` are the latest pause's approvals, if the caller has read them already."""
    return Run(
        **{name: run[name] for name in _COLUMNS},
        **outcome_of(tx, run),
        metadata=details_of(tx, run["id"], run["details"]).get("metadata", {}),
        approvals=await approvals.of_pause(tx, run["id"], run["leg"]) if asked is None else asked,
        waiting=await offers.why_waiting(tx, run) if explain and run["status"] == "ready" else None,
    )


async def get(tx: Tx, id: str) -> Run:
    return await view(tx, await find(tx, id), explain=True)


async def search(
    tx: Tx, window: Window, status: str | None = None, agent: str | None = None, session_id: str | None = None
) -> Page[Run]:
    filters = {
        "session_id = ?": session_id,
        "status = ?": status,
        "agent = ?": agent,
        "agent = ANY (?)": tx.caller.agents,
    }
    rows, cursor = await page(tx, "SELECT * FROM runs", filters, window, newest_first=True)
    asked = await approvals.of_pauses(tx, rows)
    return Page([await view(tx, row, explain=True, asked=asked[row["id"]]) for row in rows], cursor)


async def move(
    tx: Tx, run: Row, status: RunStatus, outcome: Object | None = None, *, attempts: int | None = None, delay: float = 0
) -> Row:
    """Put a locked run in a state that has no lease, and write the event of that name."""
    moved = await tx.one(
        """UPDATE runs SET status = $2, outcome = $3, attempts = coalesce($4, attempts), updated_at = now(),
               lease = NULL, lease_expires_at = NULL, claim_key = NULL,
               ready_at = CASE WHEN $2 = 'ready' THEN now() + make_interval(secs => $5) END,
               ended_at = CASE WHEN $6 THEN now() END
           WHERE id = $1 RETURNING *""",
        *(run["id"], status, tx.vault.pack(outcome, "runs.outcome", run["id"])),
        *(attempts, delay, status in ENDED),
    )
    stuck = (outcome or {}).get("stuck")
    tx.emit(f"run.{status}", moved, **({"reason": stuck.reason} if stuck else {}))
    return moved
