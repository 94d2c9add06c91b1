"""An approval: one call that needs a decision, with the votes on it."""

import itertools
from datetime import datetime, timedelta
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sayso.domain.approvals.calls import Call
from sayso.domain.approvals.demand import Demand
from sayso.text import fold
from sayso.wire.approvals import ApprovalStatus, Kind, Missing
from sayso.wire.keys import Via


class Standing(Struct, frozen=True):
    """A voter as they are now, by the key or the account that they voted with."""

    is_staff: bool
    groups: list[str]
    agents: list[str] | None
    tenants: list[str] | None


class Voter(Struct, frozen=True, kw_only=True):
    name: str
    # Stays the same when their name changes.
    person: str | None
    groups: list[str]
    via: Via = "key"
    # The folded name of the key whose standing they voted with.
    key: str | None = None
    # Every name that they have had, folded. Known only while they vote.
    names: list[str] = []
    # When their key was revoked, or they were disabled, if that has happened since the vote.
    revoked_at: datetime | None = None
    # None for an end user, and for a vote that is being cast.
    now: Standing | None = None

    @property
    def is_end_user(self) -> bool:
        return self.name.startswith("user:")

    def is_known_as(self, name: str) -> bool:
        return fold(name) in (fold(self.name), *self.names)

    def may_hold_key_of(self, other: "Voter") -> bool:
        """An account that was made anew has a new id, and its owner still has their key."""
        return other.key == fold(self.name)


