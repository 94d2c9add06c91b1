"""When an attempt does not reach the end of its leg: try again, or stop for a person."""

import json
from collections.abc import Sequence

from sayso.errors import ApiError
from sayso.store import approvals, endings, legs, runs, steps
from sayso.store.db import Row, Tx
from sayso.wire.base import Object
from sayso.wire.runs import Ending, Fail, Resolve, Run, Stuck
from sayso.wire.steps import StepReport

_SKIPPED = "An operator confirmed that this call did not run, and chose not to run it."


def _in_doubt(unknown: list[Row]) -> Stuck:
    names = ", ".join(repr(step["name"]) for step in unknown)
    return Stuck(
        "outcome_unknown",
        f"{names} started but reported no result. Check whether it took effect before you resolve the run.",
        [step["id"] for step in unknown],
        [step["approval_id"] for step in unknown if step["approval_id"]],
    )


async def _after_attempt(
    tx: Tx,
    run: Row,
    error: str | None,
    items: Sequence[Object] = (),
    *,
    backoff: bool = False,
    stuck: Stuck | None = None,
) -> Row:
    """Every way back to `ready` from `running` passes here, so no call in doubt is ever started again."""
    if run["cancel_requested"]:
        return await endings.end(tx, run, "cancelled", items=items)
    await endings.keep_items(tx, run, items)
    attempts = run["attempts"] + (error is not None)
    if unknown := await steps.unknown(tx, run):
        stuck = _in_doubt(unknown)
    elif stuck is None and error is not None and attempts >= tx.settings.max_attempts:
        stuck = Stuck("attempts_exhausted", f"Gave up after {attempts} attempts. The last: {error}")
    if stuck:
        return await runs.move(tx, run, "stuck", {"stuck": stuck, "error": error}, attempts=attempts)
    delay = min(tx.settings.retry_seconds * 3 ** run["attempts"], 3600) if backoff else 0
    return await runs.move(tx, run, "ready", {"error": error}, attempts=attempts, delay=delay)


async def fail(tx: Tx, id: str, body: Fail) -> Run:
    run = await runs.lock_leased(tx, id, body.lease)
    if body.retryable or body.stuck:
        await steps.withdraw_presumed(tx, run)
    elif not (run["journal"] and await steps.unknown(tx, run)):
        await legs.keep_notes(tx, run, body)
        return await runs.view(tx, await endings.end(tx, run, "failed", {"error": body.error}, body.items))
    stuck = body.stuck and Stuck(body.stuck, body.error, approval_ids=body.approval_ids)
    return await runs.view(tx, await _after_attempt(tx, run, body.error, body.items, backoff=True, stuck=stuck))


async def release(tx: Tx, id: str, body: Ending) -> Run:
    run = await runs.lock_leased(tx, id, body.lease)
    await steps.withdraw_presumed(tx, run)
    return await runs.view(tx, await _after_attempt(tx, run, None, body.items))


async def expire_lease(tx: Tx) -> bool:
    """Take one run from a worker that has gone silent. Returns whether there was one."""
    run = await tx.db.fetchrow(
        "SELECT * FROM runs WHERE status = 'running' AND lease_expires_at <= now() LIMIT 1 FOR UPDATE SKIP LOCKED"
    )
    if run is not None:
        await _after_attempt(tx, run, "The worker was lost: its lease ran out.")
    return run is not None


async def reconsider(tx: Tx, run: Row) -> Row:
    """After a step in doubt is settled: carry on if it was the last."""
    outcome = runs.outcome_of(tx, run)
    if run["status"] != "stuck" or outcome["stuck"].reason != "outcome_unknown":
        return run
    if not (unknown := await steps.unknown(tx, run)):
        return await runs.move(tx, run, "ready", attempts=0)
    stored = tx.vault.pack({**outcome, "stuck": _in_doubt(unknown)}, "runs.outcome", run["id"])
    return await tx.one("UPDATE runs SET outcome = $2 WHERE id = $1 RETURNING *", run["id"], stored)


async def _who_chose_what(tx: Tx, run: Row, step_id: str | None) -> str:
    """The latest answer about each call, or about this one."""
    latest = {}
    for event in await tx.db.fetch(
        "SELECT actor, data FROM events WHERE run_id = $1 AND type = 'run.resolved' ORDER BY sequence", run["id"]
    ):
        data = json.loads(event["data"])
        if step_id in (None, data["step_id"]):
            about = f" for {data['step_id']}" if data["step_id"] else ""
            latest[data["step_id"]] = f" {event['actor']} chose {data['action']}{about}."
    return "".join(latest.values())


