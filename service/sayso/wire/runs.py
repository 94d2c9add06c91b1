"""Runs, and what workers and admins send about them."""

from datetime import datetime
from itertools import islice
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from sayso.wire.approvals import Approval, Decision
from sayso.wire.base import (
    MAX_CALLS,
    MAX_METADATA_VALUES,
    MAX_TURNS,
    MAX_WAIT,
    Body,
    History,
    Name,
    Names,
    Object,
    Seconds,
    SessionId,
    Words,
    flattened,
    require_finite,
)
from sayso.wire.facts import require_sound
from sayso.wire.steps import Step, StepReport

RunStatus = Literal["running", "paused", "ready", "stuck", "completed", "failed", "cancelled"]
StuckReason = Literal["outcome_unknown", "tool_changed", "incompatible", "attempts_exhausted"]
# The one format of snapshots that the server reads.
PYTHON_SDK = "openai-agents-python"
# That of a run which came with `calls` and named none, and that of `ask`.
ONLY_CALLS = "calls"
ASK = "ask"
# Stands in `queued_behind` for a run that the reader may not see.
UNSEEN_RUN = "unseen"
OPEN: tuple[RunStatus, ...] = ("running", "paused", "ready", "stuck")
ENDED = ("completed", "failed", "cancelled")


class Stuck(Struct):
    """Why a run needs a person, and the steps or approvals concerned."""

    reason: StuckReason
    detail: str
    step_ids: list[str] = []
    approval_ids: list[str] = []
    # Whether it can be resolved with `review`.
    reviewable: bool = False


class Usage(Struct, frozen=True):
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    total_tokens: int = 0


class Progress(Body, frozen=True):
    """Where the agent stands at a pause or at its end. `usage` is the whole run's so far."""

    last_agent: Annotated[str, Meta(max_length=1000)] | None = None
    last_response_id: Annotated[str, Meta(max_length=1000)] | None = None
    usage: Usage | None = None


class Run(Struct, kw_only=True):
    """One agent run, across all its pauses.

    `approvals` are those of the latest pause. `waiting` says why no worker has taken a ready run.
    """

    id: str
    agent: str
    agent_version: str | None
    sdk_version: str | None
    schema_version: str | None
    session_id: str | None
    requested_by: str | None
    metadata: Object
    status: RunStatus
    leg: int
    attempts: int
    cancel_requested: bool
    approvals: list[Approval]
    output: Any = None
    error: str | None = None
    stuck: Stuck | None = None
    waiting: str | None = None
    created_at: datetime
    updated_at: datetime
    ended_at: datetime | None
    erased_at: datetime | None = None
    queued_behind: str | None = None
    last_agent: str | None = None
    last_response_id: str | None = None
    usage: Usage | None = None
    # Why the gate keeps a ready run waiting. `waiting` says it in words.
    waits_for: Literal["hold", "subject", "subject_in_doubt"] | None = None
    hold_id: str | None = None
    format: str = PYTHON_SDK
    # The calls that an admin has yet to answer for. A run that has ended can have some too.
    steps_in_doubt: list[str] = []
    tenant: str | None = None
    # While the server traces: the W3C traceparent under which the run's spans go.
    traceparent: str | None = None


class ToolFacts(Body, frozen=True):
    """What a snapshot lacks about a pending call.

    `fingerprint` stands for the tool's definition. With `has_output_guardrails`, a result that a
    person gives in the tool's place enters no history unless a worker has passed it. `facts` are
    what the application knows about the call, and `facts_error` why they could not be read.
    """

    annotations: Object | None = None
    fingerprint: Annotated[str, Meta(max_length=100_000)] | None = None
    has_output_guardrails: bool = False
    facts: Object | None = None
    facts_error: Annotated[str, Meta(max_length=10_000)] | None = None

    def __post_init__(self) -> None:
        require_finite(annotations=self.annotations)
        require_sound(self.facts)


