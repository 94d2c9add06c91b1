"""Leasing a ready run to one worker, and keeping the lease."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from sayso.domain.caller import RequestContext
from sayso.domain.change import RunChange, RunRecord
from sayso.domain.gate import gate, restores, subjects
from sayso.domain.runs import journal, lost_calls, transitions
from sayso.domain.runs.run import Lease, Run
from sayso.errors import ApiError
from sayso.text import fold
from sayso.wire.events import DecisionData
from sayso.wire.runs import ASK, PYTHON_SDK, UNSEEN_RUN, ClaimRequest, Offer

# A worker that has room takes a ready run well within this.
_SOON = timedelta(seconds=5)
_NOT_TAKEN = "No worker has taken it yet. Its workers are all busy, or have stopped."
_UPGRADE = "Upgrade Sayso on the worker."
_WHY_NEEDED = {
    "edit": (
        "A reviewer has edited a call of this run, and an older worker would run the original. "
        f"{_UPGRADE}"
    ),
    "start_with": f"This run has `start_with`, which an older worker would ignore. {_UPGRADE}",
    "facts": (
        "A call of this run has facts, which must be read again just before it starts. "
        "Start a worker that keeps a journal and reads them."
    ),
    "journal": (
        "A worker without a journal could repeat calls of this run. Start a worker that keeps one."
    ),
}


class Routing(Struct, frozen=True, kw_only=True):
    """What decides which workers may have a run."""

    id: str
    agent: str
    agent_version: str | None
    schema_version: str | None
    lost_worker: bool = False
    needs: list[str] = []
    tenant: str | None = None
    format: str = PYTHON_SDK


class Presence(Struct, frozen=True, kw_only=True):
    """What some worker has lately asked for."""

    agent: str
    version: str | None
    schema_versions: list[str] | None
    features: list[str]
    tenants: list[str] | None
    formats: list[str]


def fits(request: ClaimRequest, run: Run | Routing) -> bool:
    """Whether a claim may have a run. The statement that finds candidates says the same in SQL."""
    return (
        request.run_id in (None, run.id)
        and run.format in request.formats
        and set(run.needs) <= set(request.abilities)
        and not (request.skip_suspects and run.lost_worker)
        and any(
            offer.name == run.agent and run.agent_version in (None, offer.version)
            for offer in request.agents
        )
        and (
            request.schema_versions is None
            or run.schema_version in (None, *request.schema_versions)
        )
    )


def _lack(run: Run, features: list[str]) -> str | None:
    missing = [need for need in run.needs if need not in features]
    return _WHY_NEEDED[missing[0]] if missing else None


def claim(
    record: RunRecord, context: RequestContext, request: ClaimRequest, claim_key: bytes | None
) -> RunChange | None:
    """None if the run is not to be had. While its lease lasts, a repeated claim gets it again."""
    run = record.run
    if not context.caller.may_see(run.agent, run.tenant):
        return None
    if claim_key and run.lease and run.lease.claim_key == claim_key:
        return renew(record, context, run.lease.token)
    if run.status == "ready" and request.run_id and (lack := _lack(run, request.abilities)):
        raise ApiError("feature_needed", lack)
    change = RunChange.of(record, context)
    if not (transitions.allows(change, transitions.CLAIM) and fits(request, run)):
        return None
    if run.waits_for and run.waits_for == gate.waits_for(change):
        return None
    if not request.journal:
        change.passes_gate = True
    # A worker with a journal is judged again at each start. Here it is spared an attempt in vain.
    # After a restore, even a leg that starts no call would pass over those that may have run.
    is_judged_later = request.journal and not restores.unaccounted_since(run, context)
    unseen = [] if is_judged_later else [gate.UNSEEN_CALLS]
    gate.require_open(change, [*gate.approved_starts(change), *unseen])
    lease = Lease(
        token=context.new_id("lease"),
        expires_at=context.after(context.lease_seconds),
        claim_key=claim_key,
    )
    transitions.move(change, transitions.CLAIM, lease=lease)
    if run.unstarted and run.agent_version is None:
        # It resumes on the code that began it. Of several versions, a worker offers its newest
        # last.
        versions = [offer.version for offer in request.agents if offer.name == run.agent]
        change.update(agent_version=versions[-1])
    change.update(unstarted=False, worker_keeps_journal=request.journal, resumed_leg=run.leg)
    lost_calls.hand_over(change)
    subjects.let_go(change)
    if not request.journal:
        journal.presume_started(change, lease.token)
    if run.resumed_leg < run.leg:
        decisions = [
            DecisionData(
                approval_id=approval.id,
                tool=approval.known_call.tool,
                digest=approval.digest,
                status=approval.status,
                decided_by=approval.decided_by,
            )
            for approval in change.pause
        ]
        change.emit("run.resumed", decisions=decisions)
    return change


def renew(record: RunRecord, context: RequestContext, token: str) -> RunChange:
    """A lease that ran out during an outage can be renewed, if it has not been taken away."""
    lease = journal.require_lease(record.run, token)
    change = RunChange.of(record, context)
    change.update(lease=replace(lease, expires_at=context.after(context.lease_seconds)))
    return change


def why_waiting(run: Run, workers: Sequence[Presence], now: datetime) -> str | None:
    """Why none of the workers takes a ready run."""
    if run.status != "ready":
        return None
    if run.queued_behind == UNSEEN_RUN:
        return "It waits its turn in the session."
    if run.queued_behind:
        return f"It waits its turn in the session, behind run {run.queued_behind}."
    if run.format == ASK:
        return (
            "It starts while the program that asked is running. Run that again with the same key."
        )
    workers = [
        worker
        for worker in workers
        if worker.agent == run.agent
        and (worker.tenants is None or fold(run.tenant or "") in worker.tenants)
    ]
    for worker in workers:
        request = ClaimRequest(
            agents=[Offer(worker.agent, worker.version)],
            schema_versions=worker.schema_versions,
            journal="journal" in worker.features,
            features=worker.features,
            formats=worker.formats,
        )
        if fits(request, run):
            is_overdue = run.ready_at and now - run.ready_at > _SOON
            return _NOT_TAKEN if is_overdue else None
    if all(run.format not in each.formats for each in workers) and (
        workers or run.format != PYTHON_SDK
    ):
        return f"No worker of agent {run.agent!r} has lately asked for the format {run.format!r}."
    if not workers:
        return (
            f"No worker has lately asked for agent {run.agent!r}. Start one: "
            "sayso worker MODULE:ATTR"
        )
    if run.agent_version is not None and all(
        worker.version != run.agent_version for worker in workers
    ):
        seen = ", ".join(sorted({worker.version or "no version" for worker in workers}))
        return (
            f"The run needs version {run.agent_version!r} of agent {run.agent!r}, but the "
            f"workers have: {seen}."
        )
    if lack := _lack(run, [feature for worker in workers for feature in worker.features]):
        return lack
    saved_by = f" It was saved by openai-agents {run.sdk_version}." if run.sdk_version else ""
    return f"No worker of agent {run.agent!r} reads snapshot schema {run.schema_version}.{saved_by}"
