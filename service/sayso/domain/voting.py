"""Votes, quorums and deadlines: how a pending call is settled."""

from msgspec.structs import replace

from sayso.domain import transitions
from sayso.domain.approval import Approval, Note, Vote, Voter
from sayso.domain.caller import SYSTEM, Occasion
from sayso.domain.change import RunChange, RunRecord
from sayso.domain.run import Run
from sayso.errors import ApiError
from sayso.text import fold
from sayso.wire.approvals import ApprovalStatus, Approve, Reject


def objection(run: Run, approval: Approval, voter: Voter) -> str | None:
    """Why this reviewer may not approve this call. Any reviewer may reject."""
    if run.requested_by and fold(run.requested_by) == fold(voter.name):
        return "You requested this run, so somebody else must approve its calls."
    groups = approval.demand.groups
    if groups and set(groups).isdisjoint(voter.groups):
        return f"Only reviewers in {' or '.join(groups)} may approve this call."
    return None


def vote(record: RunRecord, occasion: Occasion, approval_id: str, body: Approve) -> RunChange:
    """Count the caller's vote. The run becomes ready when its last pending call is settled."""
    change = RunChange.of(record, occasion)
    approval = change.approvals[approval_id]
    voter = Voter(name=occasion.caller.name, groups=occasion.caller.groups)
    approve = not isinstance(body, Reject)

    if body.digest is not None and body.digest.lower() != approval.digest:
        raise ApiError(
            "digest_mismatch",
            "The digest is not this call's. Read the approval again before you vote.",
        )
    status = "expired" if approval.is_overdue(occasion.now) else approval.status
    if status not in ("pending", "approved" if approve else "rejected"):
        by = f" by {', '.join(approval.decided_by)}" if approval.decided_by else ""
        raise ApiError(
            "already_decided", f"This call is already {status}{by}.", approval_status=status
        )
    if approve and (reason := objection(change.run, approval, voter)):
        raise ApiError("forbidden", reason)
    if status != "pending":
        return change

    note = Note(comment=body.comment, message=body.message if isinstance(body, Reject) else None)
    _count(
        change,
        approval,
        Vote(voter=voter, approve=approve, note=note, always=body.always, created_at=occasion.now),
    )
    if body.always:
        for sibling in change.pause:
            same_tool = sibling.scope == approval.scope and sibling.id != approval.id
            if same_tool and sibling.status == "pending" and not sibling.is_overdue(occasion.now):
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
        if earlier.always and earlier.voter.revoked_at is None
    ]
    # Refusals first: one of them settles the call.
    for wish in sorted(wishes, key=lambda each: (each.approve, each.created_at)):
        approval = change.approvals[approval_id]
        if approval.status != "pending":
            return
        barred = (
            refusals_only
            or approval.demand.rule_error
            or objection(change.run, approval, wish.voter)
        )
        if not (wish.approve and barred):
            _count(
                change,
                approval,
                replace(wish, always=False, standing=True, created_at=change.occasion.now),
            )


def _count(change: RunChange, approval: Approval, new: Vote) -> None:
    earlier = next((each for each in approval.votes if each.voter.name == new.voter.name), None)
    if earlier is None:
        votes = (*approval.votes, new)
    elif not new.approve or (new.always and not earlier.always):
        changed = replace(new, created_at=earlier.created_at)
        votes = tuple(changed if each is earlier else each for each in approval.votes)
    else:  # a second vote counts only if it turns to a rejection, or adds `always`
        return
    approval = change.approvals[approval.id] = replace(approval, votes=votes)
    change.emit_about(
        "approval.voted",
        approval,
        actor=new.voter.name,
        approve=new.approve,
        always=new.always,
        standing=new.standing,
    )
    if not new.approve:
        settle(change, approval, "rejected", decided_by=[new.voter.name])
    elif names := _quorum(approval):
        settle(change, approval, "approved", decided_by=names)


def _quorum(approval: Approval) -> list[str]:
    """The voters who together approve the call, or nobody if there are too few."""
    voters = [
        each.voter for each in approval.votes if each.approve and each.voter.revoked_at is None
    ]
    counts = [
        sum(not set(groups).isdisjoint(voter.groups) for voter in voters)
        for groups in approval.demand.group_sets
    ]
    if min(counts, default=len(voters)) < approval.demand.quorum:
        return []
    return [voter.name for voter in voters]


def settle(
    change: RunChange, approval: Approval, status: ApprovalStatus, *, decided_by: list[str]
) -> None:
    """Settle a pending call, and make the run ready if it was the last."""
    change.approvals[approval.id] = replace(
        approval, status=status, decided_by=decided_by, settled_at=change.occasion.now
    )
    actor = decided_by[-1] if decided_by else SYSTEM.name
    change.emit_about(f"approval.{status}", approval, actor=actor, decided_by=decided_by)
    if transitions.allows(change, transitions.SETTLE):
        transitions.move(change, transitions.SETTLE)


def pass_deadlines(record: RunRecord, occasion: Occasion) -> RunChange:
    """Expire the calls that nobody decided in time. Expiry never approves."""
    change = RunChange.of(record, occasion)
    for approval in change.pause:
        if approval.is_overdue(occasion.now):
            settle(change, approval, "expired", decided_by=[])
    return change
