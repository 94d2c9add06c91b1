"""The hooks on local MCP servers."""

import functools
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

from mcp.types import CallToolResult

from sayso.wire.base import Object, encode
from sayso.worker.openai_agents.interception import (
    McpToolError,
    ToolListing,
    inside_call,
    interceptor,
    raised,
    recorded_mcp_result,
)
from sayso.worker.openai_agents.patching import setting
from sayso.worker.openai_agents.sdk_private import private

# Past this, a trace has only what the model read of it.
_LONGEST_RESULT_KEPT = 2**20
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


def listing_of(server: Any, agent: Any, run_context: Any) -> ToolListing:
    original = server.sayso_list_tools

    async def filtered(tools: list[Any]) -> list[Any]:
        if server.tool_filter is None:
            return tools
        return list(await private("_apply_tool_filter")(server, tools, run_context, agent))

    sdks_own = private("_MCPServerWithClientSession").list_tools
    is_the_sdks = getattr(original, "__func__", None) is sdks_own
    place = next((at for at, each in enumerate(agent.mcp_servers) if each is server), 0)
    return ToolListing(
        name=f"{agent.name}[{place}]",
        server=server,
        ask=lambda: original(run_context, agent),
        filtered=filtered if is_the_sdks else None,
    )


def watch_tool_lists(server: Any) -> None:
    """Route an MCP server's tool list through the journal.

    This one is a public method, set on the instance.
    """
    original = server.list_tools

    async def list_tools(run_context: Any = None, agent: Any = None) -> Any:
        if (active := interceptor.get()) is None or agent is None:
            return await original(run_context, agent)
        return await active.list_tools(listing_of(server, agent, run_context))

    if getattr(original, "__module__", None) != __name__:
        server.sayso_list_tools = original
        server.list_tools = list_tools


def _to_keep(result: Any) -> Object | None:
    kept: Object = result.model_dump(
        mode="json", by_alias=True, exclude_none=True, exclude={"meta"}
    )
    return kept if len(encode(kept)) <= _LONGEST_RESULT_KEPT else None


def watch_tool_results(server: Any) -> None:
    original = server.call_tool

    @functools.wraps(original, assigned=())
    async def call_tool(*args: Any, **kwargs: Any) -> Any:
        if recorded := recorded_mcp_result.get():
            result = CallToolResult.model_validate(recorded)
        else:
            result = await original(*args, **kwargs)
        if inside := inside_call.get():
            inside.mcp_result = _to_keep(result)
        if (errors := raised.get()) is not None and private("result_is_error")(result):
            errors.append(McpToolError())
        return result

    if getattr(original, "__module__", None) != __name__:
        server.call_tool = call_tool
