"""Whether the people who approved a call could still do so."""

from msgspec.structs import replace

from sayso.domain.approvals.approval import Approval, Vote


def _as_of_now(vote: Vote, approval: Approval) -> Vote | None:
    """The vote with the groups that its voter has kept, or None if it no longer counts."""
    now = vote.voter.now
    if not vote.counts:
        return None
    if now is None:
        return vote
    if not now.is_staff or (now.agents is not None and approval.run_agent not in now.agents):
        return None
    if now.tenants is not None and approval.tenant not in now.tenants:
        return None
    groups = [each for each in vote.voter.groups if each in now.groups]
    return replace(vote, voter=replace(vote.voter, groups=groups))


def lapsed_voters(approval: Approval) -> list[str]:
    """Those who have lost some standing, if the votes no longer suffice without it."""
    if approval.is_settled_by_rule:
        return []
    settling = [each for each in approval.votes if each.voter.name in approval.decided_by]
    current = [_as_of_now(each, approval) for each in settling]
    if not replace(approval, votes=tuple(filter(None, current))).missing:
        return []
    return [was.voter.name for was, now in zip(settling, current, strict=True) if now != was]