async def resolve(tx: Tx, id: str, body: Resolve) -> Run:
    run = await runs.find(tx, id, lock=True)
    if run["status"] != "stuck":
        earlier = await _who_chose_what(tx, run, body.step_id)
        raise ApiError("not_stuck", f"Run {id} is {run['status']}, not stuck.{earlier}")
    if body.as_of not in (None, run["updated_at"]):
        earlier = await _who_chose_what(tx, run, body.step_id)
        raise ApiError(
            "run_changed", f"Run {id} has moved since you looked, so a call may have run again.{earlier} Check anew."
        )
    if (body.action == "done") != (body.output is not None):
        raise ApiError("invalid_request", "`output` is what the call returned: `done` needs it, and only `done`.")
    stuck: Stuck = runs.outcome_of(tx, run)["stuck"]
    if stuck.reason == "outcome_unknown":
        step = await _resolve_step(tx, run, body)
        tx.emit("run.resolved", run, action=body.action, reason=stuck.reason, step_id=step["id"])
        return await runs.view(tx, await reconsider(tx, run))
    if body.action == "skip" and stuck.approval_ids:
        await _skip_changed(tx, run, stuck)
    elif body.action != "retry":
        raise ApiError("invalid_request", f"No call is in doubt ({stuck.reason}). Retry the run, or cancel it.")
    tx.emit("run.resolved", run, action=body.action, reason=stuck.reason, step_id=None)
    return await runs.view(tx, await runs.move(tx, run, "ready", attempts=0))


async def _chosen_step(tx: Tx, run: Row, body: Resolve) -> Row:
    unknown = await steps.unknown(tx, run)
    chosen = [step for step in unknown if body.step_id in (None, step["id"])]
    if len(chosen) == 1:
        return chosen[0]
    row = await tx.db.fetchrow(
        "SELECT * FROM steps WHERE id = $1 AND run_id = $2 AND leg = $3", body.step_id, run["id"], run["leg"]
    )
    if row and row["finished_at"] and not row["resolution"]:
        raise ApiError("already_resolved", f"{row['name']!r} has reported its own result, so it needs no answer.")
    if row and (earlier := await _who_chose_what(tx, run, body.step_id)):
        if body.replace:
            return row
        raise ApiError(
            "already_resolved",
            f"This call has been answered:{earlier} The run is still stuck, so you can correct that: "
            "answer again with `replace` (--replace), or on the run's page.",
        )
    choices = ", ".join(f"{step['id']} ({step['name']})" for step in unknown)
    raise ApiError("invalid_request", f"Name the call in doubt with `step_id`, one of: {choices}.")


async def _resolve_step(tx: Tx, run: Row, body: Resolve) -> Row:
    row = await _chosen_step(tx, run, body)
    if body.action == "retry":
        # The row stays, so a result that arrives before the next start is still taken.
        await tx.db.execute(
            "UPDATE steps SET repeatable = true, resolution = NULL, finished_at = NULL WHERE id = $1", row["id"]
        )
        return row
    output = body.output if isinstance(body.output, str) else json.dumps(body.output, ensure_ascii=False)
    step = steps.step_of(tx, row, with_data=False)
    report = StepReport(
        *(step.key, step.kind, step.name, "finished", step.approval_id),
        call_id=step.call_id,
        arguments=step.arguments,
        output=output if body.action == "done" else _SKIPPED,
    )
    await steps.write(tx, run, row, row["lease"], report, body.action)
    return row


async def _skip_changed(tx: Tx, run: Row, stuck: Stuck) -> None:
    for row in await approvals.rows_of_run(tx, run["id"]):
        if row["id"] in stuck.approval_ids and row["finished_at"] is None:
            report = StepReport(
                *(row["id"], "tool", row["tool"], "finished", row["id"]),
                output="The tool changed after this call was approved, so the call did not run.",
            )
            existing = await tx.db.fetchrow("SELECT id FROM steps WHERE approval_id = $1", row["id"])
            await steps.write(tx, run, existing, "", report, "skip")