class CurrentTool(ToolFacts, frozen=True):
    description: str | None = None
    parameters: Object | None = None

    def __post_init__(self) -> None:
        require_finite(annotations=self.annotations, parameters=self.parameters)


Tools = Annotated[list[ToolFacts | None], Meta(max_length=MAX_CALLS)]


class NewCall(Body, frozen=True):
    """A call that needs a decision. With a JSON `schema` of its arguments, it can be edited."""

    tool: Name
    arguments: Object
    schema: Object | None = None
    description: Words | None = None
    facts: Object | None = None
    facts_error: Words | None = None

    def __post_init__(self) -> None:
        require_finite(arguments=self.arguments, schema=self.schema)
        require_sound(self.facts)


Calls = Annotated[list[NewCall], Meta(min_length=1, max_length=MAX_CALLS)]


class _NewRun(Body, frozen=True, kw_only=True):
    agent: Name
    agent_version: Name | None = None
    sdk_version: Name | None = None
    session_id: SessionId | None = None
    requested_by: Name | None = None
    tenant: Name | None = None
    metadata: Object = {}
    expires_in_seconds: Seconds | None = None
    stream: bool = False

    def __post_init__(self) -> None:
        require_finite(metadata=self.metadata)
        if next(islice(flattened(self.metadata), MAX_METADATA_VALUES, None), None):
            raise ValueError(
                f"`metadata` has more than {MAX_METADATA_VALUES} values, which is the most that a "
                "run can be found by. Keep the rest in the run's context"
            )


class Submit(_NewRun, frozen=True, kw_only=True):
    """A run that has already paused. `snapshot` is the Python SDK's `RunState` as JSON.

    Any other worker sends its `calls`. The server then only keeps `snapshot`, under the `format`
    that it is given. With a `key`, the same calls give the same run for as long as that is stored.
    """

    snapshot: str | Object | None = None
    calls: Calls | None = None
    format: Name | None = None
    key: Name | None = None
    tools: Tools = []
    items: History = []
    memo: Object = {}
    progress: Progress | None = None


class Enqueue(_NewRun, frozen=True, kw_only=True):
    """A run for any worker to take. With `stream`, its followers get the model's text as it comes.

    `start_with` names an agent that the registered one can hand off to. `on_busy` says what to do
    if the session has an open run.
    """

    input: str | list[Object]
    context: Any = None
    max_turns: Annotated[int, Meta(ge=1, le=MAX_TURNS)] | None = None
    on_busy: Literal["refuse", "supersede", "queue"] = "refuse"
    start_with: Name | None = None


class Start(Enqueue, frozen=True, kw_only=True):
    """A run that starts now. `memo` is the worker's own note, handed back with a claim.

    One that is queued instead comes back `ready`, with an empty `lease`.
    """

    journal: bool = False
    memo: Object = {}


class Started(Struct):
    """`memo` is the one that was sent, with `unsent` if a provider's conversation is open."""

    run: Run
    lease: str
    lease_seconds: float
    memo: Object = {}


class Offer(Body, frozen=True):
    """An agent that the worker can run. A run with a version goes only to that version."""

    name: Name
    version: Name | None = None


class ClaimRequest(Body, frozen=True):
    """`schema_versions` is the SDK's `SUPPORTED_SCHEMA_VERSIONS`.

    `wait` is a long poll, in seconds.
    """

    agents: Annotated[list[Offer], Meta(min_length=1, max_length=200)]
    schema_versions: Annotated[list[Name], Meta(max_length=500)] | None = None
    journal: bool = False
    run_id: Name | None = None
    wait: Annotated[float, Meta(ge=0, le=MAX_WAIT)] = 0
    # What the worker understands beyond the basics. Unknown names are ignored.
    features: Annotated[list[Name], Meta(max_length=50)] = []
    skip_suspects: bool = False
    # Those of the runs that it can resume.
    formats: Names = field(default_factory=lambda: [PYTHON_SDK])

    @property
    def abilities(self) -> list[str]:
        """All that a run may need of its worker, and that this one has."""
        if self.journal:
            return [*self.features, "journal"]
        # Facts come with each start, which only a journal reports.
        return [each for each in self.features if each not in ("facts", "journal")]


