"""What the Python worker keeps in the free-form fields `data`, `memo` and `notes`.

The API takes any object there, since other workers keep what they like. So `read` treats a field
of another shape as absent.
"""

from functools import cache
from typing import Any, Self

import msgspec

from sayso.wire.base import Object
from sayso.wire.steps import StepReport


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


class SessionMark(msgspec.Struct, frozen=True):
    """What a sub-agent's own session held before a call of that agent first began."""

    length: int
    checksum: str


class ToolData(_FreeForm, frozen=True):
    """The `data` of a tool call's step."""

    # The ids of the `as_tool` calls that led here.
    path: list[str] | None = None
    agent: str | None = None
    # Whether the call ran another agent, whose own steps hold what it did.
    sub_agent: bool = False
    # Whether that agent was stopped by its model's error or a timeout, which no replay repeats.
    was_cut_short: bool = False
    session_mark: SessionMark | None = None
    # Whether the call could write files in a sandbox.
    in_sandbox: bool = False
    # What `idempotency_key()` gave inside the call.
    idempotency_key: str | None = None
    # Whether the tool has output guardrails. The step's output is from before them.
    screened: bool = False
    # What stood between the model and the call: its gate, its guardrails and the like.
    safeguards: list[str] | None = None
    # The arguments that the tool's validators changed, as the tool got them. None if the tool
    # parses for itself.
    parsed: Object | None = None
    is_unparsable: bool = False
    # Of a local MCP call: its server's name, and the result as that sent it.
    local_server: str | None = None
    mcp_result: Object | None = None
    # The agents that the tool ran with a `Runner` of its own.
    agents_inside: list[str] = []
    # The result with its Python types, if it is not text.
    value: Object | None = None
    # Whether the output is an error text that need not fit the tool's output schema.
    unchecked: bool = False
    error: ToolError | None = None
    # What the tool left for the application beside its output.
    custom_data: Object | None = None
    # All that the leg's input queue had been given by the end of the call.
    queued_input: list[str] = []
    # Of a hosted call: its server's label, and the provider's `mcp_call` item.
    server: str | None = None
    item: Object | None = None
    # The run context after the call, if it changed, or why it could not be stored.
    context: Any = None
    context_version: int = 0
    context_lost: str | None = None

    def added_to(self, step: StepReport) -> StepReport:
        return msgspec.structs.replace(step, data={**(step.data or {}), **self.written()})


class ModelData(_FreeForm, frozen=True):
    """The `data` of a model exchange's step. What follows `aside` is only for traces."""

    path: list[str] | None = None
    response: Object | None = None
    # What the SDK's adapter said beside the response, such as whether the turn has ended.
    turn: Object = {}
    # All that the leg's input queue had been given, and how much of it had gone into requests.
    queued_input: list[str] = []
    inputs_taken: int | None = None
    # Whether the agent is outside the run's own graph, as a guardrail's is.
    aside: bool = False
    seconds: float | None = None
    # By the worker's clock, with its offset from UTC.
    asked_at: str | None = None
    safeguards: list[str] | None = None
    # Where the request went. None if the model is not on the OpenAI client.
    endpoint: Object | None = None
    # As a difference from the same agent's previous request.
    request: Object | None = None
    wire: Object | None = None
    streamed_text: str | None = None
    events: list[Object] | None = None


class Notice(msgspec.Struct, omit_defaults=True, frozen=True):
    """Words for the agent at `path`, which belong after the output of one of its calls."""

    path: list[str]
    call_id: str | None
    text: str
    is_told: bool = False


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
    notices: list[Notice] = []
    # By a call's signature: the idempotency key that an identical call inherits.
    inherited_keys: dict[str, str] = {}
    # The signatures of calls that raised, and that only a person may let start again.
    failed_calls: list[str] = []
    # Messages that were still in the input queue.
    queued_input: list[str] = []


class Notes(_FreeForm, frozen=True):
    """What a trace needs of a leg, beside its steps."""

    packages: dict[str, str] = {}
    streamed: bool = False
    model_failed: bool = False
    sandbox_lost: bool = False
    # Each is a guardrail's kind, name and verdict.
    guardrails: list[list[str]] = []
    # Each is the names of the agent that handed off and the one that took over.
    handoffs: list[list[str]] = []
    # By server. Those in `unfiltered_servers` are listed as they were before any `tool_filter`.
    mcp_tools: dict[str, list[Object]] = {}
    unfiltered_servers: list[str] = []
    # What the run read of its session's earlier history.
    history: list[Object] | None = None
