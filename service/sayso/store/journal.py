"""A worker's step reports: who may start what, and which late reports still count."""

from sayso.errors import ApiError
from sayso.store import recovery, runs, steps
from sayso.store.db import Row, Tx
from sayso.wire.steps import Recorded, StepReport, Steps


async def record(tx: Tx, id: str, body: Steps) -> Recorded:
    run = await runs.find(tx, id, lock=True)
    held = run["lease"] == body.lease
    recorded = Recorded([], run["cancel_requested"])
    for report in body.steps:
        step = await tx.db.fetchrow(
            """SELECT * FROM steps WHERE run_id = $1 AND leg = $2 AND key = $3
               UNION ALL SELECT * FROM steps WHERE approval_id = $4 AND run_id = $1 LIMIT 1""",
            *(id, run["leg"], report.key, report.approval_id),
        )
        own = step is not None and step["lease"] == body.lease
        # From a lost lease, only the outcome of a step that it had started is taken.
        if not held and (report.status == "started" or not own):
            raise runs.lease_lost(run)
        if step and step["approval_id"] != report.approval_id:
            raise ApiError("not_approved", f"Step {report.key} was recorded with a different approval.")
        # The tool's own word corrects a person's, unless another attempt may have acted on that.
        corrects = own and report.status == "finished" and run["status"] in ("stuck", "ready")
        if step and step["finished_at"] and not (step["resolution"] and corrects):
            if report.status == "started":
                recorded.finished.append(steps.step_of(tx, step, with_data=True))
        elif report.status == "withdrawn":
            if step and own:
                await tx.db.execute("DELETE FROM steps WHERE id = $1", step["id"])
        else:
            await _check(tx, run, step, own, report)
            await steps.write(tx, run, step, body.lease, report)
    if not held:
        await recovery.reconsider(tx, run)
    return recorded


async def _check(tx: Tx, run: Row, step: Row | None, own: bool, report: StepReport) -> None:
    if own:
        return
    if report.status == "started" and run["cancel_requested"]:
        raise ApiError("cancel_requested", "The run is being cancelled. Start nothing new, and release it.")
    if step and not step["repeatable"]:
        raise ApiError("step_unfinished", f"Step {report.key} has started before and may not start again.")
    if report.approval_id and not await tx.db.fetchval(
        "SELECT status = 'approved' FROM approvals WHERE id = $1 AND run_id = $2", report.approval_id, run["id"]
    ):
        raise ApiError("not_approved", f"{report.approval_id} is not an approved call of this run.")
