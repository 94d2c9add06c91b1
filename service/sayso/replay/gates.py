"""Whether a pending call would still ask, under today's code."""

from agents import FunctionTool, HostedMCPTool

from sayso.worker.openai_agents import sdk_private
from sayso.worker.openai_agents.states import Pending
from sayso.worker.openai_agents.unsafe_requests import unasked_in


async def would_ask(pending: Pending) -> bool | None:
    """None where that cannot be told without running the turn that made the call."""
    tool, call = pending.tool, pending.call
    if isinstance(tool, FunctionTool):
        evaluate = sdk_private.private("evaluate_function_tool_approval")
        arguments = call.as_asked.arguments_raw
        evaluation = await evaluate(tool, pending.wrapper, arguments, call.call_id)
        return bool(evaluation.outcome == "require_approval")
    if isinstance(tool, HostedMCPTool):
        unasked = unasked_in([dict(tool.tool_config)])
        if f"{call.server}.{call.tool}" in unasked:
            return False
        return None if unasked or tool.on_approval_request else True
    gate = getattr(tool, "needs_approval", None)
    return gate if isinstance(gate, bool) and not getattr(tool, "on_approval", None) else None
