"""The private names of the SDK that Sayso reads. `sdk_patches` has those that it replaces."""

import copy
import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib.metadata import version
from types import FunctionType
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    Handoff,
    ModelResponse,
    OpenAIResponsesModel,
    RunConfig,
    RunState,
    ToolApprovalItem,
)
from openai import AsyncOpenAI

from sayso.worker.openai_agents.patching import locate

SDK_VERSION = version("openai-agents")

READ = (
    "agents.agent_tool_state:drop_agent_tool_run_result",
    "agents.agent_tool_state:get_agent_tool_state_scope",
    "agents.agent_tool_state:peek_agent_tool_run_result",
    "agents.run_state:RunState._agent_tool_state_scope_id",
    "agents.run_state:RunState._last_processed_response",
    "agents._tool_invocation:tool_invocation_identity",
    "agents.tool:_FunctionToolInvocationResult",
    "agents.tool:FunctionTool._agent_instance",
    "agents.run_internal.run_loop:get_model",
    "agents.tool:maybe_invoke_function_tool_failure_error_function",
    "agents.tool:get_function_tool_origin",
    "agents.mcp._logging:get_mcp_server_log_name",
    "agents.handoffs:Handoff._agent_ref",
    "agents.items:ItemHelpers._convert_tool_output",
    "agents.memory.openai_responses_compaction_session:_normalize_compaction_output_items",
    "agents.memory.openai_responses_compaction_session:_strip_orphaned_assistant_ids",
    "agents.memory.session:_call_session_method",
    "agents.memory.session:_get_session_wrapper",
    "agents.mcp._compat:result_is_error",
    "agents.mcp.server:_MCPServerWithClientSession",
    "agents.models._retry_runtime:provider_managed_retries_disabled",
    "agents.models._retry_runtime:websocket_pre_event_retries_disabled",
    "agents.run_config:_coerce_run_config",
    "agents.run_internal.blocked_output:_validate_resumed_session_output_guardrail_safety",
    "agents.run_internal.tool_execution:_execute_tool_output_guardrails",
    "agents.run_internal.tool_execution:evaluate_function_tool_approval",
    "agents.run_internal.tool_execution:normalize_shell_output",
    "agents.models.openai_responses:OpenAIResponsesModel"
    "._remove_openai_responses_api_incompatible_fields",
    "agents.mcp.server:_MCPServerWithClientSession._apply_tool_filter",
    "agents.run_state:RunState._context",
    "agents.run_state:RunState._find_nested_approval_state",
    "agents.run_state:RunState._current_agent",
    "agents.run_state:RunState._starting_agent",
    "agents.run_state:SUPPORTED_SCHEMA_VERSIONS",
)


@functools.cache
def _place(short: str) -> tuple[Any, str]:
    return locate(next(name for name in READ if name.endswith((f":{short}", f".{short}"))))


def private(short: str) -> Any:
    """One of the names in this module, by its last part."""
    return getattr(*_place(short))


def is_present(name: str) -> bool:
    try:
        getattr(*locate(name))
    except (ImportError, AttributeError):
        return False
    return True


def as_run_config(given: RunConfig | dict[str, Any] | None) -> RunConfig:
    config: RunConfig = private("_coerce_run_config")(given or {})
    return config


@contextmanager
def model_retries_off() -> Iterator[None]:
    with (
        private("provider_managed_retries_disabled")(True),
        private("websocket_pre_event_retries_disabled")(True),
    ):
        yield


def sub_agent(link: Any) -> Agent[Any] | None:
    """The agent behind a handoff or an `as_tool` tool."""
    if isinstance(link, Handoff):
        link = link._agent_ref and link._agent_ref()
    elif isinstance(link, FunctionTool):
        link = link._agent_instance
    return link if isinstance(link, Agent) else None


def forget_pause_inside(context: Any) -> None:
    """The SDK keeps a sub-agent's pause if it fails in the turn that resumes it, and asks again."""
    scope = private("get_agent_tool_state_scope")(context)
    private("drop_agent_tool_run_result")(context.tool_call, scope_id=scope)


