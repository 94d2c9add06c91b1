"""Every private SDK name that Sayso uses.

The runner's own calls to a model or a tool are routed through here, so agents, tools and providers
stay untouched, however they are nested or built. Outside a Sayso run each hook calls straight
through.
"""

import copy
import functools
import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from importlib.metadata import version
from types import FunctionType
from typing import Any, NamedTuple, NoReturn, Protocol
from weakref import WeakKeyDictionary

from agents import (
    Agent,
    FunctionTool,
    Handoff,
    Model,
    ModelResponse,
    RunConfig,
    RunContextWrapper,
    RunState,
    ToolApprovalItem,
)
from agents.tool_context import ToolContext
from openai import AsyncOpenAI

from sayso.errors import SaysoError
from sayso.worker.openai_agents.patching import Function, Patch, locate, setting
from sayso.worker.openai_agents.witness import Witness

SDK_VERSION = version("openai-agents")

# Names that are only read. `PATCHES`, below, has those that are replaced.
READ = (
    "agents.tool:_FunctionToolInvocationResult",
    "agents.tool:FunctionTool._agent_instance",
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
    "agents.run_state:RunState._context",
    "agents.run_state:RunState._find_nested_approval_state",
    "agents.run_state:RunState._current_agent",
    "agents.run_state:RunState._starting_agent",
    "agents.run_state:SUPPORTED_SCHEMA_VERSIONS",
)

# Runs a function tool with its timeout and error handler. The result has `output` and
# `is_sdk_generated_error`.
Invoke = Callable[[FunctionTool], Awaitable[Any]]


class Blocked(NamedTuple):
    """Which input guardrail stopped a call, and what the model reads in place of its output."""

    guardrail: str
    message: str


class Interceptor(Protocol):
    def session_for(self, given: Any) -> Any: ...

    def model(self, agent: Agent[Any], model: Model) -> Model: ...

    async def screen_input(
        self,
        tool: FunctionTool,
        context: ToolContext[Any],
        ask: Callable[[], Awaitable[Blocked | None]],
    ) -> str | None: ...

    def edited_arguments(self, context: ToolContext[Any]) -> str | None: ...
    def annotate(self, tool: FunctionTool, context: ToolContext[Any], output_item: Any) -> None: ...
    def needs_approval(self, tool: FunctionTool, call_id: str, arguments: str) -> bool | None: ...

    def owes_result(self, tool: FunctionTool) -> bool: ...

    async def function(
        self, tool: FunctionTool, context: ToolContext[Any], arguments: str, invoke: Invoke
    ) -> Any: ...

    def native(self, agent: Agent[Any], tool: Any, raw_call: Any, context: Any) -> Any: ...

    async def computer(
        self,
        agent: Agent[Any],
        raw_call: Any,
        context: Any,
        act: Callable[[], Any],
        look: Callable[[], Any],
    ) -> Any: ...

    async def list_tools(self, name: str, ask: Callable[[], Awaitable[Any]]) -> Any: ...

    def check(self) -> None: ...

    def bypassed(self, what: str) -> NoReturn: ...


@dataclass(frozen=True)
class RunnerCall:
    """How the application called `Runner`. Its result does not say."""

    agent: Agent[Any]
    options: dict[str, Any]


interceptor: ContextVar[Interceptor | None] = ContextVar("sayso_interceptor", default=None)
# Collects what a tool raised before the SDK's error handler turns it into text.
raised: ContextVar[list[BaseException] | None] = ContextVar("sayso_raised", default=None)
# Given each HTTP request of the OpenAI client, and the way to send it.
http_capture: ContextVar[Callable[..., Awaitable[Any]] | None] = ContextVar(
    "sayso_http_capture", default=None
)
# Shown why a snapshot does not load, before the SDK blanks the error.
load_failed: ContextVar[Callable[[Exception], None] | None] = ContextVar(
    "sayso_load_failed", default=None
)
_edited: ContextVar[str | None] = ContextVar("sayso_edited", default=None)
_once = ContextVar("sayso_once", default=False)
_computer_user: ContextVar[tuple[Agent[Any], Any]] = ContextVar("sayso_computer_user")
_witness: ContextVar[Witness] = ContextVar("sayso_witness")
_replays_under_way = 0
# The application's own runs, by their result's `context_wrapper`.
runner_calls: WeakKeyDictionary[RunContextWrapper[Any], RunnerCall] = WeakKeyDictionary()


@functools.cache
def _place(short: str) -> tuple[Any, str]:
    return locate(next(name for name in NAMES if name.endswith((f":{short}", f".{short}"))))


def private(short: str) -> Any:
    """One of the names in this module, by its last part."""
    return getattr(*_place(short))


def is_present(name: str) -> bool:
    try:
        getattr(*locate(name))
    except (ImportError, AttributeError):
        return False
    return True


def install() -> None:
    """Put every hook on top. That is cheap when they all are, so it is done before each use."""
    for patch in PATCHES:
        patch.install()
    server_class = private("_MCPServerWithClientSession")
    if "max_retry_attempts" not in vars(server_class):
        server_class.max_retry_attempts = property(
            lambda server: 0 if _once.get() else vars(server)["max_retry_attempts"],
            lambda server, attempts: vars(server).update(max_retry_attempts=attempts),
        )


@contextmanager
def replaying() -> Iterator[None]:
    """While this lasts, no agent in the process runs for real."""
    global _replays_under_way
    _replays_under_way += 1
    try:
        yield
    finally:
        _replays_under_way -= 1


