"""The domain's values as the API shows them."""

import dataclasses

from msgspec import Struct
from msgspec.structs import replace

from sayso.domain.approvals import decisions, permissions
from sayso.domain.approvals.approval import Approval, Vote
from sayso.domain.approvals.calls import Call
from sayso.domain.caller import Caller
from sayso.domain.change import Change, RunChange, RunRecord, latest_pause
from sayso.domain.formats import snapshots
from sayso.domain.gate import gate, waits
from sayso.domain.runs.run import CANCELLED_BY, Leg, Run
from sayso.domain.runs.step import Step, StepBody, by_approval
from sayso.domain.runs.transcript import Transcript
from sayso.domain.sessions import session_rules
from sayso.domain.sessions.session import Session
from sayso.wire import approvals as wire_approvals
from sayso.wire import runs as wire_runs
from sayso.wire import sessions as wire_sessions
from sayso.wire import steps as wire_steps
from sayso.wire.base import encode
from sayso.wire.exports import Export, LegRecord
from sayso.wire.large_values import to_envelope
from sayso.wire.worker_data import ToolData

_WHY_NOT_STARTED: dict[str, wire_approvals.WhyNotStarted] = {
    "paused": "other_calls",
    "ready": "worker",
    "running": "worker",
    "stuck": "stuck",
}
_WAITING = {
    "hold": "The hold {id} stops its next call. It goes on by itself once that is lifted.",
    "subject": "Its next call waits its turn, as another call has the same subject.",
    "subject_in_doubt": (
        "Its next call has the same subject as one that gave no result. "
        "It goes on once that one is settled, which may take an admin."
    ),
}


def error(value: Run, reader: Caller) -> str | None:
    """The run's error. An app key, which speaks to end users, gets no reason but its own."""
    text = value.outcome.error
    if text is None or reader.role != "app" or not text.startswith(CANCELLED_BY):
        return text
    who, has_reason, _ = text.partition(": ")
    return f"{who}." if has_reason and who != f"{CANCELLED_BY} {reader.name}" else text


def _is_void(vote: Vote, approval: Approval) -> bool:
    if approval.settled_at is None:
        return approval.standing_of(vote) is None
    if vote.outdated:
        return True
    if vote.voter.name in approval.decided_by:
        return False
    revoked_at = vote.voter.revoked_at
    was_revoked = revoked_at is not None and revoked_at < approval.settled_at
    # Every yes that counted is among those that decided.
    return was_revoked or approval.status == "approved"


def _vote(vote: Vote, approval: Approval, reader: Caller) -> wire_approvals.Vote:
    return wire_approvals.Vote(
        voter=vote.voter.name,
        approve=vote.approve,
        created_at=vote.created_at,
        always=vote.always,
        standing=vote.standing,
        void=_is_void(vote, approval),
        via=vote.voter.via,
        comment=None if reader.role == "app" else vote.note.comment,
        message=vote.note.message,
    )


def _asked_again(call: Call, reader: Caller) -> wire_approvals.AskedAgain | None:
    if call.asked_again is None or reader.role != "app":
        return call.asked_again
    return replace(call.asked_again, detail="It had to be asked again.", facts_before=None)


def may_see_total(reader: Caller, *, is_shared: bool) -> bool:
    """A budget's total counts other people's calls, other agents' and maybe other tenants'."""
    sees_its_tenants = reader.tenants is None or not is_shared
    return reader.role != "app" and reader.agents is None and sees_its_tenants


def _over_budget(value: Approval, reader: Caller) -> wire_approvals.OverBudget | None:
    over = value.demand.over_budget
    if over is None or may_see_total(reader, is_shared=over.shared):
        return over
    return replace(over, used=None)


class RunOfCall(Struct):
    """What the view of a call needs of its run."""

    requested_by: str | None
    tenant: str | None
    lease: str | None
    status: wire_runs.RunStatus
    cancel_requested: bool
    waits_for: str | None


def _not_started_because(value: Approval, run: RunOfCall) -> wire_approvals.WhyNotStarted | None:
    if value.status != "approved" or value.replaced_by:
        return None
    if run.status == "cancelled" or run.cancel_requested:
        return "cancelled"
    if run.status == "ready" and run.waits_for:
        return "hold" if waits.kind_of(run.waits_for) == "hold" else "subject"
    return _WHY_NOT_STARTED.get(run.status, "ended")


