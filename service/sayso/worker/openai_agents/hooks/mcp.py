"""The hooks on local MCP servers."""

import functools
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

from sayso.worker.openai_agents.interception import (
    McpToolError,
    interceptor,
    raised,
)
from sayso.worker.openai_agents.patching import setting
from sayso.worker.openai_agents.sdk_private import private

_once = ContextVar("sayso_once", default=False)


def install_retry_switch() -> None:
    server_class = private("_MCPServerWithClientSession")
    if "max_retry_attempts" not in vars(server_class):
        server_class.max_retry_attempts = property(
            lambda server: 0 if _once.get() else vars(server)["max_retry_attempts"],
            lambda server, attempts: vars(server).update(max_retry_attempts=attempts),
        )


def retries_off() -> AbstractContextManager[None]:
    return setting(_once, True)


def watch_tool_lists(server: Any) -> None:
    """Route an MCP server's tool list through the journal.

    This one is a public method, set on the instance.
    """
    original = server.list_tools

    async def list_tools(run_context: Any = None, agent: Any = None) -> Any:
        if (active := interceptor.get()) is None or agent is None:
            return await original(run_context, agent)
        place = next((at for at, each in enumerate(agent.mcp_servers) if each is server), 0)
        return await active.list_tools(
            f"{agent.name}[{place}]", lambda: original(run_context, agent)
        )

    if getattr(original, "__module__", None) != __name__:
        server.list_tools = list_tools


def watch_tool_results(server: Any) -> None:
    original = server.call_tool

    @functools.wraps(original, assigned=())
    async def call_tool(*args: Any, **kwargs: Any) -> Any:
        result = await original(*args, **kwargs)
        if (errors := raised.get()) is not None and private("result_is_error")(result):
            errors.append(McpToolError())
        return result

    if getattr(original, "__module__", None) != __name__:
        server.call_tool = call_tool
