"""Votes, quorums and deadlines: how a pending call is settled."""

from datetime import datetime

from msgspec.structs import replace

from sayso.domain.approvals import permissions
from sayso.domain.approvals.approval import Approval, Note, Vote, Voter
from sayso.domain.caller import SYSTEM, RequestContext
from sayso.domain.change import RunChange, RunRecord
from sayso.domain.runs import transitions
from sayso.errors import ApiError
from sayso.wire.approvals import ApprovalStatus, Approve, Reject


def _require_digest(approval: Approval, digest: str | None) -> None:
    if digest is not None and digest.lower() != approval.digest:
        edited = " The call has been edited." if approval.edited else ""
        raise ApiError(
            "digest_mismatch",
            f"The digest is not this call's.{edited} Read the approval again before you vote.",
        )


def _require_pending(
    approval: Approval, now: datetime, *, or_already: ApprovalStatus | None = None
) -> None:
    if approval.replaced_by:
        raise ApiError(
            "already_decided",
            f"This call has been asked again. Decide it as {approval.replaced_by}.",
            approval_status=approval.status,
        )
    status = "expired" if approval.is_overdue(now) else approval.status
    if status not in ("pending", or_already):
        by = f" by {', '.join(approval.decided_by)}" if approval.decided_by else ""
        raise ApiError(
            "already_decided", f"This call is already {status}{by}.", approval_status=status
        )


def require_open(approval: Approval, digest: str | None, now: datetime) -> None:
    """The call is still pending, and is the one that the caller has read."""
    _require_pending(approval, now)
    _require_digest(approval, digest)


def require_approver(change: RunChange, approval: Approval, voter: Voter) -> None:
    if reason := permissions.why_cannot_approve(approval, voter, change.run.requested_by):
        raise ApiError("forbidden", reason)


def _voter(change: RunChange, approval: Approval, body: Approve) -> Voter:
    caller = change.context.caller
    if caller.role == "app":
        if body.always:
            raise ApiError(
                "forbidden", "A user confirms one call at a time, so `always` is not for app keys."
            )
        return permissions.end_user(approval, body.on_behalf_of, change.run.requested_by)
    if body.on_behalf_of is not None:
        raise ApiError("forbidden", "Only a key with the role app votes `on_behalf_of` a user.")
    return permissions.voter_of(caller)


def _require_always_on_record(approval: Approval, voter: Voter) -> None:
    """A repeat succeeds. A refusal that comes too late would leave later calls free to run."""
    own = approval.vote_of(voter)
    if not (own and (own.always or own.standing)):
        raise ApiError(
            "already_decided",
            f"This call is already rejected by {', '.join(approval.decided_by)}, so your `always` "
            "was not recorded. To stop the run's later calls, cancel the run.",
            approval_status=approval.status,
        )


def vote(record: RunRecord, context: RequestContext, approval_id: str, body: Approve) -> RunChange:
    """Count the caller's vote. The run becomes ready when its last pending call is settled."""
    change = RunChange.of(record, context)
    approval = change.approvals[approval_id]
    voter = _voter(change, approval, body)
    approve = not isinstance(body, Reject)
    _require_digest(approval, body.digest)
    # A rejection that comes after an answer has not had its way.
    same_outcome: ApprovalStatus = "approved" if approve else "rejected"
    _require_pending(
        approval, context.now, or_already=same_outcome if approval.answer is None else None
    )
    if approve and approval.edited and body.digest is None:
        raise ApiError(
            "digest_mismatch",
            "This call has been edited. Read it again, and send its new `digest` with your vote.",
        )
    if approve:
        require_approver(change, approval, voter)
    if approval.status != "pending":
        if body.always and not approve:
            _require_always_on_record(approval, voter)
        return change
    note = Note(comment=body.comment, message=body.message if isinstance(body, Reject) else None)
    count(
        change,
        approval,
        Vote(voter=voter, approve=approve, note=note, always=body.always, created_at=context.now),
    )
    if not body.may_settle and change.approvals[approval_id].status == "approved":
        raise ApiError(
            "would_settle",
            "A colleague has approved this call meanwhile, so your approval would now start it. "
            "It was not counted. Approve again if you mean that.",
        )
    if body.always:
        for sibling in change.pause:
            same_tool = sibling.scope == approval.scope and sibling.id != approval.id
            if same_tool and sibling.status == "pending" and not sibling.is_overdue(context.now):
                cast_standing_votes(change, sibling.id)
    return change