def approval(
    value: Approval,
    step: Step | None,
    *,
    reader: Caller,
    run: RunOfCall,
) -> wire_approvals.Approval:
    """`step` is the call's own."""
    call = value.known_call
    is_for_end_user = reader.role == "app"
    arguments, arguments_error = (
        call.arguments() if value.call else (None, "The content of this call was erased.")
    )
    return wire_approvals.Approval(
        id=value.id,
        run_id=value.run_id,
        leg=value.leg,
        position=value.position,
        kind=call.kind,
        call_id=call.call_id,
        agent=call.agent,
        tool=call.tool,
        namespace=call.namespace,
        server=call.server,
        arguments=arguments,
        arguments_raw=call.arguments_raw,
        arguments_error=arguments_error,
        annotations=call.annotations,
        digest=value.digest,
        status=value.status,
        execution=step.execution(run.lease) if step else "not_started",
        votes=[_vote(vote, value, reader) for vote in value.votes],
        decided_by=value.decided_by,
        quorum=value.demand.quorum,
        groups=value.demand.groups,
        rule=value.demand.rule,
        rule_error=value.demand.rule_error,
        rule_message=value.demand.rule_message,
        policy_version=value.demand.policy_version,
        requested_by=run.requested_by,
        created_at=value.created_at,
        expires_at=value.expires_at,
        settled_at=value.settled_at,
        replaced_by=value.replaced_by,
        tool_change=call.tool_change,
        run_agent=value.run_agent,
        editable=[] if permissions.why_cannot_edit(value) else value.demand.editable,
        original_arguments=call.as_asked.arguments()[0] if call.edits else None,
        original_arguments_raw=call.original_arguments_raw,
        edits=call.edits,
        answer=None if is_for_end_user and call.has_output_guardrails else value.answer,
        escalates_at=value.escalates_at,
        escalated_to=[
            name for each in value.demand.escalations if each.done for name in each.groups
        ],
        confirm=value.demand.confirm,
        via=value.demand.via,
        fingerprint=call.fingerprint,
        missing=value.missing if value.status == "pending" else [],
        can=permissions.can(value, reader, run.requested_by),
        blocked_by=step.blocked_by if step else None,
        earlier_error=None if is_for_end_user else call.earlier_error,
        answer_salt=None if is_for_end_user else value.refusal_note.answer_salt,
        facts=None if is_for_end_user else call.facts,
        facts_error=None if is_for_end_user else call.facts_error,
        asked_again=_asked_again(call, reader),
        over_budget=_over_budget(value, reader),
        valid_until=value.valid_until,
        tenant=run.tenant,
        not_started_because=None if step else _not_started_because(value, run),
    )


def approvals(state: RunChange, values: list[Approval]) -> list[wire_approvals.Approval]:
    steps = by_approval(state.steps)
    if state.run.erased_at != state.before.run.erased_at:
        values = [value.erased() for value in values]
    run = RunOfCall(
        requested_by=state.run.requested_by,
        tenant=state.run.tenant,
        lease=state.run.lease_token,
        status=state.run.status,
        cancel_requested=state.run.cancel_requested,
        waits_for=gate.waits_for(state),
    )
    reader = state.context.caller
    return [approval(value, steps.get(value.id), reader=reader, run=run) for value in values]


def run(state: RunChange, *, waiting: str | None = None) -> wire_runs.Run:
    value: Run = state.run
    progress = value.progress or wire_runs.Progress()
    waits_for = gate.waits_for(state)
    kind = waits.kind_of(waits_for) if waits_for else None
    return wire_runs.Run(
        id=value.id,
        agent=value.agent,
        agent_version=value.agent_version,
        sdk_version=value.sdk_version,
        schema_version=value.schema_version,
        session_id=value.session_name,
        requested_by=value.requested_by,
        tenant=value.tenant,
        format=value.format,
        steps_in_doubt=[each.id for each in state.unanswered_steps],
        metadata=value.details.metadata,
        status=value.status,
        leg=value.leg,
        attempts=value.attempts,
        cancel_requested=value.cancel_requested,
        approvals=approvals(state, latest_pause(value, state.approvals)),
        output=value.outcome.output,
        error=error(value, state.context.caller),
        stuck=value.outcome.stuck,
        waiting=_WAITING[kind].format(id=waits_for) if kind else waiting,
        waits_for=kind,
        hold_id=waits_for if kind == "hold" else None,
        created_at=value.created_at,
        updated_at=value.updated_at,
        ended_at=value.ended_at,
        erased_at=value.erased_at,
        queued_behind=None if value.ended_at else value.queued_behind,
        last_agent=progress.last_agent,
        last_response_id=progress.last_response_id,
        usage=progress.usage,
        traceparent=value.details.traceparent,
    )


