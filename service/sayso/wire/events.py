"""Events, and the data that each type has."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from sayso.errors import ApiError
from sayso.wire.approvals import ApprovalStatus, Execution, Kind, WhyAskedAgain
from sayso.wire.base import Object
from sayso.wire.keys import Role, Via
from sayso.wire.runs import StuckReason


class Event(Struct):
    """An append-only fact. `sequence` counts a run's events from 1, with no gaps."""

    id: str
    type: str
    timestamp: datetime
    actor: str
    sequence: int | None
    data: Object
    # In the feed: covers this event and the hash of the one before.
    hash: str | None = None
    # In the feed, for the hash: the salts of its `names` and `digests` or, for those that have been
    # erased, their salted hashes.
    salts: dict[str, str] = {}
    erased: dict[str, str] = {}


class Checkpoint(Struct):
    """The end of the audit trail at one moment.

    Keep it where the database's admins cannot write.
    """

    events: int
    hash: str


class RunData(Struct, kw_only=True):
    run_id: str
    agent: str
    session_id: str | None
    tenant: str | None = None


class RunStartedData(RunData, kw_only=True):
    requested_by: str | None


class DecisionData(Struct):
    approval_id: str
    tool: str
    digest: str
    status: ApprovalStatus
    decided_by: list[str]


class RunResumedData(RunData, kw_only=True):
    decisions: list[DecisionData]


class ExecutionData(Struct):
    approval_id: str
    tool: str
    execution: Execution


class LegEndedData(RunData, kw_only=True):
    """`executions` says what became of the approved calls since the run last resumed."""

    executions: list[ExecutionData] = []


class RunPausedData(LegEndedData, kw_only=True):
    """`needs_person` is false if rules and standing votes have settled every call."""

    needs_person: bool = True


class RunStuckData(LegEndedData, kw_only=True):
    reason: StuckReason


class RunResolvedData(RunData, kw_only=True):
    reason: StuckReason
    action: str
    step_id: str | None


class LateResultData(RunData, kw_only=True):
    """A call reported after the run had gone on without its result.

    `contradicts` is true if an admin had said the opposite of it.
    """

    step_id: str
    approval_id: str | None
    tool: str
    execution: Execution
    contradicts: bool


class SnapshotReadData(RunData, kw_only=True):
    purpose: str


class ApprovalData(RunData, kw_only=True):
    """`agent` is the run's."""

    approval_id: str
    kind: Kind
    tool: str
    digest: str
    rule: str | None
    policy_version: int | None


class ApprovalRequestedData(ApprovalData, kw_only=True):
    quorum: int
    expires_at: datetime | None
    needs_person: bool = True


class ApprovalVotedData(ApprovalData, kw_only=True):
    approve: bool
    always: bool
    standing: bool
    via: Via
    # The voter's id, which stays the same when their address changes.
    person: str | None = None


class ApprovalEditedData(ApprovalData, kw_only=True):
    """`digest` is the edited call's."""

    previous_digest: str
    fields: list[str]
    quorum: int


class ApprovalAnsweredData(ApprovalData, kw_only=True):
    answer_hash: str


class ApprovalBlockedData(ApprovalData, kw_only=True):
    """The call was approved, but one of its tool's input guardrails kept it from running."""

    guardrail: str


class ApprovalEscalatedData(ApprovalData, kw_only=True):
    groups: list[str]


class ApprovalSettledData(ApprovalData, kw_only=True):
    decided_by: list[str]


class ApprovalReplacedData(ApprovalData, kw_only=True):
    """The approval no longer held when its call was to start.

    Without `replaced_by`, the call could not be asked again, and was refused.
    """

    reason: WhyAskedAgain | Literal["tool_changed"]
    replaced_by: str | None


class RunHeldData(RunData, kw_only=True):
    hold_id: str


class HoldData(Struct, kw_only=True):
    hold_id: str
    tool: str | None
    agent: str | None
    tenant: str | None = None


class HoldLiftedData(HoldData, kw_only=True):
    nothing_lost: bool | None


class SessionData(Struct, kw_only=True):
    session_id: str
    tenant: str | None = None


class SessionCompactedData(SessionData, kw_only=True):
    version: int
    before: int
    after: int


class KeyData(Struct):
    name: str


class PersonData(KeyData):
    person: str | None = None


class KeyRightsData(KeyData):
    role: Role
    groups: list[str]
    agents: list[str] | None
    tenants: list[str] | None = None


class RefusalData(Struct):
    """Why someone whom the identity provider knows was not let in."""

    cause: str


class PolicyData(Struct):
    version: int


class WebhookData(Struct):
    webhook_id: str


# What each type of event has as its `data`.
DATA: dict[str, type[Struct]] = {
    "run.started": RunStartedData,
    "run.paused": RunPausedData,
    **{f"run.{each}": RunData for each in ("ready", "cancel_requested", "erased")},
    **{f"run.{each}": LegEndedData for each in ("completed", "failed", "cancelled")},
    "run.resumed": RunResumedData,
    "run.stuck": RunStuckData,
    "run.resolved": RunResolvedData,
    "run.late_result": LateResultData,
    "run.held": RunHeldData,
    "snapshot.read": SnapshotReadData,
    "approval.requested": ApprovalRequestedData,
    "approval.voted": ApprovalVotedData,
    "approval.edited": ApprovalEditedData,
    "approval.answered": ApprovalAnsweredData,
    "approval.blocked": ApprovalBlockedData,
    "approval.replaced": ApprovalReplacedData,
    "approval.escalated": ApprovalEscalatedData,
    **{
        f"approval.{each}": ApprovalSettledData
        for each in ("approved", "rejected", "expired", "cancelled")
    },
    "session.compacted": SessionCompactedData,
    **{
        f"session.{each}": SessionData
        for each in ("compaction_failed", "popped", "cleared", "repaired", "erased")
    },
    **{f"person.{each}": PersonData for each in ("signed_in", "disabled", "enabled")},
    "person.refused": RefusalData,
    "hold.placed": HoldData,
    "hold.lifted": HoldLiftedData,
    "policy.updated": PolicyData,
    "key.created": KeyRightsData,
    "key.updated": KeyRightsData,
    **{f"key.{each}": KeyData for each in ("rotated", "revoked")},
    **{
        f"webhook.{each}": WebhookData
        for each in ("created", "updated", "rotated", "disabled", "enabled", "deleted", "test")
    },
}


def types_matching(pattern: str) -> list[str]:
    """The event types that a type, `noun.*` or `*` stands for.

    A pattern that matches none is a mistake.
    """
    pattern = pattern.strip().lower()
    found = [type for type in DATA if pattern in (type, f"{type.partition('.')[0]}.*", "*")]
    if not found:
        raise ApiError(
            "invalid_request",
            f"No event has the type {pattern!r}. Use noun.* or one of: {', '.join(DATA)}.",
        )
    return found
