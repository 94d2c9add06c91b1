"""What the Python worker keeps in the free-form fields `data`, `memo` and `notes`.

The API takes any object there, since other workers keep what they like. So `read` treats a field
of another shape as absent.
"""

from functools import cache
from typing import Any, Self

import msgspec

from sayso.wire.base import Object


@cache
def _field_types(cls: type[msgspec.Struct]) -> dict[str, Any]:
    return {field.name: field.type for field in msgspec.structs.fields(cls)}


class _FreeForm(msgspec.Struct, omit_defaults=True, frozen=True):
    @classmethod
    def read(cls, stored: Object | None) -> Self:
        fields = {}
        for name, field_type in _field_types(cls).items():
            if stored and name in stored:
                try:
                    fields[name] = msgspec.convert(stored[name], field_type)
                except ValueError:
                    continue
        return cls(**fields)

    def written(self) -> Object:
        fields: Object = msgspec.to_builtins(self)
        return fields


class ToolError(msgspec.Struct, omit_defaults=True, frozen=True):
    """An exception, with enough to raise its like in a replay."""

    type: str
    text: str
    attributes: Object = {}


class ToolData(_FreeForm, frozen=True):
    """The `data` of a tool call's step."""

    # The ids of the `as_tool` calls that led here. None on a step that an admin resolved.
    path: list[str] | None = None
    agent: str | None = None
    # Whether the call ran another agent, whose own steps hold what it did.
    sub_agent: bool = False
    # Whether the tool has output guardrails. The step's output is from before them.
    screened: bool = False
    # The result with its Python types, if it is not text.
    value: Object | None = None
    # Whether the output is an error text that need not fit the tool's output schema.
    unchecked: bool = False
    error: ToolError | None = None
    # Of a hosted call: its server's label, and the provider's `mcp_call` item.
    server: str | None = None
    item: Object | None = None
    # The run context after the call, if it changed, or why it could not be stored.
    context: Any = None
    context_version: int = 0
    context_lost: str | None = None


class ModelData(_FreeForm, frozen=True):
    """The `data` of a model exchange's step. A retry needs `response`; the rest is for traces."""

    path: list[str] | None = None
    response: Object | None = None
    # Whether the agent is outside the run's own graph, as a guardrail's is.
    aside: bool = False
    seconds: float | None = None
    # As a difference from the same agent's previous request.
    request: Object | None = None
    wire: Object | None = None
    streamed_text: str | None = None
    events: list[Object] | None = None


class Memo(_FreeForm, frozen=True):
    """What one leg hands to the next."""

    context_type: str | None = None
    # The runner's options for a conversation that the provider keeps.
    conversation: Object | None = None
    # For each agent, the hashes of its last model request.
    requests: dict[str, Object] = {}
    # Outputs for calls that an earlier run left open in that conversation. The server sets this.
    unsent: list[Object] = []
    # What a parent is still to be told of edits in a sub-agent, by the path of calls to that.
    edit_notes: dict[str, list[str]] = {}


class Notes(_FreeForm, frozen=True):
    """What a trace needs of a leg, beside its steps."""

    packages: dict[str, str] = {}
    streamed: bool = False
    model_failed: bool = False
    # Each is a guardrail's kind, name and verdict.
    guardrails: list[list[str]] = []
    # Each is the names of the agent that handed off and the one that took over.
    handoffs: list[list[str]] = []
    mcp_tools: dict[str, list[Object]] = {}
    # What the run read of its session's earlier history.
    history: list[Object] | None = None