class Note(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """`comment` is for the record.

    `message` is the reason for a rejection, which the model reads.
    """

    comment: str | None = None
    message: str | None = None
    # What the voter gave in place of the tool.
    answer: Any = None
    # Keeps the answer's hash in the audit trail from being guessed, once this note is erased.
    answer_salt: str | None = None


class Vote(Struct, frozen=True, kw_only=True):
    voter: Voter
    approve: bool
    note: Note
    created_at: datetime
    # The voter wants the same for the run's other calls to this tool.
    always: bool = False
    # Cast by the service, on the strength of such a wish.
    standing: bool = False
    # Its arguments have since been edited, or its voter had lost their standing at a later vote.
    outdated: bool = False

    @property
    def counts(self) -> bool:
        return not self.outdated and self.voter.revoked_at is None


class Approval(Struct, frozen=True, kw_only=True):
    """`kind`, `agent` and `tool` outlast `call`, which is None once it is erased."""

    id: str
    run_id: str
    run_agent: str
    leg: int
    position: int
    kind: Kind
    agent: str
    tool: str
    digest: str
    call: Call | None
    # Equal for calls to the same tool, as an `always` vote means it.
    scope: str
    demand: Demand
    created_at: datetime
    expires_at: datetime | None = None
    status: ApprovalStatus = "pending"
    votes: tuple[Vote, ...] = ()
    decided_by: list[str] = []
    settled_at: datetime | None = None
    # A replaced approval allows nothing any more.
    replaced_by: str | None = None
    edited: bool = False
    # Its run's, folded.
    tenant: str | None = None

    @property
    def refusal_note(self) -> Note:
        return next((vote.note for vote in self.votes if not vote.approve), Note())

    @property
    def answer(self) -> Any:
        return self.refusal_note.answer

    @property
    def escalates_at(self) -> datetime | None:
        times = [each.due_at(self.created_at) for each in self.demand.escalations if not each.done]
        return min(times, default=None) if self.status == "pending" else None

    @property
    def known_call(self) -> Call:
        """The call, or what is left of it."""
        return self.call or Call(
            kind=self.kind,
            call_id="",
            agent=self.agent,
            tool=self.tool,
            namespace=None,
            server=None,
            arguments_raw="",
        )

    def vote_of(self, voter: Voter) -> Vote | None:
        own = (vote for vote in self.votes if vote.voter.person == voter.person)
        by_key = (
            vote
            for vote in self.votes
            if voter.may_hold_key_of(vote.voter) or vote.voter.may_hold_key_of(voter)
        )
        return next(own, None) or next(by_key, None)

    def unused_name_for(self, voter: Voter) -> str:
        """Their name, with a number if an earlier holder of that address has voted here."""
        used = {fold(vote.voter.name) for vote in self.votes}
        numbered = (f"{voter.name} ({number})" for number in itertools.count(2))
        return next(
            name for name in itertools.chain([voter.name], numbered) if fold(name) not in used
        )

    def is_within_reach_of(self, voter: Voter) -> bool:
        """Whether an earlier voter is still staff, and may still see this call."""
        if (now := voter.now) is None:
            return True
        has_agent = now.agents is None or self.run_agent in now.agents
        has_tenant = now.tenants is None or self.tenant in now.tenants
        return now.is_staff and has_agent and has_tenant

    def standing_of(self, vote: Vote) -> Voter | None:
        """The voter with the groups that they have kept, or None if their yes no longer counts."""
        if not (vote.counts and self.is_within_reach_of(vote.voter)):
            return None
        if (now := vote.voter.now) is None:
            return vote.voter
        groups = [each for each in vote.voter.groups if each in now.groups]
        if self.demand.groups and set(self.demand.groups).isdisjoint(groups):
            return None
        return replace(vote.voter, groups=groups)

    def as_it_stands(self, vote: Vote) -> Vote:
        """What a vote has lost stays lost, or a quorum could be met with nobody there to see it."""
        if voter := self.standing_of(vote):
            return replace(vote, voter=voter)
        return replace(vote, outdated=True) if vote.counts else vote

    def has_counted(self, voter: Voter) -> bool:
        """Whether their vote is in, and another with the groups that they now have adds nothing."""
        vote = self.vote_of(voter)
        if vote is None or (earlier := self.standing_of(vote)) is None:
            return False
        asked_for = set(self.demand.groups)
        has_gained = (asked_for & set(voter.groups)) > (asked_for & set(earlier.groups))
        votes = tuple(replace(each, voter=voter) if each is vote else each for each in self.votes)
        return not has_gained and replace(self, votes=votes)._votes_needed >= self._votes_needed

    @property
    def _votes_needed(self) -> int:
        return sum(each.votes for each in self.missing)

    @property
    def _approvers(self) -> list[Voter]:
        voters = (self.standing_of(vote) for vote in self.votes if vote.approve)
        return [voter for voter in voters if voter]

    @property
    def missing(self) -> list[Missing]:
        missing = []
        for groups in self.demand.group_sets or [[]]:
            counted = sum(
                not groups or not set(groups).isdisjoint(voter.groups) for voter in self._approvers
            )
            if counted < self.demand.quorum:
                missing.append(Missing(votes=self.demand.quorum - counted, groups=groups))
        return missing

    @property
    def quorum_met_by(self) -> list[str]:
        """The voters who together approve the call, or nobody if there are too few."""
        return [] if self.missing else [voter.name for voter in self._approvers]

    @property
    def lapsed_voters(self) -> list[str]:
        """Those who settled it and have lost some standing, if their votes no longer suffice."""
        settling = tuple(each for each in self.votes if each.voter.name in self.decided_by)
        if self.is_settled_by_rule or not replace(self, votes=settling).missing:
            return []
        return [each.voter.name for each in settling if self.standing_of(each) != each.voter]

    @property
    def is_settled_by_rule(self) -> bool:
        return any(name.startswith("rule:") for name in self.decided_by)

    @property
    def valid_until(self) -> datetime | None:
        seconds = self.demand.valid_for_seconds
        if self.status != "approved" or self.settled_at is None or seconds is None:
            return None
        return self.settled_at + timedelta(seconds=seconds)

    def erased(self) -> "Approval":
        votes = tuple(replace(vote, note=Note()) for vote in self.votes)
        return replace(self, call=None, digest="", votes=votes)

    def is_overdue(self, now: datetime) -> bool:
        return self.status == "pending" and self.expires_at is not None and self.expires_at <= now
