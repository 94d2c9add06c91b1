"""The SDK's settings that Sayso carries across a pause and a retry. Any other is refused if set.

The registered objects reach the runner as they are on every leg. So a setting is listed here once
it is known that the snapshot or the journal holds whatever it makes the runner remember.
"""

import dataclasses
import inspect
from collections.abc import Iterator
from functools import cache
from typing import Any

from agents import Agent, FunctionTool, RunConfig

from sayso.errors import SaysoError
from sayso.worker.openai_agents import sdk_private
from sayso.worker.openai_agents.input_queue import ONE_QUEUE_A_RUN


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


CARRIED: dict[Any, frozenset[str]] = {
    RunConfig: _names("""
        call_model_input_filter group_id handoff_history_mapper handoff_input_filter
        input_guardrail_input_format input_guardrails input_queue model model_provider
        model_settings nest_handoff_history output_guardrail_blocked_message output_guardrails
        reasoning_item_id_policy run_handoff_input_guardrails sandbox session_input_callback
        session_settings tool_error_formatter tool_execution tool_name_collision_policy
        tool_not_found_behavior trace_id trace_include_sensitive_data trace_metadata tracing
        tracing_disabled workflow_name"""),
    Agent: _names("""
        handoff_description handoffs hooks input_guardrails instructions mcp_config mcp_servers
        model model_settings name output_guardrails output_type prompt reset_tool_choice
        tool_use_behavior tools"""),
    FunctionTool: _names("""
        allowed_callers custom_data_extractor defer_loading description is_enabled name
        needs_approval on_invoke_tool output_json_schema params_json_schema strict_json_schema
        timeout_behavior timeout_error_function timeout_seconds tool_input_guardrails
        tool_output_guardrails"""),
    Agent.as_tool: _names("""
        conversation_id custom_output_extractor failure_error_function hooks include_input_schema
        input_builder is_enabled max_turns needs_approval on_stream on_stream_max_pending_events
        parameters previous_response_id run_config session tool_description tool_name"""),
}


def settings_of(owner: Any) -> dict[str, Any]:
    """The public fields of one of the installed SDK's classes, or a function's parameters.

    Each comes with its default.
    """
    if not dataclasses.is_dataclass(owner):
        parameters = inspect.signature(owner).parameters.values()
        return {each.name: each.default for each in parameters if each.name != "self"}
    return {
        each.name: each.default_factory() if callable(each.default_factory) else each.default
        for each in dataclasses.fields(owner)
        if not each.name.startswith("_")
    }


@cache
def _new_settings(owner: Any) -> dict[str, Any]:
    return {name: each for name, each in settings_of(owner).items() if name not in CARRIED[owner]}


def _set_but_new(owner: Any, values: dict[str, Any]) -> Iterator[str]:
    for name, default in _new_settings(owner).items():
        if values.get(name, default) != default:
            yield f"{owner.__name__}'s `{name}`"


def refuse(names: list[str]) -> None:
    if names:
        raise SaysoError(
            f"This version of Sayso cannot carry {', '.join(names)} across a pause or a retry. "
            "Leave it at its default, or upgrade Sayso."
        )


def check_config(config: RunConfig, *, is_for_one_run: bool) -> None:
    if getattr(config, "input_queue", None) is not None and not is_for_one_run:
        raise SaysoError(ONE_QUEUE_A_RUN)
    refuse(list(_set_but_new(RunConfig, vars(config))))


def check_agent(agent: Agent[Any]) -> None:
    refuse(list(_set_but_new(Agent, vars(agent))))
    for tool in agent.tools:
        if isinstance(tool, FunctionTool):
            refuse(list(_set_but_new(FunctionTool, vars(tool))))
        if isinstance(tool, FunctionTool) and sdk_private.sub_agent(tool):
            _check_as_tool(tool)


def _check_as_tool(tool: FunctionTool) -> None:
    options = sdk_private.options_of(tool)
    refuse(list(_set_but_new(Agent.as_tool, options)))
    if (config := options.get("run_config")) is None:
        return
    if getattr(config, "input_queue", None) is not None:
        refuse([f"an `input_queue` in the run_config of the agent tool {tool.name!r}"])
    check_config(config, is_for_one_run=False)