def cast_standing_votes(
    change: RunChange, approval_id: str, *, refusals_only: bool = False
) -> None:
    """Cast the run's `always` votes on a pending call, as far as each voter could by hand now."""
    scope = change.approvals[approval_id].scope
    wishes = [
        earlier
        for each in change.approvals.values()
        if each.scope == scope
        for earlier in each.votes
        if earlier.always and earlier.counts and each.is_within_reach_of(earlier.voter)
    ]
    # Refusals first: one of them settles the call.
    for wish in sorted(wishes, key=lambda each: (each.approve, each.created_at)):
        approval = change.approvals[approval_id]
        if approval.status != "pending" or approval.edited or approval.known_call.asked_again:
            return
        barred = (
            refusals_only
            or approval.standing_of(wish) is None
            or approval.demand.rule_error
            or approval.known_call.earlier_error
            or permissions.why_cannot_approve(approval, wish.voter, change.run.requested_by)
        )
        if not (wish.approve and barred):
            count(
                change,
                approval,
                replace(wish, always=False, standing=True, created_at=change.context.now),
            )


def count(change: RunChange, approval: Approval, new: Vote) -> None:
    """A person's second vote replaces their first only where it says more."""
    earlier = approval.vote_of(new.voter)
    adds_always = earlier is not None and new.always and not earlier.always
    if not approval.has_counted(new.voter) or not new.approve or adds_always:
        name = earlier.voter.name if earlier else approval.unused_name_for(new.voter)
        new = replace(new, voter=replace(new.voter, name=name))
        others = [approval.as_it_stands(each) for each in approval.votes if each is not earlier]
        approval = change.approvals[approval.id] = replace(approval, votes=(*others, new))
        change.emit_about(
            "approval.voted",
            approval,
            actor=new.voter.name,
            approve=new.approve,
            always=new.always,
            standing=new.standing,
            via=new.voter.via,
            person=new.voter.person,
        )
    if not new.approve:
        settle(change, approval, "rejected", decided_by=[new.voter.name])
    elif names := approval.quorum_met_by:
        settle(change, approval, "approved", decided_by=names)


def settle(
    change: RunChange, approval: Approval, status: ApprovalStatus, *, decided_by: list[str]
) -> None:
    """Settle a pending call, and make the run ready if it was the last."""
    change.approvals[approval.id] = replace(
        approval, status=status, decided_by=decided_by, settled_at=change.context.now
    )
    if approval.edited:
        edited = [
            each for each in change.approvals.values() if each.edited and not each.replaced_by
        ]
        change.set_need(
            "edit", needed=any(each.status in ("pending", "approved") for each in edited)
        )
    actor = decided_by[-1] if decided_by else SYSTEM.name
    change.emit_about(f"approval.{status}", approval, actor=actor, decided_by=decided_by)
    if transitions.allows(change, transitions.SETTLE):
        transitions.move(change, transitions.SETTLE)


def pass_deadlines(record: RunRecord, context: RequestContext) -> RunChange:
    """Expire or escalate the calls that nobody decided in time. Neither ever approves."""
    change = RunChange.of(record, context)
    for approval in change.pause:
        if approval.is_overdue(context.now):
            settle(change, approval, "expired", decided_by=[])
        elif approval.status == "pending":
            _escalate(change, approval)
    return change


def _escalate(change: RunChange, approval: Approval) -> None:
    for each in approval.demand.escalations:
        if not each.done and each.due_at(approval.created_at) <= change.context.now:
            approval = replace(approval, demand=approval.demand.escalated(each))
            demand = replace(approval.demand, met_by_escalation=not approval.missing)
            approval = change.approvals[approval.id] = replace(approval, demand=demand)
            change.emit_about("approval.escalated", approval, groups=each.groups)