def argument_parser(tool: FunctionTool) -> tuple[Callable[[str, str], Any], list[str]] | None:
    """The function with which `function_tool` parses arguments, and the parameters' names."""
    made_with = options_of(tool)
    if "_prepare_arguments" not in made_with:
        return None
    schema = made_with["schema"]
    return made_with["_prepare_arguments"], list(schema.signature.parameters)[
        schema.takes_context :
    ]


def argument_model(tool: FunctionTool) -> Any:
    """The pydantic model of a tool that was made from a function, or else None."""
    return options_of(tool)["schema"].params_pydantic_model if argument_parser(tool) else None


def options_of(tool: FunctionTool) -> dict[str, Any]:
    """What `as_tool` or `function_tool` was given, as far as the tool's fields do not hold it."""
    body = getattr(tool.on_invoke_tool, "_invoke_tool_impl", None)
    if not inspect.isfunction(body):  # the application has wrapped it
        return {}
    options = _closure_of(body)
    for helper in list(options.values()):
        if inspect.isfunction(helper) and helper.__module__ == body.__module__:
            options = _closure_of(helper) | options
    return options


def _closure_of(function: FunctionType) -> dict[str, Any]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells}


def whole_output(response: ModelResponse) -> list[Any]:
    """Newer versions of the SDK keep some items beside `output`."""
    in_order = getattr(response, "_ordered_output", None)
    return list(in_order()) if in_order else response.output


def model_response(**fields: Any) -> ModelResponse:
    """The way back from `whole_output`."""
    build = getattr(ModelResponse, "_from_provider_output", ModelResponse)
    return build(**fields)


def turn_decision(event: Any) -> dict[str, Any]:
    """What a model's adapter has said of the event that ends a stream."""
    control = getattr(event, "_agents_control", None)
    said = asdict(control) if control else {}
    return {name: value for name, value in said.items() if value is not None}


def mcp_server_name(tool: Any) -> str | None:
    origin = private("get_function_tool_origin")(tool) if isinstance(tool, FunctionTool) else None
    return origin.mcp_server_name if origin else None


def mcp_servers(agent: Any, name: str | None) -> list[Any]:
    return [
        server
        for server in (agent.mcp_servers if name else [])
        if private("get_mcp_server_log_name")(server.name) == name
    ]


def openai_client(model: Any) -> AsyncOpenAI | None:
    client = getattr(model, "_client", None)
    return client if isinstance(client, AsyncOpenAI) else None


def wrappers_by_path(
    state: RunState[Any, Any], path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The context's wrapper in this state, and in those of its paused sub-agents."""
    yield path, state._context
    turn = state._last_processed_response
    for call in (each.tool_call for each in (turn.functions if turn else ())):
        scope = state._agent_tool_state_scope_id
        if inside := private("peek_agent_tool_run_result")(call, scope_id=scope):
            yield from wrappers_by_path(inside.to_state(), (*path, call.call_id))


def keep_approvals_of_entered_calls(state: RunState[Any, Any]) -> None:
    """The SDK would ask again about an `as_tool` call if a call inside it has the same id."""
    wrappers = dict(wrappers_by_path(state))
    for path in filter(None, wrappers):
        parent = wrappers[path[:-1]]
        if (entered := parent._tool_invocations.get(path[-1])) and entered.executed:
            parent._restored_unbound_approval_call_ids.discard(path[-1])


def as_sent_to_responses(client: AsyncOpenAI, model: str, items: list[Any]) -> list[Any]:
    """Without the ids and fields that another kind of model has left in them."""
    sender = OpenAIResponsesModel(model, client)
    return sender._remove_openai_responses_api_incompatible_fields(copy.deepcopy(items))


def starting_agent(state: RunState[Any, Any]) -> Any:
    return state._starting_agent


def check_output_guardrails(
    state: RunState[Any, Any], run_config: RunConfig, *, has_session: bool
) -> None:
    """Raises the UserError with which the runner would refuse to resume this state."""
    private("_validate_resumed_session_output_guardrail_safety")(
        agent=state._current_agent,
        run_config=run_config,
        session=object() if has_session else None,  # only its presence is read
        run_state=copy.copy(state),
    )


def context_wrapper(state: RunState[Any, Any], item: ToolApprovalItem) -> Any:
    """The wrapper that the pending call's own agent runs with. A sub-agent's has its input."""
    owner, _ = state._find_nested_approval_state(item) or (state, item)
    return owner._context