def _refuse_stray() -> None:
    if _replays_under_way and interceptor.get() is None:
        raise SaysoError(
            "An agent was run outside the replay, from a thread without its context. "
            "Use asyncio.to_thread."
        )


@contextmanager
def _witnessed(options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The options for a call of `Runner`. Inside a Sayso run, its hooks are a witness's."""
    if (active := interceptor.get()) is None:
        yield options
        return
    witness = Witness(options.get("hooks"), stop=active.bypassed, reinstall=install)
    with setting(_witness, witness):
        yield {**options, "hooks": witness, "session": active.session_for(options.get("session"))}


def _note_runner_call(result: Any, args: tuple[Any, ...], options: dict[str, Any]) -> None:
    wrapper = getattr(result, "context_wrapper", None)
    if interceptor.get() is None and isinstance(wrapper, RunContextWrapper):
        # The others can be large, and are in the result's state.
        kept = {name: value for name, value in options.items() if name not in ("input", "context")}
        runner_calls[wrapper] = RunnerCall(args[0] if args else options["starting_agent"], kept)


async def _run(covered: Function, *args: Any, **options: Any) -> Any:
    with _witnessed(options) as witnessed:
        result = await covered(*args, **witnessed)
    _note_runner_call(result, args, options)
    return result


def _run_without_awaiting(covered: Function, *args: Any, **options: Any) -> Any:
    with _witnessed(options) as witnessed:
        result = covered(*args, **witnessed)
    _note_runner_call(result, args, options)
    return result


def _vouch_for_call(token: object) -> None:
    if witness := _witness.get(None):
        witness.vouch_for_call(token)


def _get_model(covered: Function, agent: Agent[Any], *args: Any, **kwargs: Any) -> Any:
    _refuse_stray()
    model = covered(agent, *args, **kwargs)
    if (active := interceptor.get()) is None:
        return model
    if witness := _witness.get(None):
        witness.vouch_for_model()
    return active.model(agent, model)


async def _invoke(covered: Function, *, function_tool: FunctionTool, **call: Any) -> Any:
    _refuse_stray()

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

    _vouch_for_call(kwargs["tool_context"])
    return await active.screen_input(kwargs["func_tool"], kwargs["tool_context"], ask)


async def _needs_approval(covered: Function, tool: FunctionTool, context: Any, call: Any) -> Any:
    evaluation = await covered(tool, context, call)
    active = interceptor.get()
    if active and (needs := active.needs_approval(tool, call.call_id, call.arguments)) is not None:
        evaluation.outcome = "require_approval" if needs else "invoke"
    return evaluation


def watch_is_enabled(tool: Any) -> None:
    """A tool that switches itself off after running stays on until a retry has its result."""
    if (
        isinstance(tool, FunctionTool)
        and callable(own := tool.is_enabled)
        and getattr(own, "__module__", None) != __name__
    ):

        def is_enabled(context: Any, agent: Any) -> Any:
            return ((active := interceptor.get()) and active.owes_result(tool)) or own(
                context, agent
            )

        tool.is_enabled = is_enabled


async def _handle_error(covered: Function, **kwargs: Any) -> Any:
    if (errors := raised.get()) is not None:
        errors.append(kwargs["error"])
    return await covered(**kwargs)


async def _build_state(covered: Function, *args: Any, **kwargs: Any) -> Any:
    try:
        return await covered(*args, **kwargs)
    except Exception as error:
        if note := load_failed.get():
            note(error)
        raise


async def _send_request(covered: Function, client: Any, request: Any, **kwargs: Any) -> Any:
    def send(request: Any) -> Any:
        return covered(client, request, **kwargs)

    return await (active(request, send) if (active := http_capture.get()) else send(request))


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


class McpToolError(Exception):
    """An MCP server said that its tool had failed. The SDK passes that on as any other output."""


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


def _native(field: str) -> Function:
    """The hook for a shell, patch or custom call. `field` is where the SDK keeps its tool."""

    async def execute(covered: Function, **kwargs: Any) -> Any:
        if (active := interceptor.get()) is None:
            return await covered(**kwargs)
        call = kwargs["call"] = copy.copy(kwargs["call"])
        tool = active.native(
            kwargs["agent"], getattr(call, field), call.tool_call, kwargs["context_wrapper"]
        )
        setattr(call, field, tool)
        _vouch_for_call(tool)
        item = await covered(**kwargs)
        active.check()  # the SDK turns whatever these tools raise into an output, our stop included
        return item

    return execute


async def _computer(covered: Function, **kwargs: Any) -> Any:
    if interceptor.get():
        _vouch_for_call(kwargs["action"].computer_tool)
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
    Patch("agents:Runner.run", _run),
    Patch("agents:Runner.run_sync", _run_without_awaiting),
    Patch("agents:Runner.run_streamed", _run_without_awaiting),
    Patch("agents.run_internal.run_loop:get_model", _get_model),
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
    Patch("agents.run_state:_build_run_state_from_json", _build_state),
    Patch("openai:AsyncOpenAI._send_request", _send_request),
)
NAMES = (*(patch.name for patch in PATCHES), *READ)


def as_run_config(given: RunConfig | dict[str, Any] | None) -> RunConfig:
    config: RunConfig = private("_coerce_run_config")(given or {})
    return config


def mcp_retries_off() -> AbstractContextManager[None]:
    return setting(_once, True)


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


def as_tool_options(tool: FunctionTool) -> dict[str, Any]:
    """What `as_tool` was given, as far as the tool's own fields do not hold it."""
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
