"""The live tool behind a pending call, and whether it is still the one that was approved."""

from typing import Any

from agents import ApplyPatchTool, CustomTool, FunctionTool, HostedMCPTool, ShellTool, Tool

from sayso.domain.approvals.calls import Call, changes, fingerprint, hosted_fingerprint
from sayso.wire.approvals import Decision
from sayso.wire.base import Object, member
from sayso.wire.runs import CurrentTool
from sayso.worker.halt import NeedsAdmin
from sayso.worker.openai_agents import sdk_private

_CLASSES: dict[str, Any] = {"shell": ShellTool, "apply_patch": ApplyPatchTool, "custom": CustomTool}


def find_hosted(tools: list[Tool], server: str | None) -> HostedMCPTool | None:
    hosted = (tool for tool in tools if isinstance(tool, HostedMCPTool))
    return next((tool for tool in hosted if tool.tool_config.get("server_label") == server), None)


def find(tools: list[Tool], call: Call) -> Tool | None:
    if call.kind == "hosted_mcp":
        return find_hosted(tools, call.server)
    if call.kind in _CLASSES:
        return next(
            (
                tool
                for tool in tools
                if isinstance(tool, _CLASSES[call.kind]) and tool.name == call.tool
            ),
            None,
        )
    # The SDK lets the last of two namesakes win.
    functions = (tool for tool in reversed(tools) if isinstance(tool, FunctionTool))
    return next((tool for tool in functions if tool.qualified_name == call.qualified_tool), None)


def fingerprint_of(tool: Any, agent: Any) -> str:
    if isinstance(tool, HostedMCPTool):
        return hosted_fingerprint(tool.tool_config)
    if name := sdk_private.mcp_server_name(tool):
        # A stdio server is known by its name alone: its command line holds paths that move with
        # every deploy.
        urls = [
            member(getattr(server, "params", None), "url")
            for server in sdk_private.mcp_servers(agent, name)
        ]
        return fingerprint(tool.params_json_schema, [name, *urls])
    if isinstance(tool, FunctionTool):
        return fingerprint(tool.params_json_schema)
    return fingerprint({"format": tool.format} if isinstance(tool, CustomTool) else None)


def annotations_of(tool: Any) -> Object | None:
    hints = tool.mcp_annotations if isinstance(tool, FunctionTool) else None
    return (hints and hints.model_dump(mode="json", by_alias=True, exclude_none=True)) or None


def ends_run(agent: Any, *names: str) -> bool:
    """Whether a tool with these names has the last word, as far as no function decides that."""
    behavior = getattr(agent, "tool_use_behavior", None)
    stops_at = member(behavior, "stop_at_tool_names") or ()
    return behavior == "stop_on_first_tool" or any(name in stops_at for name in names)


def has_output_guardrails(tool: Any) -> bool:
    return bool(getattr(tool, "tool_output_guardrails", None))


def drift(name: str, decision: Decision, tool: Any, agent: Any = None) -> NeedsAdmin | None:
    """The stop that is due if the tool is not the one that was approved."""
    approval_ids = [decision.approval_id]
    if tool is None:
        detail = f"{name!r} has changed since the run paused: it was removed."
        return NeedsAdmin(detail, reason="tool_changed", approval_ids=approval_ids)
    current = fingerprint_of(tool, agent)
    if not (found := changes(decision.fingerprint, current)):
        return None
    as_now = CurrentTool(
        fingerprint=current,
        annotations=annotations_of(tool),
        has_output_guardrails=has_output_guardrails(tool),
        description=getattr(tool, "description", None),
        parameters=getattr(tool, "params_json_schema", None),
    )
    return NeedsAdmin(
        f"{name!r} has changed since the run paused: {', '.join(found)}.",
        reason="tool_changed",
        approval_ids=approval_ids,
        current_tools={decision.approval_id: as_now},
    )
