"""All that the rest of the server asks of a snapshot."""

import json
from dataclasses import dataclass
from typing import Self

import msgspec
from msgspec.structs import replace

from sayso.domain.approvals.calls import Call
from sayso.domain.formats import given_calls, run_state, run_state_text
from sayso.domain.runs.run import Leg, Snapshot
from sayso.errors import ApiError
from sayso.text import label
from sayso.wire.approvals import Utterance
from sayso.wire.base import Object, encode
from sayso.wire.large_values import LARGE_TEXT, large_text_bytes
from sayso.wire.runs import PYTHON_SDK, Pause, Submit


@dataclass(frozen=True, kw_only=True)
class Interruption:
    """A posted snapshot, checked and cleaned before anything is loaded."""

    snapshot: Snapshot
    calls: list[Call]
    # Only a snapshot of the Python SDK has these.
    schema_version: str | None = None
    used_a_session: bool = False
    held_items: int = 0

    @classmethod
    def read(cls, body: Submit | Pause) -> Self:
        if body.calls is None:
            return cls._of_python_sdk(body)
        if body.tools:
            raise ApiError("invalid_request", "`tools` does not go with `calls`, which say it all.")
        calls = [given_calls.call_of(each, at) for at, each in enumerate(body.calls)]
        return cls(snapshot=given_calls.wrapped(body.snapshot), calls=calls)

    def calls_by(self, agent: str) -> list[Call]:
        """A call that names no agent is the run's own."""
        return [call if call.agent else replace(call, agent=agent) for call in self.calls]

    def require_format(self, format: str) -> None:
        if (self.schema_version is None) == (format == PYTHON_SDK):
            raise ApiError(
                "invalid_request",
                f"`calls` go with every format but {PYTHON_SDK!r}, and this run's is {format!r}.",
            )

    @classmethod
    def _of_python_sdk(cls, body: Submit | Pause) -> Self:
        if body.snapshot is None:
            raise ApiError("invalid_request", "Send the run's `snapshot`, or its pending `calls`.")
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
        is_small = isinstance(body.snapshot, str) and len(body.snapshot) < LARGE_TEXT
        stored: Snapshot
        if used_a_session or (not is_small and large_text_bytes(state)):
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


def as_it_was_given(snapshot: Snapshot | None) -> str | None:
    """For a run of another format than the Python SDK's."""
    return given_calls.unwrapped(_parsed(snapshot))


def said_before(call: Call, snapshot: Snapshot | None) -> list[Utterance]:
    return run_state_text.before(_parsed(snapshot), call)


def first_request(first_leg: Leg) -> list[str]:
    """The user's last messages before the run began."""
    given = first_leg.start.input or _parsed(first_leg.snapshot).get("original_input")
    return run_state_text.request(given)


def last_response(snapshot: Snapshot | None) -> Object | None:
    return _parsed(snapshot).get("last_model_response")
