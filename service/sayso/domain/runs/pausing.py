"""A pause: its calls become approvals, and the rules settle those that need no person."""

from collections.abc import Mapping

from msgspec.structs import replace

from sayso.domain.approvals import decisions, repeats, voting
from sayso.domain.approvals.approval import Approval
from sayso.domain.approvals.calls import Call
from sayso.domain.approvals.demand import Demand
from sayso.domain.caller import RequestContext
from sayso.domain.change import NewEvent, RunChange, RunRecord
from sayso.domain.formats.snapshots import Interruption
from sayso.domain.gate import charges
from sayso.domain.rules.apply import Rulebook, Ruling, decide
from sayso.domain.rules.origin import Origin
from sayso.domain.runs import endings, journal, transitions
from sayso.domain.runs.run import Leg, LegStart
from sayso.text import fold, label
from sayso.wire.base import checksum
from sayso.wire.events import ApprovalRequestedData, RunPausedData
from sayso.wire.runs import Pause, Submit


def pause(
    record: RunRecord,
    context: RequestContext,
    body: Pause,
    interruption: Interruption,
    rulebook: Rulebook,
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
    # A worker without a journal is told of each call by its decision, and leaves none unsent.
    is_carrying = change.run.worker_keeps_journal and bool(decisions.carried(change))
    change.set_need("journal", needed=is_carrying)
    ask_for_approvals(change, body, interruption, rulebook)
    return change


def ask_for_approvals(
    change: RunChange, body: Submit | Pause, interruption: Interruption, rulebook: Rulebook
) -> None:
    """Begin the leg of a run that has just paused.

    It is ready at once if no call needs a person.
    """
    interruption.require_format(change.run.format)
    endings.commit_items(change, body.items)
    change.update(schema_version=interruption.schema_version, held_items=interruption.held_items)
    change.new_leg = Leg(start=LegStart(memo=body.memo), snapshot=interruption.snapshot)
    asked = interruption.calls_by(change.run.agent)
    calls = dict(enumerate(repeats.with_earlier_errors(change, asked)))
    has_facts = any(call.facts is not None or call.facts_error for call in calls.values())
    change.set_need("facts", needed=has_facts)
    _ask_about(change, calls, rulebook, expires_in_seconds=body.expires_in_seconds)


def replace_approvals(
    change: RunChange, calls: dict[str, Call], rulebook: Rulebook
) -> dict[str, str]:
    """Put a new approval, under today's rules, in the place of each that `calls` has by its id.

    Gives the new ids by the old.
    """
    if not calls:
        return {}
    change.update(attempts=0, resumed_leg=change.run.leg - 1)
    earlier = {change.approvals[id].position: change.approvals[id] for id in calls}
    by_position = {position: calls[each.id] for position, each in earlier.items()}
    new_ids = _ask_about(change, by_position, rulebook, earlier=earlier)
    return dict(zip(calls, new_ids, strict=True))


def _ask_about(
    change: RunChange,
    calls: dict[int, Call],
    rulebook: Rulebook,
    *,
    expires_in_seconds: float | None = None,
    earlier: Mapping[int, Approval] = {},
) -> list[str]:
    """Make an approval for each call, by its position in the snapshot. Gives their ids."""
    run = change.run
    rulings = {}
    for position, call in calls.items():
        spending = None if call.edits else rulebook.spending
        ruling = decide(rulebook.policy.rules, call, Origin.of(run), spending)
        if call.edits:
            ruling = ruling.for_an_edited_call()
        rulebook.spending.add(ruling.charges)
        replaced = earlier.get(position)
        demand = _demand_of(ruling, replaced, rulebook.policy.version)
        deadlines = (
            expires_in_seconds or run.details.expires_in_seconds,
            ruling.expires_in_seconds,
            _kept_seconds_to_decide(replaced),
        )
        approval = _request(
            change,
            call,
            position=position,
            demand=replace(demand, policy_version=rulebook.policy.version),
            expires_in_seconds=min(filter(None, deadlines), default=None),
        )
        if replaced:
            change.approvals[replaced.id] = replace(replaced, replaced_by=approval.id)
        rulings[approval.id] = ruling
    for approval_id, ruling in rulings.items():
        _settle_without_a_person(change, approval_id, ruling)
        state = charges.state_of(change.approvals[approval_id], None, run)
        if ruling.charges and not state.is_given_back:
            change.charges[approval_id] = ruling.charges
    change.events = [_with_need_of_a_person(event, change) for event in change.events]
    return list(rulings)


def _kept_seconds_to_decide(replaced: Approval | None) -> float | None:
    if replaced and replaced.edited and replaced.expires_at:
        return (replaced.expires_at - replaced.created_at).total_seconds()
    return None


def _demand_of(ruling: Ruling, replaced: Approval | None, policy_version: int) -> Demand:
    """Staff chose the arguments of an edited call, so all that was demanded of it stays."""
    if replaced is None or not replaced.edited:
        return ruling.demand
    kept = replace(
        replaced.demand.carried_over(policy_version),
        rule_error=ruling.error,
        rule_message=ruling.message,
    )
    return ruling.added_to(kept)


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
    demand: Demand,
    expires_in_seconds: float | None,
) -> Approval:
    context = change.context
    tool = [call.kind, call.agent, call.tool, call.namespace, call.server, call.fingerprint]
    approval = Approval(
        id=context.new_id("apr"),
        run_id=change.run.id,
        run_agent=change.run.agent,
        tenant=change.run.tenant and fold(change.run.tenant),
        leg=change.run.leg,
        position=position,
        kind=call.kind,
        agent=label(call.agent),
        tool=label(call.tool),
        digest=call.digest,
        call=call,
        scope=checksum(tool)[:32],
        demand=demand,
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