class Claim(Started):
    """A leased run. A first leg has `input` in place of `snapshot`.

    `carried` are hosted-MCP approvals of earlier pauses whose request had not gone out by this one.
    `history` says that the session's items are kept in the service. A `suspect` run's last worker
    went silent, and the run may be why. Hold one of those at a time.
    """

    snapshot: str | None = None
    decisions: list[Decision] = []
    carried: list[Decision] = []
    steps: list[Step] = []
    input: str | list[Object] | None = None
    context: Any = None
    max_turns: int | None = None
    history: bool = False
    packed_snapshot: Object | None = None
    suspect: bool = False
    start_with: str | None = None
    stream: bool = False


class Leased(Body, frozen=True):
    lease: Name


class Heartbeat(Struct):
    lease_seconds: float
    cancel_requested: bool


class Ending(Leased, frozen=True, kw_only=True):
    """The end of a leg.

    `items` join the session's history if the run pauses or ends, not if it is tried again.

    `notes` are the worker's own, for a trace. `steps` are recorded first, as by the route for
    steps.
    """

    items: History = []
    notes: Object | None = None
    progress: Progress | None = None
    steps: Annotated[list[StepReport], Meta(max_length=MAX_CALLS)] = []


class Pause(Ending, frozen=True, kw_only=True):
    """The run paused again. One that began with `calls` needs them here too."""

    snapshot: str | Object | None = None
    calls: Calls | None = None
    tools: Tools = []
    sdk_version: Name | None = None
    expires_in_seconds: Seconds | None = None
    memo: Object = {}


class Complete(Ending, frozen=True, kw_only=True):
    output: Any = None

    def __post_init__(self) -> None:
        require_finite(output=self.output)


class Release(Ending, frozen=True, kw_only=True):
    """The worker gives the run back.

    One without a journal leaves its approved calls in doubt, unless it sends `nothing_started`.
    """

    nothing_started: bool | None = None


class Fail(Release, frozen=True, kw_only=True):
    """`retryable` makes the run ready again; `stuck` hands it to a person; with neither it has
    failed.

    From a worker without a journal, `retryable` leaves the approved calls in doubt, unless it comes
    with `nothing_started`. `stuck` says that the worker could not begin, unless `nothing_started`
    is false.
    """

    error: Annotated[str, Meta(max_length=100_000)]
    retryable: bool = False
    stuck: Literal["tool_changed", "incompatible"] | None = None
    approval_ids: Annotated[list[Name], Meta(max_length=MAX_CALLS)] = []
    # The least wait before the next attempt, as a provider's Retry-After asks.
    retry_after_seconds: Annotated[float, Meta(ge=0, le=86400)] = 0
    # With `tool_changed`, by approval id: the tool as it is now, so that reviewers can be asked
    # again.
    current_tools: Annotated[dict[str, CurrentTool], Meta(max_length=MAX_CALLS)] = {}


class Cancel(Body, frozen=True):
    reason: Words | None = None


class Resolve(Body, frozen=True):
    """`retry` tries again; `done` gives the output of a call that took effect; `skip` says it did
    not run.

    `review` asks the reviewers again about calls whose tool has changed.
    `as_of` is the `updated_at` of the run that you checked. If the run has moved since, the answer
    is refused. `replace` corrects an earlier answer about the same call, while the run is still
    stuck.
    """

    action: Literal["retry", "done", "skip", "review"]
    step_id: Name | None = None
    output: Any = None
    as_of: Annotated[datetime, Meta(tz=True)] | None = None
    replace: bool = False
