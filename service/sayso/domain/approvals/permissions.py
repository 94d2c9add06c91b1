"""Who may approve, edit or answer a call, and why not."""

from sayso.domain.approvals.approval import Approval, Voter
from sayso.domain.caller import Caller
from sayso.errors import ApiError
from sayso.text import fold
from sayso.wire.approvals import Can

_WAYS = {"key": "with a key", "sso": "after single sign-on", "slack": "in Slack"}


def voter_of(caller: Caller) -> Voter:
    return Voter(
        name=caller.name,
        person=caller.person or fold(caller.name),
        groups=caller.groups,
        via=caller.via,
        key=caller.key,
        names=caller.names,
    )


def end_user(approval: Approval, name: str | None, requested_by: str | None) -> Voter:
    """The voter that an `app` key speaks for."""
    if not approval.demand.confirm:
        raise ApiError(
            "forbidden", "This call is for staff to decide. An app key relays only confirmations."
        )
    if name is None or name != requested_by:
        raise ApiError(
            "forbidden",
            "`on_behalf_of` must be the run's `requested_by`: nobody else confirms this call.",
        )
    return Voter(name=f"user:{name}", person=fold(f"user:{name}"), groups=[])


def why_cannot_approve(approval: Approval, voter: Voter, requested_by: str | None) -> str | None:
    """The reason why this voter may not approve, if there is one. Any reviewer may reject."""
    if approval.demand.confirm:
        return (
            None
            if voter.is_end_user
            else f"Only {requested_by} can confirm this call. You may reject it."
        )
    if requested_by and voter.is_known_as(requested_by):
        return "You requested this run, so somebody else must approve its calls."
    groups = approval.demand.groups
    if groups and set(groups).isdisjoint(voter.groups):
        return f"Only reviewers in {' or '.join(groups)} may approve this call."
    if (ways := approval.demand.via) is not None and voter.via not in ways:
        if not ways:
            return "This call's rules have no `via` in common. Reject it, and correct the rules."
        return f"This call can be approved only {' or '.join(_WAYS[way] for way in ways)}."
    return None


def _why_cannot_step_in(approval: Approval, done: str) -> str | None:
    call = approval.known_call
    if call.kind not in ("function", "local_mcp"):
        return (
            f"Only a call to a function or a local MCP tool can be {done}. "
            "Approve or reject this one."
        )
    if call.runs_agent:
        return f"A call to another agent cannot be {done}. Approve or reject it."
    if approval.demand.rule_error:
        return f"The rules could not be applied to this call, so it cannot be {done}."
    return None


def why_cannot_edit(approval: Approval) -> str | None:
    if reason := _why_cannot_step_in(approval, "edited"):
        return reason
    if not approval.demand.editable:
        return "No rule allows this call to be edited. A review rule does so with `editable`."
    if not approval.known_call.parameters:
        return "The tool's schema is not known, so an edit could not be checked."
    return None


def why_cannot_answer(approval: Approval) -> str | None:
    if reason := _why_cannot_step_in(approval, "answered"):
        return reason
    if not approval.demand.answerable:
        return "No rule allows this call to be answered. A review rule does so with `answerable`."
    return None


def suffices_alone(approval: Approval, voter: Voter) -> bool:
    in_each = all(set(groups) & set(voter.groups) for groups in approval.demand.group_sets)
    return approval.demand.quorum == 1 and in_each


def can(approval: Approval, caller: Caller, requested_by: str | None) -> Can:
    if approval.status != "pending":
        return Can(reason=f"This call is already {approval.status}.")
    if caller.role == "app" and approval.demand.confirm:
        return Can(approve=True)
    if caller.role not in ("reviewer", "admin"):
        return Can(reason=f"With the role {caller.role}, you cannot decide calls.")
    voter = voter_of(caller)
    if reason := why_cannot_approve(approval, voter, requested_by):
        return Can(reason=reason)
    has_voted = approval.has_counted(voter) and not approval.quorum_met_by
    return Can(
        approve=not has_voted,
        edit=why_cannot_edit(approval) is None,
        answer=why_cannot_answer(approval) is None and suffices_alone(approval, voter),
        reason="Your approval is counted. The call waits for others." if has_voted else None,
    )
