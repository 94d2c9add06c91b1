"""Approvals, votes and decisions."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct, field

from sayso.wire.base import Body, Name, Object, Words, require_finite
from sayso.wire.keys import Via

Kind = Literal["function", "local_mcp", "hosted_mcp", "shell", "apply_patch", "custom", "other"]
ApprovalStatus = Literal["pending", "approved", "rejected", "expired", "cancelled"]
WhyAskedAgain = Literal["facts", "standing", "too_old", "invalid_edit"]
WhyNotStarted = Literal["other_calls", "hold", "subject", "worker", "stuck", "cancelled", "ended"]
Execution = Literal["not_started", "started", "finished", "failed", "unknown"]


class Approve(Body, frozen=True):
    """With `digest`, the vote counts only for that exact call. The model never reads `comment`.

    `always` casts the same vote on the run's other calls to this tool, pending or later. With
    `may_settle: false`, an approval is refused if it would be the last one that the call needs.
    """

    comment: Words | None = None
    digest: Name | None = None
    always: bool = False
    may_settle: bool = True
    # For an `app` key: the user whose own confirmation it relays.
    on_behalf_of: Name | None = None


class Reject(Approve, frozen=True):
    """`message` is the reason that the model reads."""

    message: Words | None = None


class Edit(Body, frozen=True):
    """`arguments` has only the fields to change.

    The edit voids earlier approvals and casts yours.
    """

    arguments: Object
    digest: Name
    comment: Words | None = None

    def __post_init__(self) -> None:
        require_finite(arguments=self.arguments)


class Answer(Body, frozen=True):
    """The tool does not run. The model reads `output` as its result."""

    output: Any
    digest: Name | None = None
    comment: Words | None = None

    def __post_init__(self) -> None:
        require_finite(output=self.output)


class Edited(Struct, frozen=True):
    """Who changed which arguments. One that was left out before is missing from `before`."""

    editor: str
    created_at: datetime
    before: Object
    after: Object


class Can(Struct):
    """What the reader may do with a call. `reason` says why they may not approve it."""

    approve: bool = False
    edit: bool = False
    answer: bool = False
    reason: str | None = None


class Missing(Struct):
    """Approvals that a call still needs from members of these groups. No group is any reviewer."""

    votes: int
    groups: list[str]


class OverBudget(Struct, frozen=True):
    """A rule would have settled the call, but for this budget. Not every reader gets `used`."""

    budget: str
    used: int | None
    max: int
    # Whether the total counts every tenant's calls.
    shared: bool = False

    @property
    def in_words(self) -> str:
        use = "" if self.used is None else f" {self.used:,} of {self.max:,} was used."
        return f"This call would take the budget “{self.budget}” over its limit.{use}"


class AskedAgain(Struct, frozen=True, kw_only=True):
    """Why the approval that this one `replaces` no longer held when its call was to start."""

    replaces: str
    reason: WhyAskedAgain
    detail: str
    # How often the call has been asked, with this time.
    times: int
    facts_before: Object | None = None


class Vote(Struct):
    """A `standing` vote was cast by the service, on the voter's earlier `always`.

    A `void` one does not count: while the call was pending, it was edited or the voter lost their
    access.
    """

    voter: str
    approve: bool
    created_at: datetime
    always: bool
    standing: bool
    void: bool
    via: Via = "key"
    comment: str | None = None
    message: str | None = None


class Approval(Struct, kw_only=True):
    """One call that needs a decision.

    `arguments` is null when `arguments_raw` is free text, or when `arguments_error` says that it
    was erased or why it cannot be trusted as JSON. `annotations` are an MCP server's unverified
    claims.
    """

    id: str
    run_id: str
    leg: int
    position: int
    kind: Kind
    call_id: str
    agent: str
    tool: str
    namespace: str | None
    server: str | None
    arguments: Any
    arguments_raw: str
    arguments_error: str | None
    annotations: Object | None
    digest: str
    status: ApprovalStatus
    execution: Execution
    votes: list[Vote]
    decided_by: list[str]
    quorum: int
    groups: list[str]
    rule: str | None
    rule_error: str | None
    policy_version: int | None
    requested_by: str | None
    created_at: datetime
    expires_at: datetime | None
    settled_at: datetime | None
    # The approval that took this one's place. On that one: how its tool has changed, if it has.
    replaced_by: str | None = None
    tool_change: str | None = None
    # Why `rule` rejected it.
    rule_message: str | None = None
    run_agent: str = ""
    editable: list[str] = []
    # After an edit, `arguments` and `digest` are the edited call's, and these are the model's.
    original_arguments: Any = None
    original_arguments_raw: str | None = None
    edits: list[Edited] = []
    # What a reviewer gave in place of the tool. The status is then `rejected`.
    answer: Any = None
    escalates_at: datetime | None = None
    escalated_to: list[str] = []
    # Whether it waits for the run's `requested_by`, and not for staff.
    confirm: bool = False
    via: list[Via] | None = None
    # Stands for the tool's definition in `digest`.
    fingerprint: str | None = None
    missing: list[Missing] = []
    can: Can = field(default_factory=Can)
    # The input guardrail that kept the call from running, although it was approved.
    blocked_by: str | None = None
    # What an identical call of this run raised. That one may have taken effect all the same.
    earlier_error: str | None = None
    # With `answer`, this gives the `answer_hash` of the call's event.
    answer_salt: str | None = None
    # From the application, and not from the model.
    facts: Object | None = None
    facts_error: str | None = None
    asked_again: AskedAgain | None = None
    over_budget: OverBudget | None = None
    # It is asked again if its call has not started by then.
    valid_until: datetime | None = None
    tenant: str | None = None
    # For an approved call: what it waits for, or why it never will start.
    not_started_because: WhyNotStarted | None = None


class Utterance(Struct):
    """`role` is a message's role, or `call`, `result`, `summary`, or `delegation` for what a
    sub-agent was asked.
    """

    role: str
    text: str
    tool: str | None = None


class ApprovalContext(Struct):
    """`defaults` are parameters that the call leaves out. A nested one is named as in `a/0/b`.

    `omitted` counts entries before `conversation`.
    """

    description: str | None
    parameters: Object | None
    defaults: Object
    conversation: list[Utterance]
    omitted: int
    siblings: list[Approval]
    metadata: Object
    # The newest other calls on its subject.
    same_subject: list[Approval] = []


class Decision(Struct):
    """What a worker applies to the pending call at `position` of the snapshot."""

    approval_id: str
    position: int
    call_id: str
    approved: bool
    message: str | None
    digest: str
    server: str | None = None
    fingerprint: str | None = None
    # What to run in place of the snapshot's arguments. Only for a claim with the feature `edit`.
    arguments: Object | None = None
    arguments_raw: str | None = None
    # The text to give the model as the call's result. `message` holds it too.
    answer: str | None = None
