"""What the patched SDK calls inside a Sayso run, and how a run says that it is one."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any, NamedTuple, NoReturn, Protocol

from agents import (
    Agent,
    FunctionTool,
    Model,
)
from agents.tool_context import ToolContext

# Runs a function tool with its timeout and error handler. The result has `output` and
# `is_sdk_generated_error`.
Invoke = Callable[[FunctionTool], Awaitable[Any]]


class Blocked(NamedTuple):
    """Which input guardrail stopped a call, and what the model reads in place of its output."""

    guardrail: str
    message: str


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
    def needs_approval(self, tool: FunctionTool, call_id: str, arguments: str) -> bool | None: ...

    def owes_result(self, tool: FunctionTool) -> bool: ...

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

    async def list_tools(self, name: str, ask: Callable[[], Awaitable[Any]]) -> Any: ...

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
