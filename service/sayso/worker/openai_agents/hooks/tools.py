"""The hooks on the SDK's calls of tools."""

import copy
import functools
from contextvars import ContextVar
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    Handoff,
    HostedMCPTool,
    MCPToolApprovalRequest,
)
from pydantic_core import to_jsonable_python

from sayso.wire.base import member
from sayso.worker.openai_agents.hooks.runner import refuse_stray, vouch_for_call
from sayso.worker.openai_agents.interception import (
    Blocked,
    interceptor,
    raised,
)
from sayso.worker.openai_agents.patching import Function, Patch, setting
from sayso.worker.values import awaited

_edited: ContextVar[str | None] = ContextVar("sayso_edited", default=None)
_computer_user: ContextVar[tuple[Agent[Any], Any]] = ContextVar("sayso_computer_user")


async def _invoke(covered: Function, *, function_tool: FunctionTool, **call: Any) -> Any:
    refuse_stray()

    async def invoke(tool: FunctionTool) -> Any:
        return await covered(function_tool=tool, **call)

    if active := interceptor.get():
        call["arguments"] = _edited.get() or call["arguments"]
        return await active.function(function_tool, call["context"], call["arguments"], invoke)
    return await invoke(function_tool)


async def _tool_body(covered: Function, executor: Any, **kwargs: Any) -> Any:
    """An edit goes in here. Earlier, the SDK would refuse it; later, guardrails would miss it."""
    if (active := interceptor.get()) is None:
        return await covered(executor, **kwargs)
    context = kwargs["tool_context"]
    if edited := active.edited_arguments(context):
        context.tool_arguments = edited
        context.tool_call = context.tool_call.model_copy(update={"arguments": edited})
        context._function_tool_arguments = None  # the model's, parsed for `needs_approval`
    with setting(_edited, edited):
        result = await covered(executor, **kwargs)
    if item := executor.output_items_by_tool_run.get(id(kwargs["task_state"].tool_run)):
        active.annotate(kwargs["func_tool"], context, item.raw_item)
    return result


async def _input_guardrails(covered: Function, **kwargs: Any) -> Any:
    if (active := interceptor.get()) is None:
        return await covered(**kwargs)

    async def ask() -> Blocked | None:
        if (message := await covered(**kwargs)) is None:
            return None
        return Blocked(kwargs["tool_input_guardrail_results"][-1].guardrail.get_name(), message)

    vouch_for_call(kwargs["tool_context"])
    return await active.screen_input(kwargs["func_tool"], kwargs["tool_context"], ask)


async def _needs_approval(covered: Function, tool: FunctionTool, context: Any, call: Any) -> Any:
    if active := interceptor.get():
        await active.before_gate(call.call_id)
    evaluation = await covered(tool, context, call)
    if active and (needs := active.needs_approval(tool, call.call_id, call.arguments)) is not None:
        evaluation.outcome = "require_approval" if needs else "invoke"
    return evaluation


def watch_is_enabled(link: Any) -> None:
    """A tool or handoff that is switched off after its call stays on for a retry to make it."""
    if (
        isinstance(link, FunctionTool | Handoff)
        and callable(own := link.is_enabled)
        and getattr(own, "__module__", None) != __name__
    ):

        def is_enabled(context: Any, agent: Any) -> Any:
            active = interceptor.get()
            return (active and active.owes_result(link, agent)) or own(context, agent)

        link.is_enabled = is_enabled


def watch_hosted_callback(tool: Any) -> None:
    own = tool.on_approval_request if isinstance(tool, HostedMCPTool) else None
    if own is None or getattr(own, "__module__", None) == __name__:
        return

    def on_approval_request(request: MCPToolApprovalRequest) -> Any:
        if (active := interceptor.get()) is None:
            return own(request)
        asked = to_jsonable_python(request.data)
        return active.hosted_callback(asked, lambda: awaited(own(request)))

    tool.on_approval_request = on_approval_request


async def _handle_error(covered: Function, **kwargs: Any) -> Any:
    if (errors := raised.get()) is not None:
        errors.append(kwargs["error"])
    return await covered(**kwargs)


def _native(field: str) -> Function:
    """The hook for a shell, patch or custom call. `field` is where the SDK keeps its tool."""

    async def execute(covered: Function, **kwargs: Any) -> Any:
        if (active := interceptor.get()) is None:
            return await covered(**kwargs)
        call = kwargs["call"] = copy.copy(kwargs["call"])
        await active.before_gate(member(to_jsonable_python(call.tool_call), "call_id"))
        tool = active.native(
            kwargs["agent"], getattr(call, field), call.tool_call, kwargs["context_wrapper"]
        )
        setattr(call, field, tool)
        vouch_for_call(tool)
        item = await covered(**kwargs)
        active.check()  # the SDK turns whatever these tools raise into an output, our stop included
        return item

    return execute


async def _computer(covered: Function, **kwargs: Any) -> Any:
    if interceptor.get():
        vouch_for_call(kwargs["action"].computer_tool)
    with setting(_computer_user, (kwargs["agent"], kwargs["context_wrapper"])):
        return await covered(**kwargs)


async def _computer_acts(covered: Function, computer: Any, tool_call: Any) -> Any:
    act = functools.partial(covered, computer, tool_call)
    if active := interceptor.get():
        agent, context = _computer_user.get()
        no_action = tool_call.model_copy(update={"action": None, "actions": None})
        look = functools.partial(covered, computer, no_action)
        return await active.computer(agent, tool_call, context, act, look)
    return await act()


_EXECUTION = "agents.run_internal.tool_execution"
_ACTIONS = "agents.run_internal.tool_actions"
PATCHES = (
    Patch(f"{_EXECUTION}:_invoke_function_tool_with_metadata", _invoke),
    Patch(f"{_EXECUTION}:_FunctionToolBatchExecutor._execute_single_tool_body", _tool_body),
    Patch(f"{_EXECUTION}:_execute_tool_input_guardrails", _input_guardrails),
    Patch(f"{_EXECUTION}:function_needs_approval", _needs_approval),
    Patch(f"{_ACTIONS}:ShellAction.execute", _native("shell_tool")),
    Patch(f"{_ACTIONS}:LocalShellAction.execute", _native("local_shell_tool")),
    Patch(f"{_ACTIONS}:ApplyPatchAction.execute", _native("apply_patch_tool")),
    Patch(f"{_ACTIONS}:CustomToolAction.execute", _native("custom_tool")),
    Patch(f"{_ACTIONS}:ComputerAction.execute", _computer),
    Patch(f"{_ACTIONS}:ComputerAction._execute_action_and_capture", _computer_acts),
    Patch("agents.tool:maybe_invoke_function_tool_failure_error_function", _handle_error),
)
