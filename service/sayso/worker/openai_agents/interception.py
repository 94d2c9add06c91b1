"""What the patched SDK calls inside a Sayso run, and how a run says that it is one."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn, Protocol

from agents import (
    Agent,
    FunctionTool,
    Model,
)
from agents.tool_context import ToolContext

from sayso.wire.base import Object

# Runs a function tool with its timeout and error handler. The result has `output` and
# `is_sdk_generated_error`.
Invoke = Callable[[FunctionTool], Awaitable[Any]]


class Blocked(NamedTuple):
    """Which input guardrail stopped a call, and what the model reads in place of its output."""

    guardrail: str
    message: str


@dataclass
class InsideCall:
    """What the hooks see while a tool runs, for its trace."""

    agents: set[str] = field(default_factory=set)
    mcp_result: Object | None = None


@dataclass(frozen=True, kw_only=True)
class ToolListing:
    """A local MCP server's tools are wanted. `name` is the server's place in its agent."""

    name: str
    server: Any
    ask: Callable[[], Awaitable[list[Any]]]
    # Applies the server's `tool_filter`. None if the application lists in a way of its own.
    filtered: Callable[[list[Any]], Awaitable[list[Any]]] | None

    def as_sent(self, listed: list[Any]) -> list[Object]:
        """What the server sent for this answer of `ask`, before any filter if that can be had."""
        tools = (self.server.cached_tools if self.filtered else None) or listed
        return [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in tools]


class Interceptor(Protocol):
    def session_for(self, given: Any) -> Any: ...

    def model(self, agent: Agent[Any], model: Model) -> Model: ...

    async def screen_input(
        self,
        tool: FunctionTool,
        context: ToolContext[Any],
        ask: Callable[[], Awaitable[Blocked | None]],
    ) -> str | None: ...

    def edited_arguments(self, context: ToolContext[Any]) -> str | None: ...
    def annotate(self, tool: FunctionTool, context: ToolContext[Any], output_item: Any) -> None: ...
    async def before_gate(self, call_id: str | None) -> None: ...
    def needs_approval(self, tool: FunctionTool, call_id: str, arguments: str) -> bool | None: ...

    async def hosted_callback(self, asked: Object, ask: Callable[[], Awaitable[Any]]) -> Any: ...

    def owes_result(self, link: Any, agent: Agent[Any]) -> bool: ...

    async def function(
        self, tool: FunctionTool, context: ToolContext[Any], arguments: str, invoke: Invoke
    ) -> Any: ...

    def native(self, agent: Agent[Any], tool: Any, raw_call: Any, context: Any) -> Any: ...

    async def computer(
        self,
        agent: Agent[Any],
        raw_call: Any,
        context: Any,
        act: Callable[[], Any],
        look: Callable[[], Any],
    ) -> Any: ...

    async def list_tools(self, listing: ToolListing) -> list[Any]: ...

    def check(self) -> None: ...

    def bypassed(self, what: str) -> NoReturn: ...


class McpToolError(Exception):
    """An MCP server said that its tool had failed. The SDK passes that on as any other output."""


interceptor: ContextVar[Interceptor | None] = ContextVar("sayso_interceptor", default=None)
# Collects what a tool raised before the SDK's error handler turns it into text.
raised: ContextVar[list[BaseException] | None] = ContextVar("sayso_raised", default=None)
# Given each HTTP request of the OpenAI client, and the way to send it.
http_capture: ContextVar[Callable[..., Awaitable[Any]] | None] = ContextVar(
    "sayso_http_capture", default=None
)
# Shown why a snapshot does not load, before the SDK blanks the error.
load_failed: ContextVar[Callable[[Exception], None] | None] = ContextVar(
    "sayso_load_failed", default=None
)
inside_call: ContextVar[InsideCall | None] = ContextVar("sayso_inside_call", default=None)
# In a replay: the result that a local MCP server is taken to give. The server is not asked.
recorded_mcp_result: ContextVar[Object | None] = ContextVar("sayso_mcp_result", default=None)
