"""Applying the reviewers' decisions to a loaded state."""

from agents import FunctionTool, RunConfig
from agents.tool_context import ToolContext
from openai.types.responses import ResponseFunctionToolCall

from sayso.domain.approvals.calls import already_run
from sayso.wire.steps import Step
from sayso.wire.worker_data import ToolData
from sayso.worker.assignment import Assignment
from sayso.worker.openai_agents import (
    definitions,
    formatter,
    sdk_private,
)
from sayso.worker.openai_agents.states import Pending, State

_UNCHECKED = "(withheld, as the tool's guardrails are gone and cannot check it)"


async def apply(
    state: State, pending: list[Pending], assignment: Assignment, run_config: RunConfig
) -> None:
    finished = {step.approval_id: step for step in assignment.steps if step.status == "finished"}
    for each, decided in zip(pending, assignment.calls, strict=True):
        decision = decided.decision
        is_gone = each.tool is None and not each.is_checked_later
        if decision.approved and is_gone and decision.approval_id in finished:
            # With no tool to feed the result through, it travels as a refusal to run it again.
            state.reject(each.item, rejection_message=_result_of(finished[decision.approval_id]))
        elif decision.approved:
            state.approve(each.item)
        elif decision.answer:
            answer = await _screened(decision.answer, each, run_config)
            state.reject(each.item, rejection_message=answer)
        elif decision.message or each.call.kind == "hosted_mcp":
            # Without a message the formatter speaks, but the SDK never asks it about a hosted call.
            state.reject(each.item, rejection_message=formatter.refusal(decision.message))
        else:
            state.reject(each.item)


def _result_of(step: Step) -> str | None:
    if step.blocked_by:
        return step.output
    return already_run(_UNCHECKED if ToolData.read(step.data).screened else step.output)


async def _screened(answer: str, pending: Pending, run_config: RunConfig) -> str:
    """A reviewer's answer after the tool's output guardrails, which may also end the run."""
    call = pending.call
    # A tool that has been switched off since the pause still has its guardrails.
    tool = pending.tool or definitions.find(pending.item.agent.tools, call)
    if not isinstance(tool, FunctionTool):
        return answer
    tool_call = ResponseFunctionToolCall(
        type="function_call", call_id=call.call_id, name=call.tool, arguments=call.arguments_raw
    )
    context = ToolContext.from_agent_context(
        pending.wrapper,
        call.call_id,
        tool_call=tool_call,
        agent=pending.item.agent,
        tool_namespace=call.namespace,
        run_config=run_config,
    )
    checked = await sdk_private.private("_execute_tool_output_guardrails")(
        func_tool=tool,
        tool_context=context,
        agent=pending.item.agent,
        real_result=answer,
        tool_output_guardrail_results=[],
    )
    return str(checked.output)
