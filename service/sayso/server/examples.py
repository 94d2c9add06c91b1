"""Examples for the OpenAPI document.

Each is an instance of its wire type, so none can go out of shape.
"""

from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from sayso.wire.approvals import Answer, Approval, Approve, Decision, Edit, Reject
from sayso.wire.base import Page
from sayso.wire.erasures import Customer
from sayso.wire.events import Event
from sayso.wire.holds import Lift, NewHold
from sayso.wire.keys import Key, KeyChange, KeyRotation, NewKey
from sayso.wire.policy import Rule, Rules
from sayso.wire.runs import (
    Cancel,
    Claim,
    ClaimRequest,
    Complete,
    Enqueue,
    Fail,
    Heartbeat,
    Leased,
    Offer,
    Pause,
    Release,
    Resolve,
    Run,
    Start,
    Started,
    Submit,
)
from sayso.wire.sessions import (
    Blocker,
    Gate,
    NewItems,
    Replacement,
    Session,
    SummaryFailure,
    SummaryStart,
)
from sayso.wire.steps import StepReport, Steps, TakeSubject
from sayso.wire.streams import NewText
from sayso.wire.webhooks import Enabling, NewWebhook, Rotation, Webhook, WebhookChange

_AT = datetime(2026, 1, 15, 9, 30, tzinfo=UTC)
_RUN = "run_19bc0f6d1c05e1f0a7c4d2b9e83"
_APPROVAL = "apr_19bc0f6d1c4a93b27f60c8d1e55"
_LEASE = "lease_example"
_DIGEST = "9f" * 32
_SNAPSHOT = {
    "$schemaVersion": "1.26",
    "current_step": {
        "type": "next_step_interruption",
        "data": {
            "interruptions": [
                {
                    "agent": {"name": "support"},
                    "tool_name": "refund",
                    "raw_item": {
                        "type": "function_call",
                        "call_id": "call_1",
                        "arguments": '{"cents": 500}',
                    },
                }
            ]
        },
    },
}

_approval = Approval(
    id=_APPROVAL,
    run_id=_RUN,
    leg=1,
    position=0,
    kind="function",
    call_id="call_1",
    agent="support",
    tool="refund",
    namespace=None,
    server=None,
    arguments={"cents": 500},
    arguments_raw='{"cents": 500}',
    arguments_error=None,
    annotations=None,
    digest=_DIGEST,
    status="pending",
    execution="not_started",
    votes=[],
    decided_by=[],
    quorum=1,
    groups=[],
    rule=None,
    rule_error=None,
    policy_version=0,
    requested_by="storefront",
    created_at=_AT,
    expires_at=None,
    settled_at=None,
)
_run = Run(
    id=_RUN,
    agent="support",
    agent_version=None,
    sdk_version="0.28.0",
    schema_version="1.26",
    session_id=None,
    requested_by="storefront",
    metadata={},
    status="paused",
    leg=1,
    attempts=0,
    cancel_requested=False,
    approvals=[_approval],
    created_at=_AT,
    updated_at=_AT,
    ended_at=None,
)
_running = replace(_run, status="running", approvals=[])
_decision = Decision(_APPROVAL, 0, "call_1", True, None, _DIGEST)

_SINGLE = (
    _approval,
    _run,
    Submit(agent="support", snapshot=_SNAPSHOT, requested_by="storefront"),
    Start(agent="support", input="Refund order A1"),
    Started(_running, _LEASE, 30),
    ClaimRequest([Offer("support")]),
    Claim(_running, _LEASE, 30, snapshot='{"$schemaVersion": "1.26"}', decisions=[_decision]),
    Leased(_LEASE),
    Release(_LEASE, nothing_started=True),
    NewItems([{"role": "user", "content": "Refund order A1"}]),
    Replacement(12, [{"type": "compaction", "encrypted_content": "gAAAAAB"}]),
    Session(
        "c-42",
        12,
        30,
        _RUN,
        None,
        Gate(False, [Blocker("open_call", _RUN, "call_1", "refund", _APPROVAL)]),
    ),
    SummaryStart(12),
    SummaryFailure("The provider has no compact endpoint."),
    WebhookChange(url="https://example.com/hooks/moved"),
    Heartbeat(30, False),
    Steps(_LEASE, [StepReport(_APPROVAL, "tool", "refund", "started", _APPROVAL)]),
    Pause(_LEASE, snapshot=_SNAPSHOT),
    Complete(_LEASE, output="Order A1 is refunded."),
    Fail(_LEASE, error="The model answered 500.", retryable=True),
    Cancel("The customer withdrew the request."),
    Resolve("done", output="Refunded 500 cents."),
    NewHold("Refunds are going out twice.", tool="refund"),
    Lift("The fix is deployed."),
    TakeSubject(_LEASE, _APPROVAL, "order A1"),
    KeyRotation(3600),
    KeyChange(groups=["finance"], tenants=["acme"]),
    Customer(requested_by="customer@example.com", dry_run=True),
    Enqueue(agent="support", input="Refund order A1", session_id="c-42", on_busy="queue"),
    NewText(_LEASE, "model:0", text="Order A1 is"),
    Edit({"cents": 50}, _DIGEST, "The order was for 50 cents."),
    Answer("Ship it to the new address."),
    Approve("Checked against the order.", _DIGEST),
    Reject(message="The order has not been returned."),
    NewWebhook("https://example.com/hooks/sayso", ["run.*"]),
    Webhook(
        "whk_19bc0f6d1c7", "webhook", "https://example.com/hooks/sayso", ["run.*"], None, True, _AT
    ),
    Rotation(3600),
    Rules(
        [Rule("large refunds", 'tool == "refund" && args.cents > 10000', "review", 2, ["finance"])]
    ),
    Enabling(resend_failed=True),
    NewKey("finance-desk", "reviewer", ["finance"]),
    Key("finance-desk", "reviewer", ["finance"], None, _AT, None, None, "sayso_example"),
)
EXAMPLES: dict[Any, Any] = {
    **{type(each): each for each in _SINGLE},
    Page[Run]: Page([_run]),
    Page[Approval]: Page([_approval]),
    Page[Event]: Page(
        [Event("evt_19bc0f6d1c9", "run.paused", _AT, "worker-1", 2, {"run_id": _RUN})]
    ),
}
