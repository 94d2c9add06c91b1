"""Leasing a ready run to one worker."""

from sayso.store import approvals, runs, steps
from sayso.store.db import Row, Tx
from sayso.store.legs import new_lease
from sayso.wire.approvals import Decision
from sayso.wire.runs import Claim, ClaimRequest, Heartbeat, Leased
from sayso.wire.steps import Step

# Lease the longest-waiting ready run that this worker can resume.
_TAKE = """
WITH chosen AS (
    SELECT id, resumed_leg FROM runs
    WHERE status = 'ready' AND ready_at <= now() AND {which} AND agent = ANY ($1::text[])
      AND (agent_version IS NULL OR (agent, agent_version) IN (SELECT * FROM unnest($1, $2::text[])))
      AND (schema_version IS NULL OR $3::text[] IS NULL OR schema_version = ANY ($3))
    ORDER BY ready_at LIMIT 1 FOR UPDATE {skip}
)
UPDATE runs SET status = 'running', ready_at = NULL, outcome = NULL, resumed_leg = leg, updated_at = now(),
    lease = $5, lease_expires_at = now() + make_interval(secs => $6), journal = $7, claim_key = $8
FROM chosen WHERE runs.id = chosen.id
RETURNING runs.*, chosen.resumed_leg < runs.leg AS first_attempt
"""
_TAKE_ANY = _TAKE.format(which="$4::text IS NULL", skip="SKIP LOCKED")
_TAKE_ONE = _TAKE.format(which="id = $4", skip="")


async def take(tx: Tx, request: ClaimRequest, key: bytes | None) -> Claim | None:
    """`key` stands for the Idempotency-Key. While its lease lasts, the same claim gets the same run."""
    if key and (
        run := await tx.db.fetchrow(
            """UPDATE runs SET lease_expires_at = now() + make_interval(secs => $2)
               WHERE claim_key = $1 RETURNING *""",
            *(key, tx.settings.lease_seconds),
        )
    ):
        return await describe(tx, run, run["lease"], run["journal"])
    run = await tx.db.fetchrow(
        _TAKE_ONE if request.run_id else _TAKE_ANY,
        [agent.name for agent in request.agents],
        [agent.version for agent in request.agents],
        *(request.schema_versions, request.run_id, new_lease(), tx.settings.lease_seconds, request.journal, key),
    )
    if run is None:
        return None
    if not request.journal:
        await steps.presume_started(tx, run)
    claim = await describe(tx, run, run["lease"], request.journal)
    if run["first_attempt"]:
        shown = ("tool", "digest", "status", "decided_by")
        decided = [
            {"approval_id": each.id, **{name: getattr(each, name) for name in shown}} for each in claim.run.approvals
        ]
        tx.emit("run.resumed", run, decisions=decided)
    return claim


async def describe(tx: Tx, run: Row, lease: str, journal: bool) -> Claim:
    """All that a worker needs for an attempt at the run's current leg."""
    place = (run["id"], run["leg"])
    leg = await tx.one("SELECT start, snapshot FROM legs WHERE run_id = $1 AND leg = $2", *place)
    rows = await approvals.rows_of_run(tx, run["id"])
    asked = [approvals.approval_of(tx, row) for row in rows if row["leg"] == run["leg"]]
    claim = Claim(
        run=await runs.view(tx, run, asked=asked),
        lease=lease,
        history=run["history"],
        lease_seconds=tx.settings.lease_seconds,
        snapshot=leg["snapshot"] and tx.vault.open(leg["snapshot"], "legs.snapshot", *place).decode(),
        **tx.vault.unpack(leg["start"], "legs.start", *place),
    )
    # A leg has no result to hand on before its first attempt.
    recorded = [] if run.get("first_attempt") else await steps.of_leg(tx, run)
    if journal:
        claim.steps = recorded
    by_approval = {step.approval_id: step for step in recorded}
    for row in rows:
        step = by_approval.get(row["id"])
        if row["leg"] == run["leg"]:
            decision = decision_of(tx, row, step)
            if decision.approved and step and step.status == "finished" and not journal:
                # This worker cannot be fed a result, so the result travels as a refusal to run it again.
                decision.approved = False
                decision.message = f"This call has already run and was not repeated. Its result: {step.output}"
            claim.decisions.append(decision)
        elif row["kind"] == "hosted_mcp" and row["status"] == "approved" and (step or not row["step_id"]):
            claim.carried.append(decision_of(tx, row, None))
    return claim


def decision_of(tx: Tx, row: Row, step: Step | None) -> Decision:
    call, approval = approvals.call_of(tx, row), approvals.approval_of(tx, row)
    message = next((vote.message for vote in approval.votes if not vote.approve), row["rule_message"])
    if approval.status == "expired":
        message = "The request expired: nobody approved it before its deadline."
    skipped = step is not None and step.resolution == "skip"
    if step and skipped:
        message = step.output
    return Decision(
        *(approval.id, approval.position, call.call_id, approval.status == "approved" and not skipped, message),
        *(approval.digest, call.server, call.fingerprint),
    )


async def renew(tx: Tx, id: str, body: Leased) -> Heartbeat:
    await runs.lock_leased(tx, id, body.lease)
    cancel_requested = await tx.db.fetchval(
        """UPDATE runs SET lease_expires_at = now() + make_interval(secs => $2)
           WHERE id = $1 RETURNING cancel_requested""",
        *(id, tx.settings.lease_seconds),
    )
    return Heartbeat(tx.settings.lease_seconds, cancel_requested)
