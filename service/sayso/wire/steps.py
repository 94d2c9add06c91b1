"""Steps: the model exchanges and tool calls in a run's journal."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from sayso.wire.approvals import Execution
from sayso.wire.base import MAX_CALLS, Body, Name, Object, Words
from sayso.wire.facts import require_sound

StepKind = Literal["model", "tool"]


class StepReport(Body, frozen=True):
    """A journal entry. `key` names it within the leg, the same on every attempt.

    A step starts once, unless it is `repeatable`. If it never reports, the run stops for an admin;
    but one that is `ungated` comes back with the next claim, with a notice for the model as its
    output. `withdrawn` takes back a start that provably had no effect. `output` is what the model
    reads, `raised` the type of an exception, and `data` whatever else a retry needs. `blocked_by`
    names the guardrail that kept a call from running. `facts` are the call's, read just now.
    """

    key: Name
    kind: StepKind
    name: str
    status: Literal["started", "finished", "withdrawn"]
    approval_id: Name | None = None
    repeatable: bool = False
    ungated: bool = False
    call_id: str | None = None
    arguments: str | None = None
    output: str | None = None
    raised: Name | None = None
    blocked_by: Name | None = None
    data: Object | None = None
    facts: Object | None = None
    # Why the tool would not take the arguments of an edit. The call then goes back to reviewers.
    edit_fault: Words | None = None

    def __post_init__(self) -> None:
        require_sound(self.facts)


class TakeSubject(Body, frozen=True):
    """`key` is that of the step which is to start on this subject."""

    lease: Name
    key: Name
    subject: Annotated[str, Meta(pattern=r"\S", max_length=100_000)]


class SubjectTaken(Struct):
    """If it is not `granted`, ask again shortly or release the run, which then waits its turn."""

    granted: bool


class Steps(Body, frozen=True):
    """Reports that are recorded together or not at all."""

    lease: Name
    steps: Annotated[list[StepReport], Meta(min_length=1, max_length=2 * MAX_CALLS + 1)]


class Step(Struct, kw_only=True):
    """A model exchange or a tool call. `data` is given to the lease holder only.

    `earlier_starts` are the times before `started_at` at which it began and never reported.
    `execution` says what became of it, as for an approval. The `output` of a call that was
    `cut_off` is Sayso's notice to the model. A tool that `reported_late` did so after the model
    had been given another output, and its own is `late_output`. Only a run's stream has `refused`
    steps: calls that were rejected, or that expired.
    """

    id: str
    leg: int
    key: str
    kind: StepKind
    name: str
    status: Literal["started", "finished"]
    execution: Execution
    approval_id: str | None
    raised: str | None
    resolution: Literal["done", "skip"] | None
    started_at: datetime
    finished_at: datetime | None
    call_id: str | None = None
    arguments: str | None = None
    output: str | None = None
    data: Object | None = None
    earlier_starts: list[datetime] = []
    # Only for an admin: the text of what it raised.
    error: str | None = None
    blocked_by: str | None = None
    reported_late: bool = False
    late_output: str | None = None
    cut_off: bool = False
    refused: bool = False
    facts: Object | None = None


class Recorded(Struct):
    """`finished` holds steps that were reported as starting but have a result already: use it
    instead.
    """

    finished: list[Step]
    cancel_requested: bool
