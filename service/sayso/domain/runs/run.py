"""A run, and its legs. A leg is the work from a start or resume to the next pause or end."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from sayso.wire.base import Object
from sayso.wire.runs import PYTHON_SDK, CurrentTool, Progress, RunStatus, Stuck


class Lease(Struct, frozen=True, kw_only=True):
    """A worker's hold on a run. It counts until it is taken away, even past `expires_at`."""

    token: str
    expires_at: datetime
    # Stands for the Idempotency-Key of the claim that took it.
    claim_key: bytes | None = None


class Details(Struct, frozen=True, kw_only=True):
    """What the application said about the run."""

    metadata: Object = {}
    expires_in_seconds: float | None = None
    # No item of the run has a lower position in its session's history.
    history_from: int = 0
    # For a run with a `key`: stands for what was asked under it.
    request_digest: str | None = None
    # The span of the request that began it.
    traceparent: str | None = None


class Outcome(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How the run, or its last attempt, went."""

    output: Any = None
    error: str | None = None
    stuck: Stuck | None = None
    # By approval id: the tools that were found changed, as they are now.
    current_tools: dict[str, CurrentTool] = {}
    # Whether the run stopped with more calls in doubt than it has now.
    is_partly_answered: bool = False
    cancelled_by: str | None = None
    # Of an erased run: what a conversation at the provider still lacks, by a checksum of its id.
    unsent: dict[str, list[Object]] = {}


NO_OUTCOME = Outcome()
# How the error of a cancelled run begins. The name follows, and then any reason after a colon.
CANCELLED_BY = "Cancelled by"


class Draft(Struct, frozen=True, kw_only=True):
    """Text that followers have been sent, of a model step that is not in the journal yet."""

    key: str
    length: int


class Run(Struct, frozen=True, kw_only=True):
    id: str
    agent: str
    agent_version: str | None
    sdk_version: str | None
    session_id: str | None
    session_name: str | None
    requested_by: str | None
    # As the application gave it. It is compared folded.
    tenant: str | None
    details: Details
    status: RunStatus
    created_at: datetime
    updated_at: datetime
    schema_version: str | None = None
    format: str = PYTHON_SDK
    outcome: Outcome = NO_OUTCOME
    # 0 until the first pause, then the number of pauses so far.
    leg: int = 0
    # The last leg for which `run.resumed` was written.
    resumed_leg: int = 0
    # Attempts at this leg that failed or were lost.
    attempts: int = 0
    # The features that a claim must list to have it.
    needs: list[str] = []
    # While it waits its turn in a session: the run before it.
    queued_behind: str | None = None
    # No worker has had it yet.
    unstarted: bool = False
    stream: bool = False
    draft: Draft | None = None
    progress: Progress | None = None
    # Whether the last attempt ended because its worker went silent.
    lost_worker: bool = False
    lease: Lease | None = None
    # Whether the latest lease holder reports each call as it starts.
    worker_keeps_journal: bool = False
    # Whether the session's items are stored here. If not, the session is only a gate.
    keeps_history: bool = False
    # How many items the SDK holds in the snapshot until its output guardrails pass.
    held_items: int = 0
    cancel_requested: bool = False
    # What the gate has stopped it for: see `gate/waits.py`.
    waits_for: str | None = None
    # The keys of the subjects that it has, by the key of their step.
    subjects: dict[str, str] = {}
    # When the database was found to have gone back with this run open, until it stops for an admin.
    unaccounted_since: datetime | None = None
    ready_at: datetime | None = None
    ended_at: datetime | None = None
    erased_at: datetime | None = None

    @property
    def lease_token(self) -> str | None:
        return self.lease.token if self.lease else None

    def is_held_by(self, token: str) -> bool:
        return self.lease_token == token


class LegStart(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a worker is handed beside the snapshot. Only a run's first leg has an input."""

    input: str | list[Object] | None = None
    context: Any = None
    max_turns: int | None = None
    start_with: str | None = None
    memo: Object = {}


# JSON text or, if parts of it are stored as large values, parsed. Only `formats` looks inside.
Snapshot = bytes | Object


class Leg(Struct, frozen=True, kw_only=True):
    start: LegStart
    snapshot: Snapshot | None = None
    # History items of an attempt that did not end the leg. They count if the run is cancelled.
    unfinished_items: list[Object] = []
