"""What a worker is told to do with each decided call."""

from sayso.domain.approvals.approval import Approval
from sayso.domain.approvals.calls import already_run, as_text
from sayso.domain.change import RunChange
from sayso.domain.runs.step import Step, by_approval
from sayso.wire import approvals as wire_approvals

_EXPIRED = "The request expired: nobody approved it before its deadline."


def decision(value: Approval, its_step: Step | None) -> wire_approvals.Decision:
    """What a worker is to do with a call. One that an admin skipped counts as refused."""
    call = value.known_call
    approved = value.status == "approved"
    message = next(
        (vote.note.message for vote in value.votes if not vote.approve), value.demand.rule_message
    )
    if value.status == "expired":
        message = _EXPIRED
    if its_step and its_step.resolution == "skip":
        approved = False
        message = its_step.output
    if its_step and its_step.resolution == "done" and not approved:
        message = already_run(its_step.output)  # on an approval that a restore has lost
    answer = None if value.answer is None else as_text(value.answer)
    if answer:
        message = f"A reviewer answered in place of the tool. Take this as its result: {answer}"
    runs_edited = approved and bool(call.edits)
    return wire_approvals.Decision(
        approval_id=value.id,
        position=value.position,
        call_id=call.call_id,
        approved=approved,
        message=message,
        # A call that does not run is known to the worker only as the snapshot has it.
        digest=call.as_asked.digest if call.edits and not runs_edited else value.digest,
        server=call.server,
        fingerprint=call.fingerprint,
        arguments=call.arguments()[0] if runs_edited else None,
        arguments_raw=call.arguments_raw if runs_edited else None,
        answer=answer,
    )


def in_force(change: RunChange) -> list[Approval]:
    current = [each for each in change.approvals.values() if not each.replaced_by]
    return sorted(current, key=lambda each: (each.leg, each.position))


def of_this_leg(change: RunChange, *, can_be_fed_results: bool) -> list[wire_approvals.Decision]:
    """For a worker that cannot be fed a result, that travels as a refusal to run the call again."""
    steps = by_approval(change.steps)
    decisions = []
    for approval in in_force(change):
        if approval.leg != change.run.leg:
            continue
        step = steps.get(approval.id)
        decided = decision(approval, step)
        if decided.approved and step and step.finished_at and not can_be_fed_results:
            decided.approved = False
            decided.message = step.output if step.blocked_by else already_run(step.output)
        decisions.append(decided)
    return decisions


def carried(change: RunChange) -> list[Approval]:
    """Hosted calls that were approved at an earlier pause, and that no earlier leg has sent.

    One that was refused since, or that an admin has answered for, stays: the snapshot says yes.
    """
    earlier = (step for step in change.steps.values() if step.leg != change.run.leg)
    sent = {step.approval_id for step in earlier if not step.resolution}
    approved = (each for each in in_force(change) if each.status == "approved")
    return [
        each
        for each in approved
        if each.kind == "hosted_mcp" and each.leg != change.run.leg and each.id not in sent
    ]
