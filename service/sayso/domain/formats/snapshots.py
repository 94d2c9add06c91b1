"""All that the rest of the server asks of a snapshot."""

import json
from dataclasses import dataclass
from typing import Self

import msgspec
from msgspec.structs import replace

from sayso.domain.approvals.calls import Call
from sayso.domain.formats import run_state, run_state_text
from sayso.domain.runs.run import Leg, Snapshot
from sayso.errors import ApiError
from sayso.text import label
from sayso.wire.approvals import Utterance
from sayso.wire.base import Object, encode
from sayso.wire.large_values import large_text_bytes
from sayso.wire.runs import Pause, Submit


@dataclass(frozen=True, kw_only=True)
class Interruption:
    """A posted snapshot, checked and cleaned before anything is loaded."""

    snapshot: Snapshot
    schema_version: str
    calls: list[Call]
    used_a_session: bool
    held_items: int

    @classmethod
    def read(cls, body: Submit | Pause) -> Self:
        state = run_state.load(body.snapshot)
        calls = run_state.pending_calls(state)
        if len(body.tools) > len(calls):
            raise ApiError(
                "invalid_request",
                f"`tools` has more entries than the {len(calls)} pending calls. "
                "Give one for each, in order.",
            )
        for position, about in enumerate(body.tools):
            if about is not None:
                calls[position] = replace(calls[position], **msgspec.to_builtins(about))
        had_credentials = run_state.strip_credentials(state)
        used_a_session = run_state.used_a_session(state)
        stored: Snapshot
        if used_a_session or large_text_bytes(state):
            stored = state  # the store sets parts of it aside
        elif isinstance(body.snapshot, str) and body.snapshot.isascii() and not had_credentials:
            stored = body.snapshot.encode()  # writing it out would cost as much as reading it
        else:
            stored = encode(state)
        return cls(
            snapshot=stored,
            schema_version=label(state["$schemaVersion"]),
            calls=calls,
            used_a_session=used_a_session,
            held_items=run_state.held_items(state),
        )


def _parsed(snapshot: Snapshot | None) -> Object:
    return (json.loads(snapshot) if isinstance(snapshot, bytes) else snapshot) or {}


def said_before(call: Call, snapshot: Snapshot | None) -> list[Utterance]:
    return run_state_text.before(_parsed(snapshot), call)


def first_request(first_leg: Leg) -> list[str]:
    """The user's last messages before the run began."""
    given = first_leg.start.input or _parsed(first_leg.snapshot).get("original_input")
    return run_state_text.request(given)


def last_response(snapshot: Snapshot | None) -> Object | None:
    return _parsed(snapshot).get("last_model_response")
