"""Whether the other calls of a paused turn would keep a yes from having its effect."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from agents import Agent, FunctionTool, Handoff
from agents.extensions.handoff_filters import remove_all_tools

from sayso.domain.formats import run_state
from sayso.wire.base import Object, member, objects
from sayso.worker.openai_agents import definitions, sdk_private
from sayso.worker.values import awaited


def _called(state: Object, group: str) -> list[Object]:
    return objects(member(state, "last_processed_response", group))


def _handoffs(agent: Agent[Any], state: Object) -> list[Agent[Any] | Handoff[Any, Any]]:
    called = run_state.handoffs(state)
    return [
        link
        for link in agent.handoffs
        if (link.tool_name if isinstance(link, Handoff) else Handoff.default_tool_name(link))
        in called
    ]


def _paused_sub_agents(agent: Agent[Any], state: Object) -> list[FunctionTool]:
    paused = [each for each in _called(state, "functions") if each.get("agent_run_state")]
    names = [member(each, "tool_call", "name") for each in paused]
    return [
        tool
        for tool in agent.tools
        if isinstance(tool, FunctionTool) and sdk_private.sub_agent(tool) and tool.name in names
    ]


def _is_stopped_by_a_call(agent: Agent[Any], state: Object) -> bool:
    names = [member(each, "tool_call", "name") for each in _called(state, "functions")]
    if agent.tool_use_behavior == "stop_on_first_tool":
        return bool(names)
    stops_at = member(agent.tool_use_behavior, "stop_at_tool_names") or ()
    return any(name in stops_at for name in names)


def _drops_approval(link: Agent[Any] | Handoff[Any, Any], server: str) -> bool:
    if isinstance(link, Handoff) and link.input_filter is remove_all_tools:
        return True
    target = sdk_private.sub_agent(link)
    return target is not None and definitions.find_hosted(target.tools, server) is None


def _unsent_approvals(agent: Agent[Any], state: Object) -> Iterator[str]:
    """The provider makes a hosted call in the next request, which must offer its server."""
    for request in _called(state, "mcp_approval_requests"):
        server = member(request, "request_item", "raw_item", "server_label")
        tool = definitions.find_hosted(agent.tools, server)
        if tool is None or tool.on_approval_request:
            continue
        if links := _handoffs(agent, state):
            if all(_drops_approval(link, server) for link in links):
                yield f"a handoff in its turn would keep the approval from the server {server!r}"
        elif _is_stopped_by_a_call(agent, state):
            yield f"a call of its turn ends the run before the hosted server {server!r} is reached"


async def obstacles(agent: Agent[Any], state: Object, wrapper: Any) -> AsyncIterator[str]:
    """`state` is the agent's own, and `wrapper` the SDK's wrapper of its context."""
    for link in (*_handoffs(agent, state), *_paused_sub_agents(agent, state)):
        if isinstance(link, Agent) or not callable(link.is_enabled):
            continue
        if not await awaited(link.is_enabled(wrapper, agent)):
            name = link.tool_name if isinstance(link, Handoff) else link.name
            yield f"{name!r} is switched off by its `is_enabled`"
    for cause in _unsent_approvals(agent, state):
        yield cause
