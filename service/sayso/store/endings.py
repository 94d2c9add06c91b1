"""Ending a run, however that comes about, and what becomes of its history."""

from collections.abc import Sequence

from sayso.errors import ApiError
from sayso.store import approvals, closing, runs
from sayso.store.db import Row, Tx
from sayso.store.history import History
from sayso.wire.base import Object
from sayso.wire.groups import advance
from sayso.wire.runs import Cancel, Run, RunStatus


async def commit_items(tx: Tx, run: Row, items: Sequence[Object]) -> History | None:
    if run["session_id"] is None:
        if items:
            raise ApiError("invalid_request", "`items` go into a session's history, and this run has no `session_id`.")
        return None
    history = await History.lock(tx, run["session_id"])
    await history.append(items)
    return history


async def keep_items(tx: Tx, run: Row, items: Sequence[Object]) -> None:
    if items:
        place = (run["id"], run["leg"])
        stored = tx.vault.pack(items, "legs.items", *place)
        await tx.db.execute("UPDATE legs SET items = $3 WHERE run_id = $1 AND leg = $2", *place, stored)


async def _items_so_far(tx: Tx, run: Row) -> list[Object]:
    """For a leg that will never end: what its last attempt wrote or, if that was lost, at least its input."""
    place = (run["id"], run["leg"])
    leg = await tx.one("SELECT start, items FROM legs WHERE run_id = $1 AND leg = $2", *place)
    start = tx.vault.unpack(leg["start"], "legs.start", *place)
    input = [] if start["memo"].get("conversation") else start.get("input", [])
    items: list[Object] = tx.vault.unpack(leg["items"], "legs.items", *place) or (
        [{"content": input, "role": "user"}] if isinstance(input, str) else input
    )
    groups = list((await History.lock(tx, run["session_id"])).groups)
    # They were never checked, and nothing may stand in the way of a cancel.
    return items if all(advance(groups, item, 0) for item in items) else []


async def end(tx: Tx, run: Row, status: RunStatus, outcome: Object | None = None, items: Sequence[Object] = ()) -> Row:
    """End a locked run. One that was asked to cancel ends as cancelled, however its leg went."""
    if run["cancel_requested"]:
        status, outcome = "cancelled", {**(outcome or {}), **runs.outcome_of(tx, run)}
    if run["status"] == "paused":
        for row in await tx.db.fetch(
            """UPDATE approvals SET status = 'cancelled', settled_at = now()
               WHERE run_id = $1 AND status = 'pending' RETURNING *""",
            run["id"],
        ):
            tx.emit("approval.cancelled", run, **approvals.facts(row), decided_by=[])
    if status == "cancelled" and run["history"] and not items:
        items = await _items_so_far(tx, run)
    if history := await commit_items(tx, run, items):
        await closing.close_for(tx, run, history, status == "completed")
    return await runs.move(tx, run, status, outcome)


async def cancel(tx: Tx, id: str, body: Cancel) -> Run:
    run = await runs.find(tx, id, lock=True)
    if run["status"] in ("completed", "failed"):
        raise ApiError("run_ended", f"Run {id} has already {run['status']}.")
    outcome = {"error": f"Cancelled by {tx.caller.name}" + (f": {body.reason}" if body.reason else ".")}
    if run["status"] not in ("running", "cancelled"):
        run = await end(tx, run, "cancelled", outcome)
    elif run["status"] == "running" and not run["cancel_requested"]:
        run = await tx.one(
            "UPDATE runs SET cancel_requested = true, outcome = $2, updated_at = now() WHERE id = $1 RETURNING *",
            *(id, tx.vault.pack(outcome, "runs.outcome", id)),
        )
        tx.emit("run.cancel_requested", run)
    return await runs.view(tx, run)
