"""Reading a run whole, for traces and the upgrade check. Each read is an event."""

from datetime import datetime

from sayso.errors import ApiError
from sayso.store import approvals, claims, runs, steps
from sayso.store.db import Tx
from sayso.store.listing import Window, page
from sayso.wire.base import Page
from sayso.wire.exports import Export, LegRecord, Outline
from sayso.wire.runs import Claim

_OUTLINES = """
SELECT id, number, ARRAY(
    SELECT kind || ':' || name || coalesce(':' || raised, '') FROM steps WHERE run_id = runs.id
    UNION SELECT status || ':' || tool FROM approvals WHERE run_id = runs.id
    UNION SELECT 'pauses:' || leg) AS features
FROM runs
"""
_RECORDED = "EXISTS (SELECT FROM legs WHERE run_id = runs.id AND leg = runs.leg AND notes IS NOT NULL)"


async def outlines(
    tx: Tx, window: Window, status: str, agent: str | None, since: datetime | None, until: datetime | None
) -> Page[Outline]:
    filters = {
        f"status = ? AND {_RECORDED}": status,
        "agent = ?": agent,
        "created_at >= ?": since,
        "created_at < ?": until,
    }
    rows, cursor = await page(tx, _OUTLINES, filters, window, newest_first=True)
    return Page([Outline(row["id"], sorted(row["features"])) for row in rows], cursor)


async def export(tx: Tx, id: str) -> Export:
    run = await runs.find(tx, id, lock=True)
    if run["erased_at"]:
        raise ApiError("run_ended", f"The content of run {id} has been erased.")
    legs: list[LegRecord] = []
    for row in await tx.db.fetch("SELECT * FROM legs WHERE run_id = $1 ORDER BY leg", id):
        place = (id, row["leg"])
        start, notes = (tx.vault.unpack(row[each], f"legs.{each}", *place) for each in ("start", "notes"))
        began_with = row["snapshot"] if not legs else None
        snapshot = began_with and tx.vault.open(began_with, "legs.snapshot", *place).decode()
        legs.append(LegRecord(row["leg"], start, snapshot, notes))
    rows = await tx.db.fetch("SELECT * FROM steps WHERE run_id = $1 ORDER BY number", id)
    journal = [steps.step_of(tx, row, with_data=True) for row in rows]
    by_approval = {(step.approval_id, step.leg): step for step in journal}
    asked = await approvals.rows_of_run(tx, id)
    tx.emit("snapshot.read", run, purpose="export")
    return Export(
        await runs.view(tx, run),
        legs,
        journal,
        [approvals.approval_of(tx, row) for row in asked],
        [claims.decision_of(tx, row, by_approval.get((row["id"], row["leg"]))) for row in asked],
    )


async def inspect(tx: Tx, id: str) -> Claim:
    run = await runs.find(tx, id, lock=True)
    if run["ended_at"]:
        raise ApiError("run_ended", f"Run {id} has ended.")
    tx.emit("snapshot.read", run, purpose="check")
    return await claims.describe(tx, run, lease="", journal=True)
