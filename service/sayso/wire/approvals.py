"""Approvals, votes and decisions."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from sayso.wire.base import Body, Name, Object, Words

Kind = Literal["function", "local_mcp", "hosted_mcp", "shell", "apply_patch", "custom", "other"]
ApprovalStatus = Literal["pending", "approved", "rejected", "expired", "cancelled"]
Execution = Literal["not_started", "started", "finished", "failed", "unknown"]


class Approve(Body, frozen=True):
    """With `digest`, the vote counts only for that exact call. The model never reads `comment`.

    `always` casts the same vote on the run's other calls to this tool, pending or later.
    """

    comment: Words | None = None
    digest: Name | None = None
    always: bool = False


class Reject(Approve, frozen=True):
    """`message` is the reason that the model reads."""

    message: Words | None = None


class Vote(Struct):
    """A `standing` vote was cast by the service, on the voter's earlier `always`.

    A `void` one does not count: the voter's key was revoked while the call was pending.
    """

    voter: str
    approve: bool
    created_at: datetime
    always: bool
    standing: bool
    void: bool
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
    # The approval that took this one's place after its tool changed. On that one, what changed.
    replaced_by: str | None = None
    tool_change: str | None = None


class Utterance(Struct):
    """`role` is a message's role, or `call`, `result`, `summary`, or `delegation` for what a
    sub-agent was asked.
    """

    role: str
    text: str
    tool: str | None = None


class ApprovalContext(Struct):
    """`defaults` are parameters that the call leaves out.

    `omitted` counts entries before `conversation`.
    """

    description: str | None
    parameters: Object | None
    defaults: Object
    conversation: list[Utterance]
    omitted: int
    siblings: list[Approval]
    metadata: Object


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
