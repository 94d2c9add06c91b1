"""A pause: its calls become approvals, and the rules settle those that need no person."""

from msgspec.structs import replace

from sayso.domain.approvals import repeats, voting
from sayso.domain.approvals.approval import Approval
from sayso.domain.approvals.calls import Call
from sayso.domain.caller import RequestContext
from sayso.domain.change import NewEvent, RunChange, RunRecord
from sayso.domain.formats.snapshots import Interruption
from sayso.domain.rules.apply import Ruling, decide
from sayso.domain.runs import endings, journal, transitions
from sayso.domain.runs.run import Leg, LegStart
from sayso.text import label
from sayso.wire.base import checksum
from sayso.wire.events import ApprovalRequestedData, RunPausedData
from sayso.wire.policy import Policy
from sayso.wire.runs import Pause, Submit


def pause(
    record: RunRecord,
    context: RequestContext,
    body: Pause,
    interruption: Interruption,
    policy: Policy,
) -> RunChange:
    """End a leg with calls that need approval."""
    change = journal.end_attempt(record, context, body)
    journal.close_leg(change)
    change.notes = body.notes
    if change.run.cancel_requested:
        endings.end(change, transitions.CANCEL, items=body.items)
        return change
    transitions.move(change, transitions.PAUSE)
    change.update(leg=change.run.leg + 1, attempts=0, sdk_version=body.sdk_version)
    change.set_need("journal", needed=False)
    ask_for_approvals(change, body, interruption, policy)
    return change


def ask_for_approvals(
    change: RunChange, body: Submit | Pause, interruption: Interruption, policy: Policy
) -> None:
    """Begin the leg of a run that has just paused.

    It is ready at once if no call needs a person.
    """
    endings.commit_items(change, body.items)
    change.update(schema_version=interruption.schema_version, held_items=interruption.held_items)
    change.new_leg = Leg(start=LegStart(memo=body.memo), snapshot=interruption.snapshot)
    calls = dict(enumerate(repeats.with_earlier_errors(change, interruption.calls)))
    ask_about(change, calls, policy, expires_in_seconds=body.expires_in_seconds)


def ask_about(
    change: RunChange, calls: dict[int, Call], policy: Policy, *, expires_in_seconds: float | None
) -> list[str]:
    """Make an approval for each call, by its position in the snapshot. Gives their ids."""
    run = change.run
    rulings = {}
    for position, call in calls.items():
        ruling = decide(policy.rules, call, run.requested_by, run.details.metadata, run.agent)
        deadlines = (
            expires_in_seconds or run.details.expires_in_seconds,
            ruling.expires_in_seconds,
        )
        approval = _request(
            change,
            call,
            position=position,
            ruling=ruling,
            policy_version=policy.version,
            expires_in_seconds=min(filter(None, deadlines), default=None),
        )
        rulings[approval.id] = ruling
    for approval_id, ruling in rulings.items():
        _settle_without_a_person(change, approval_id, ruling)
    change.events = [_with_need_of_a_person(event, change) for event in change.events]
    return list(rulings)


def _with_need_of_a_person(event: NewEvent, change: RunChange) -> NewEvent:
    """These events come before those of the rules, but say what the rules have left."""
    if isinstance(event.data, ApprovalRequestedData):
        is_needed = change.approvals[event.data.approval_id].status == "pending"
    elif isinstance(event.data, RunPausedData):
        is_needed = change.run.status == "paused"
    else:
        return event
    return replace(event, data=replace(event.data, needs_person=is_needed))


def _request(
    change: RunChange,
    call: Call,
    *,
    position: int,
    ruling: Ruling,
    policy_version: int,
    expires_in_seconds: float | None,
) -> Approval:
    context = change.context
    tool = [call.kind, call.agent, call.tool, call.namespace, call.server, call.fingerprint]
    approval = Approval(
        id=context.new_id("apr"),
        run_id=change.run.id,
        run_agent=change.run.agent,
        leg=change.run.leg,
        position=position,
        kind=call.kind,
        agent=label(call.agent),
        tool=label(call.tool),
        digest=call.digest,
        call=call,
        scope=checksum(tool)[:32],
        demand=replace(ruling.demand, policy_version=policy_version),
        edited=bool(call.edits),
        created_at=context.now,
        expires_at=context.after(expires_in_seconds) if expires_in_seconds else None,
    )
    change.approvals[approval.id] = approval
    change.emit_about(
        "approval.requested",
        approval,
        quorum=approval.demand.quorum,
        expires_at=approval.expires_at,
    )
    return approval


def _settle_without_a_person(change: RunChange, approval_id: str, ruling: Ruling) -> None:
    """A rule that rejects comes first, then a standing refusal, then whatever approves."""
    if ruling.action != "reject":
        voting.cast_standing_votes(change, approval_id, refusals_only=ruling.action == "approve")
    approval = change.approvals[approval_id]
    is_left_to_people = ruling.action in ("review", "confirm") or (
        approval.edited and ruling.action == "approve"
    )
    if approval.status == "pending" and not is_left_to_people:
        voting.settle(
            change,
            approval,
            "approved" if ruling.action == "approve" else "rejected",
            decided_by=[f"rule:{ruling.rule}"],
        )
