"""The chain of hashes over the audit trail, and checking stored decisions against that trail."""

from dataclasses import dataclass, field, replace
from datetime import UTC
from typing import Any

from sayso.domain import event_privacy
from sayso.domain.approvals.calls import Call
from sayso.text import label
from sayso.wire.approvals import Approval
from sayso.wire.base import checksum
from sayso.wire.events import Event

BEFORE_THE_FIRST = ""
_SETTLED = ("approved", "rejected", "expired", "cancelled")


def link(previous_hash: str, event: Event) -> str:
    """It is the same before and after the event's names and digests are erased."""
    event = event_privacy.cleared(event)
    timestamp = event.timestamp.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    covered = [event.id, event.type, timestamp, event.actor, event.sequence, event.data]
    return checksum([previous_hash, *covered, *([event.erased] if event.erased else [])])


def answer_hash(answer: Any, salt: str | None) -> str:
    """Answers that were stored without a salt keep the hash that their event has."""
    return checksum([salt, answer] if salt else answer)


@dataclass(kw_only=True)
class Account:
    """What an approval's events say of it, or what is stored. The two must be equal."""

    digest: str
    tool: str
    quorum: int
    status: str = "pending"
    decided_by: list[str] = field(default_factory=list)
    # By voter: whether they approved, and how they arrived.
    votes: dict[str, tuple[bool, str]] = field(default_factory=dict)
    answer_hash: str | None = None

    def without_end_user(self) -> "Account":
        mask = event_privacy.without_end_user
        return replace(
            self,
            decided_by=[mask(name) for name in self.decided_by],
            votes={mask(name): vote for name, vote in self.votes.items()},
        )


class Trail:
    """Is given the events in order. `faults` says what does not add up."""

    def __init__(self, checkpoint: str = BEFORE_THE_FIRST) -> None:
        self.faults: list[str] = []
        self.count = 0
        self.approvals: dict[str, Account] = {}
        self.passed_checkpoint = checkpoint == BEFORE_THE_FIRST
        self._checkpoint = checkpoint
        self._head = BEFORE_THE_FIRST
        # By approval: the voters whose vote an edit has voided.
        self._voided: dict[str, set[str]] = {}

    def add(self, event: Event) -> None:
        self.count += 1
        if event.hash != link(self._head, event):
            self.faults.append(
                f"Event {event.id} (number {self.count}) was changed or moved, or the one "
                "before it was removed."
            )
        self._head = event.hash or ""
        self.passed_checkpoint |= event.hash == self._checkpoint
        try:
            if event.type.startswith("approval."):
                self._follow(event)
        except (KeyError, TypeError):
            self.faults.append(f"Event {event.id} does not follow from the events before it.")

    def _follow(self, event: Event) -> None:
        data = event.data
        approval_id = data["approval_id"]
        what = event.type.removeprefix("approval.")
        if what == "requested":
            self.approvals[approval_id] = Account(
                digest=data["digest"], tool=data["tool"], quorum=data["quorum"]
            )
        facts = self.approvals[approval_id]
        if what == "voted":
            facts.votes[event.actor] = (data["approve"], data.get("via", "key"))
            self._voided.get(approval_id, set()).discard(event.actor)
        elif what == "edited":
            facts.digest = data["digest"]
            facts.quorum = data["quorum"]
            self._voided[approval_id] = set(facts.votes)
        elif what == "answered":
            facts.answer_hash = data["answer_hash"]
        elif what in _SETTLED:
            facts.status = what
            facts.decided_by = data["decided_by"]

    def disagreement(self, approval: Approval) -> str | None:
        """How a stored approval differs from its events."""
        if (told := self.approvals.get(approval.id)) is None:
            return f"Approval {approval.id} has no event."
        is_erased = not approval.call_id and not approval.arguments_raw
        of_answer = None
        if approval.answer is not None:
            of_answer = answer_hash(approval.answer, approval.answer_salt)
        stored = Account(
            digest=told.digest if is_erased else approval.digest,
            tool=label(approval.tool),
            quorum=approval.quorum,
            status=approval.status,
            decided_by=approval.decided_by,
            votes={vote.voter: (vote.approve, vote.via) for vote in approval.votes},
            answer_hash=told.answer_hash if is_erased else of_answer,
        )
        if is_erased:
            stored, told = stored.without_end_user(), told.without_end_user()
        differing = [name for name, value in vars(stored).items() if value != getattr(told, name)]
        if not is_erased and _call_of(approval).digest != told.digest:
            differing.append("call")
        if any(
            not vote.void
            for vote in approval.votes
            if vote.voter in self._voided.get(approval.id, ())
        ):
            differing.append("voided votes")
        if differing:
            return f"Approval {approval.id} differs from its events in: {', '.join(differing)}."
        return None


def _call_of(approval: Approval) -> Call:
    return Call(
        kind=approval.kind,
        call_id=approval.call_id,
        agent=approval.agent,
        tool=approval.tool,
        namespace=approval.namespace,
        server=approval.server,
        arguments_raw=approval.arguments_raw,
        fingerprint=approval.fingerprint,
    )
