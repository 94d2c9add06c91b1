"""Whether the other calls of a paused turn would keep a yes from having its effect."""

from dataclasses import dataclass
from typing import Any

from agents import Agent, FunctionTool, Handoff, RunConfig, handoff
from agents.extensions.handoff_filters import remove_all_tools

from sayso.domain.approvals.calls import qualified
from sayso.domain.formats import run_state
from sayso.wire.base import Object, member, objects
from sayso.worker.openai_agents import definitions, sdk_private
from sayso.worker.values import awaited


def _qualified_name(function: Object) -> str:
    call = function["tool_call"]
    return qualified(call["name"], call.get("namespace"))


@dataclass(frozen=True, kw_only=True)
class PausedTurn:
    agent: Agent[Any]
    # The agent's own part of the snapshot.
    state: Object
    run_config: RunConfig

    def _called(self, group: str) -> list[Object]:
        return objects(member(self.state, "last_processed_response", group))

    def _tools_of(self, calls: list[Object]) -> list[FunctionTool]:
        names = {_qualified_name(each) for each in calls}
        functions = (tool for tool in self.agent.tools if isinstance(tool, FunctionTool))
        return [tool for tool in functions if tool.qualified_name in names]

    def _handoffs(self) -> list[Handoff[Any, Any]]:
        """In the order of their calls. The SDK makes the first."""
        if not (called := run_state.handoffs(self.state)):
            return []
        links = (
            each if isinstance(each, Handoff) else handoff(each) for each in self.agent.handoffs
        )
        by_name = {link.tool_name: link for link in links}
        return [by_name[name] for name in called if name in by_name]

    def _drops_approval(self, link: Handoff[Any, Any], server: str) -> bool:
        if (link.input_filter or self.run_config.handoff_input_filter) is remove_all_tools:
            return True
        target = sdk_private.sub_agent(link)
        return target is not None and definitions.find_hosted(target.tools, server) is None

    def _why_not_sent(self, server: str) -> str | None:
        """The provider makes a hosted call in the next request, which must offer its server."""
        hosted = definitions.find_hosted(self.agent.tools, server)
        if hosted is None or hosted.on_approval_request:
            return None
        if links := self._handoffs():
            cause = f"a handoff in its turn would keep the approval from the server {server!r}"
            return cause if self._drops_approval(links[0], server) else None
        for each in self._called("functions"):
            if definitions.ends_run(self.agent, each["tool_call"]["name"], _qualified_name(each)):
                return f"a call of its turn ends the run before the server {server!r} is reached"
        return None

    async def obstacle(self, wrapper: Any) -> str | None:
        """`wrapper` is the SDK's wrapper of the context, as this agent has it."""
        paused = [each for each in self._called("functions") if each.get("agent_run_state")]
        links: dict[str, Any] = {tool.name: tool for tool in self._tools_of(paused)}
        links |= {link.tool_name: link for link in self._handoffs()}
        for name, link in links.items():
            if callable(link.is_enabled) and not await awaited(
                link.is_enabled(wrapper, self.agent)
            ):
                return f"{name!r} is switched off by its `is_enabled`"
        for request in self._called("mcp_approval_requests"):
            server = member(request, "request_item", "raw_item", "server_label")
            if cause := self._why_not_sent(server):
                return cause
        return None