def step(value: Step, *, current_lease: str | None, with_data: bool) -> wire_steps.Step:
    """`current_lease` is its run's."""
    body = value.body or StepBody()
    return wire_steps.Step(
        id=value.id,
        leg=value.leg,
        key=value.key,
        kind=value.kind,
        name=value.name,
        status="finished" if value.finished_at else "started",
        execution=value.execution(current_lease),
        approval_id=value.approval_id,
        raised=value.raised,
        blocked_by=value.blocked_by,
        resolution=None if value.resolution == "cut_off" else value.resolution,
        cut_off=value.resolution == "cut_off",
        started_at=value.started_at,
        finished_at=value.finished_at,
        earlier_starts=value.earlier_starts,
        call_id=body.call_id,
        arguments=body.arguments,
        output=body.output,
        reported_late=value.late_execution is not None,
        late_output=body.late_output,
        data=body.data if with_data else None,
        facts=body.facts if with_data else None,
    )


def step_for_staff(value: Step, reader: Caller, *, current_lease: str | None) -> wire_steps.Step:
    shown = step(value, current_lease=current_lease, with_data=False)
    if reader.role == "admin" and value.body and (raised := ToolData.read(value.body.data).error):
        shown.error = raised.text
    return shown


def started(change: RunChange) -> wire_runs.Started:
    assert change.new_leg is not None
    return wire_runs.Started(
        run=run(change),
        lease=change.run.lease.token if change.run.lease else "",
        lease_seconds=change.context.lease_seconds,
        memo=change.new_leg.start.memo,
    )


def claim(
    change: RunChange, leg: Leg, *, inspecting: bool = False, packed: bool = False
) -> wire_runs.Claim:
    """All that a worker needs for an attempt at the run's current leg.

    An inspection has no lease.
    """
    lease = change.run.lease.token if change.run.lease and not inspecting else ""
    worker_keeps_journal = inspecting or change.run.worker_keeps_journal
    carried = {each.id: decisions.decision(each, None) for each in decisions.carried(change)}
    own_steps = [
        each
        for each in change.steps.values()
        if worker_keeps_journal and (each.leg == change.run.leg or each.approval_id in carried)
    ]
    packed_snapshot = None
    if change.run.format != wire_runs.PYTHON_SDK:
        snapshot = snapshots.as_it_was_given(leg.snapshot)
    elif not isinstance(leg.snapshot, dict):
        snapshot = leg.snapshot.decode() if leg.snapshot else None
    elif packed:
        snapshot = ""
        packed_snapshot = to_envelope(leg.snapshot)
    else:
        snapshot = encode(leg.snapshot).decode()
    return wire_runs.Claim(
        run=run(change),
        lease=lease,
        lease_seconds=change.context.lease_seconds,
        snapshot=snapshot,
        packed_snapshot=packed_snapshot,
        suspect=change.run.lost_worker,
        decisions=decisions.of_this_leg(change, can_be_fed_results=worker_keeps_journal),
        carried=list(carried.values()),
        steps=[step(each, current_lease=lease, with_data=True) for each in own_steps],
        input=leg.start.input,
        context=leg.start.context,
        max_turns=leg.start.max_turns,
        history=change.run.keeps_history,
        start_with=leg.start.start_with,
        stream=change.run.stream,
        memo=leg.start.memo,
    )


def export(change: RunChange, whole: Transcript, legs: list[LegRecord]) -> Export:
    change = dataclasses.replace(change, approvals=whole.approvals, steps=whole.steps)
    steps = {(each.approval_id, each.leg): each for each in change.steps.values()}
    asked = decisions.in_force(change)
    return Export(
        run=run(change),
        legs=legs,
        steps=[
            step(each, current_lease=change.run.lease_token, with_data=True)
            for each in change.steps.values()
        ],
        approvals=approvals(change, asked),
        decisions=[decisions.decision(each, steps.get((each.id, each.leg))) for each in asked],
    )


def session(value: Session, open_run: RunRecord | None = None) -> wire_sessions.Session:
    blockers = session_rules.blockers(value.groups, session_rules.holder(open_run))
    held = None
    if open_run and open_run.run.held_items:
        held = wire_sessions.Held(run_id=open_run.run.id, items=open_run.run.held_items)
    return wire_sessions.Session(
        id=value.name,
        tenant=value.tenant,
        version=value.version,
        length=value.length,
        open_run_id=open_run.run.id if open_run else None,
        held=held,
        compaction=wire_sessions.Gate(
            allowed=not blockers,
            blockers=blockers,
            is_waiting=value.state.waiting_summary is not None,
            compacted_at=value.state.compacted_at,
            last_error=value.state.last_error,
            retry_at=value.state.retry_at,
            total_tokens=value.state.summary_tokens,
        ),
    )


def session_after(change: Change, open_run: RunRecord | None = None) -> wire_sessions.Session:
    assert change.history is not None
    return session(change.history.session, open_run)
