"""Rules, and trials of them."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from sayso.wire.approvals import ApprovalStatus, OverBudget
from sayso.wire.base import Body, Name, Seconds
from sayso.wire.keys import Via

Action = Literal["approve", "reject", "review", "confirm"]


class Escalate(Body, frozen=True):
    """After this long, these groups may approve too, and are notified."""

    after_seconds: Seconds
    groups: Annotated[list[Name], Meta(min_length=1, max_length=100)]


Cel = Annotated[str, Meta(min_length=1, max_length=2000)]


class Budget(Body, frozen=True):
    """The most that rules may settle in any `window_seconds`. It is known by its name.

    `sum` and `per` are CEL. Without `sum` it counts calls. Each value of `per` has a total,
    and so has each tenant unless the budget is `shared`.
    """

    name: Name
    max: Annotated[int, Meta(ge=0, le=2**53)]
    window_seconds: Seconds
    sum: Cel | None = None
    per: Cel | None = None
    shared: bool = False


class BudgetUse(Struct, kw_only=True):
    """`used` is the highest of its `totals`. A reader gets neither if they count unseen calls."""

    budget: Budget
    rules: list[str]
    used: int | None
    totals: int | None


class BudgetsInUse(Struct):
    items: list[BudgetUse]


class Rule(Body, frozen=True):
    """`when` is CEL. `message` goes with `reject`, and the other optional fields with `review`.

    `confirm` asks the run's `requested_by`, and takes `expires_in_seconds`. `budgets` go with
    `approve` and `confirm`, and `valid_for_seconds` with all but `reject`.
    """

    name: Name
    when: Cel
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
    budgets: Annotated[list[Budget], Meta(max_length=10)] = []
    # A call that has not started this long after it was settled is asked again.
    valid_for_seconds: Seconds | None = None


class Rules(Body, frozen=True):
    """In order: the first that matches applies. With no match, one reviewer decides.

    With `based_on`, they are refused if another version is in force by now.
    """

    rules: Annotated[list[Rule], Meta(max_length=500)]
    based_on: Annotated[int, Meta(ge=0, le=2**31 - 1)] | None = None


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

    `disagrees`: people decided the opposite, or `edited` a call that would be approved.
    It is tried as the model made it.
    """

    approval_id: str
    tool: str
    status: ApprovalStatus
    decided_by: list[str]
    action: Action
    rule: str | None
    error: str | None
    disagrees: bool
    edited: bool = False
    over_budget: OverBudget | None = None


class TrialTotal(Struct, kw_only=True):
    """The calls to which one rule, or none, would have done this. `sum` is exact, as text."""

    action: Action
    rule: str | None
    calls: int
    sum: str | None


class Trials(Struct):
    """`items` are the newest. `totals` count all that were tried, and `left_out` says what not."""

    items: list[Trial]
    warnings: list[str] = []
    totals: list[TrialTotal] = []
    left_out: list[str] = []
