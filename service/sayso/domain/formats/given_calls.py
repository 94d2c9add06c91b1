"""Calls that a worker lists itself, beside a snapshot that the server never reads."""

import json

from sayso.domain.approvals.calls import Call, fingerprint
from sayso.wire.base import Object
from sayso.wire.runs import NewCall


def call_of(given: NewCall, position: int) -> Call:
    return Call(
        kind="function",
        call_id=str(position),
        agent="",
        tool=given.tool,
        namespace=None,
        server=None,
        arguments_raw=json.dumps(given.arguments, ensure_ascii=False),
        fingerprint=fingerprint(given.schema) if given.schema else None,
        description=given.description,
        parameters=given.schema,
        facts=given.facts,
        facts_error=given.facts_error,
    )


def wrapped(snapshot: str | Object | None) -> Object:
    """So that nothing takes it for the Python SDK's, and any text comes back as it was."""
    return {"text": json.dumps(snapshot) if isinstance(snapshot, dict) else snapshot}


def unwrapped(stored: Object) -> str | None:
    text: str | None = stored.get("text")
    return text
