"""Rules, and trials of them."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from sayso.wire.approvals import ApprovalStatus
from sayso.wire.base import Body, Name, Seconds
from sayso.wire.keys import Via

Action = Literal["approve", "reject", "review", "confirm"]


class Escalate(Body, frozen=True):
    """After this long, these groups may approve too, and are notified."""

    after_seconds: Seconds
    groups: Annotated[list[Name], Meta(min_length=1, max_length=100)]


class Rule(Body, frozen=True):
    """`when` is CEL. `message` goes with `reject`, and the other optional fields with `review`.

    `confirm` asks the run's `requested_by`, and takes only `expires_in_seconds`.
    """

    name: Name
    when: Annotated[str, Meta(min_length=1, max_length=2000)]
    action: Action
    quorum: Annotated[int, Meta(ge=1, le=100)] = 1
    groups: Annotated[list[Name], Meta(max_length=100)] = []
    expires_in_seconds: Seconds | None = None
    message: Annotated[str, Meta(max_length=2000, pattern=r"^[^\x00\ud800-\udfff]*$")] | None = None
    # The top-level arguments that an approver may change. "*" is all of them.
    editable: Annotated[list[Name], Meta(max_length=100)] = []
    answerable: bool = False
    escalate: Escalate | None = None
    # The ways in which an approving vote may arrive. By default, any.
    via: Annotated[list[Via], Meta(min_length=1)] | None = None
    # The Slack channel that the call is posted in.
    slack: Name | None = None


class Rules(Body, frozen=True):
    """In order: the first that matches applies. With no match, one reviewer decides."""

    rules: Annotated[list[Rule], Meta(max_length=500)]


class Policy(Struct):
    """Version 0 is the empty policy that a new service starts with.

    `warnings` name stored rules that would be refused as new ones, and say whether they still
    apply.
    """

    version: int
    rules: list[Rule]
    author: str | None = None
    created_at: datetime | None = None
    warnings: list[str] = []


class Trial(Struct):
    """What a draft would have done to one past approval.

    `disagrees`: people decided the opposite.
    """

    approval_id: str
    tool: str
    status: ApprovalStatus
    decided_by: list[str]
    action: Action
    rule: str | None
    error: str | None
    disagrees: bool


class Trials(Struct):
    items: list[Trial]
    warnings: list[str] = []
