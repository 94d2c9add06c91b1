"""Every private SDK name that Sayso uses.

The runner's own calls to a model or a tool are routed through here, so agents, tools and providers stay
untouched, however they are nested or built. Outside a Sayso run each hook calls straight through.
"""

import copy
import importlib
import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.metadata import version
from types import CodeType
from typing import Any, Protocol

from agents import Agent, FunctionTool, Handoff, Model, RunState
from agents.tool_context import ToolContext
from openai import AsyncOpenAI

from sayso.errors import SaysoError

SDK_VERSION = version("openai-agents")

_LOOP = "agents.run_internal.run_loop"
_EXECUTION = "agents.run_internal.tool_execution"
_ACTIONS = "agents.run_internal.tool_actions"
# The names that are replaced, each with the module that must be calling it.
HOOKED = {
    f"{_LOOP}:get_model": _LOOP,
    f"{_EXECUTION}:_invoke_function_tool_with_metadata": _EXECUTION,
    f"{_EXECUTION}:_execute_tool_input_guardrails": _EXECUTION,
    f"{_ACTIONS}:ShellAction.execute": _EXECUTION,
    f"{_ACTIONS}:LocalShellAction.execute": _EXECUTION,
    f"{_ACTIONS}:ApplyPatchAction.execute": _EXECUTION,
    f"{_ACTIONS}:CustomToolAction.execute": _EXECUTION,
    f"{_ACTIONS}:ComputerAction.execute": _EXECUTION,
    f"{_ACTIONS}:ComputerAction._execute_action_and_capture": _ACTIONS,
    "agents.tool:maybe_invoke_function_tool_failure_error_function": "agents.tool",
    f"{_EXECUTION}:function_needs_approval": _EXECUTION,
    "openai:AsyncOpenAI._send_request": "openai._base_client",
}
READ = (
    "agents.tool:_FunctionToolInvocationResult",
    "agents.tool:FunctionTool._agent_instance",
    "agents.tool:get_function_tool_origin",
    "agents.mcp._logging:get_mcp_server_log_name",
    "agents.handoffs:Handoff._agent_ref",
    "agents.items:ItemHelpers._convert_tool_output",
    "agents.memory.openai_responses_compaction_session:_normalize_compaction_output_items",
    "agents.mcp.server:_MCPServerWithClientSession",
    "agents.models._retry_runtime:provider_managed_retries_disabled",
    "agents.models._retry_runtime:websocket_pre_event_retries_disabled",
    "agents.run_state:RunState._starting_agent",
    "agents.run_state:SUPPORTED_SCHEMA_VERSIONS",
)


class Interceptor(Protocol):
    def model(self, agent: Agent[Any], model: Model) -> Model: ...

    def has_run(self, tool: FunctionTool, context: ToolContext[Any]) -> bool: ...

    def ran_ungated(self, call_id: str) -> bool: ...

    def owes_result(self, tool: FunctionTool) -> bool: ...

    async def function(self, tool: FunctionTool, context: ToolContext[Any], arguments: str) -> Any: ...

    def native(self, agent: Agent[Any], tool: Any, raw_call: Any, context: Any) -> Any: ...

    async def computer(self, agent: Agent[Any], raw_call: Any, context: Any, act: Callable[[], Any]) -> Any: ...

    async def list_tools(self, name: str, ask: Callable[[], Awaitable[Any]]) -> Any: ...

    def check(self) -> None: ...


interceptor: ContextVar[Interceptor | None] = ContextVar("sayso_interceptor", default=None)
# Collects what a tool raised before the SDK's error handler turns it into text.
raised: ContextVar[list[BaseException] | None] = ContextVar("sayso_raised", default=None)
# Given each HTTP request of the OpenAI client, and the way to send it.
tap: ContextVar[Callable[..., Awaitable[Any]] | None] = ContextVar("sayso_tap", default=None)
_once = ContextVar("sayso_once", default=False)
_computer_user: ContextVar[tuple[Agent[Any], Any]] = ContextVar("sayso_computer_user")
_replays: list[None] = []
_originals: dict[str, Any] = {}


def _owner(name: str) -> tuple[Any, str]:
    module, _, path = name.partition(":")
    *parents, attribute = path.split(".")
    owner: Any = importlib.import_module(module)
    for parent in parents:
        owner = getattr(owner, parent)
    return owner, attribute


@cache
def private(short: str) -> Any:
    """One of the names above, by its last part, as the SDK defines it."""
    name = next(name for name in (*HOOKED, *READ) if name.endswith((f":{short}", f".{short}")))
    return _originals.get(name) or getattr(*_owner(name))


def _names_used(code: CodeType) -> set[str]:
    inner = [each for each in code.co_consts if isinstance(each, CodeType)]
    return {name for each in inner for name in (*each.co_names, *_names_used(each))}


@cache
def _used_in(module: str) -> set[str]:
    loader: Any = importlib.import_module(module).__loader__
    return _names_used(loader.get_code(module))


def is_present(name: str) -> bool:
    try:
        getattr(*_owner(name))
    except (ImportError, AttributeError):
        return False
    if name not in HOOKED:
        return True
    parts = name.partition(":")[2].split(".")
    # A private method is looked for by its own name, one as common as `execute` by its class's.
    return parts[-1 if parts[-1].startswith("_") else 0] in _used_in(HOOKED[name])


@cache
def install() -> None:
    if missing := [name for name in (*HOOKED, *READ) if not is_present(name)]:
        raise SaysoError(
            f"openai-agents {SDK_VERSION} lacks {', '.join(missing)}, which Sayso needs to keep a call from "
            "running twice. Upgrade Sayso, or pin openai-agents to the version that last worked."
        )
    hooks: tuple[Any, ...] = (_get_model, _invoke, _input_guardrails, _shell, _local_shell, _apply_patch, _custom)
    hooks += (_computer, _computer_acts, _handle_error, _needs_approval, _send_request)
    for name, hook in zip(HOOKED, hooks, strict=True):
        owner, attribute = _owner(name)
        _originals[name] = getattr(owner, attribute)
        setattr(owner, attribute, staticmethod(hook) if inspect.ismethod(_originals[name]) else hook)
    private("_MCPServerWithClientSession").max_retry_attempts = property(
        lambda server: 0 if _once.get() else vars(server)["max_retry_attempts"],
        lambda server, attempts: vars(server).update(max_retry_attempts=attempts),
    )


@contextmanager
def replaying() -> Iterator[None]:
    """While this lasts, no agent in the process runs for real."""
    _replays.append(None)
    try:
        yield
    finally:
        _replays.pop()


def _refuse_stray() -> None:
    if _replays and interceptor.get() is None:
        raise SaysoError(
            "An agent was run outside the replay, from a thread without its context. Use asyncio.to_thread."
        )


def _get_model(agent: Agent[Any], *args: Any, **kwargs: Any) -> Any:
    _refuse_stray()
    model = private("get_model")(agent, *args, **kwargs)
    return active.model(agent, model) if (active := interceptor.get()) else model


async def invoke(tool: FunctionTool, context: ToolContext[Any], arguments: str) -> Any:
    """Run a function tool with its timeout and error handler. The result has `output` and `is_sdk_generated_error`."""
    return await private("_invoke_function_tool_with_metadata")(
        function_tool=tool, context=context, arguments=arguments
    )


async def _invoke(*, function_tool: FunctionTool, context: ToolContext[Any], arguments: str) -> Any:
    _refuse_stray()
    active = interceptor.get()
    return await (active.function if active else invoke)(function_tool, context, arguments)


async def _input_guardrails(**kwargs: Any) -> Any:
    # A call that has run passed them then. Asked again, one might now answer "already refunded".
    if (active := interceptor.get()) and active.has_run(kwargs["func_tool"], kwargs["tool_context"]):
        return None
    return await private("_execute_tool_input_guardrails")(**kwargs)


async def _needs_approval(tool: FunctionTool, context: Any, call: Any) -> Any:
    evaluation = await private("function_needs_approval")(tool, context, call)
    # A gate can change its mind between attempts. Approving a call that has run would run it again.
    if (active := interceptor.get()) and active.ran_ungated(call.call_id):
        evaluation.outcome = "invoke"
    return evaluation


def watch_is_enabled(tool: Any) -> None:
    """A tool that switches itself off once it has run must stay on until a retry has been fed that result."""
    if (
        isinstance(tool, FunctionTool)
        and callable(own := tool.is_enabled)
        and getattr(own, "__module__", None) != __name__
    ):

        def is_enabled(context: Any, agent: Any) -> Any:
            return ((active := interceptor.get()) and active.owes_result(tool)) or own(context, agent)

        tool.is_enabled = is_enabled


async def _handle_error(**kwargs: Any) -> Any:
    if (errors := raised.get()) is not None:
        errors.append(kwargs["error"])
    return await private("maybe_invoke_function_tool_failure_error_function")(**kwargs)


async def _send_request(client: Any, request: Any, **kwargs: Any) -> Any:
    def send(request: Any) -> Any:
        return private("_send_request")(client, request, **kwargs)

    return await (active(request, send) if (active := tap.get()) else send(request))


def watch_tool_lists(server: Any) -> None:
    """Route an MCP server's tool list through the journal. This one is a public method, set on the instance."""
    original = server.list_tools

    async def list_tools(run_context: Any = None, agent: Any = None) -> Any:
        if (active := interceptor.get()) is None or agent is None:
            return await original(run_context, agent)
        place = next((at for at, each in enumerate(agent.mcp_servers) if each is server), 0)
        return await active.list_tools(f"{agent.name}[{place}]", lambda: original(run_context, agent))

    if getattr(original, "__module__", None) != __name__:
        server.list_tools = list_tools


def _native(action: str, field: str) -> Callable[..., Awaitable[Any]]:
    async def execute(**kwargs: Any) -> Any:
        if active := interceptor.get():
            call = kwargs["call"] = copy.copy(kwargs["call"])
            tool = active.native(kwargs["agent"], getattr(call, field), call.tool_call, kwargs["context_wrapper"])
            setattr(call, field, tool)
        item = await private(f"{action}.execute")(**kwargs)
        if active:
            active.check()  # the SDK turns whatever these tools raise into an output, our stop included
        return item

    return execute


_shell = _native("ShellAction", "shell_tool")
_local_shell = _native("LocalShellAction", "local_shell_tool")
_apply_patch = _native("ApplyPatchAction", "apply_patch_tool")
_custom = _native("CustomToolAction", "custom_tool")


async def _computer(**kwargs: Any) -> Any:
    with setting(_computer_user, (kwargs["agent"], kwargs["context_wrapper"])):
        return await private("ComputerAction.execute")(**kwargs)


async def _computer_acts(computer: Any, tool_call: Any) -> Any:
    def act() -> Any:
        return private("_execute_action_and_capture")(computer, tool_call)

    if active := interceptor.get():
        agent, context = _computer_user.get()
        return await active.computer(agent, tool_call, context, act)
    return await act()


@contextmanager
def setting(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def mcp_retries_off() -> Any:
    return setting(_once, True)


@contextmanager
def model_retries_off() -> Iterator[None]:
    with private("provider_managed_retries_disabled")(True), private("websocket_pre_event_retries_disabled")(True):
        yield


def sub_agent(link: Any) -> Agent[Any] | None:
    """The agent behind a handoff or an `as_tool` tool."""
    if isinstance(link, Handoff):
        link = link._agent_ref and link._agent_ref()
    elif isinstance(link, FunctionTool):
        link = link._agent_instance
    return link if isinstance(link, Agent) else None


def mcp_server_name(tool: Any) -> str | None:
    origin = private("get_function_tool_origin")(tool) if isinstance(tool, FunctionTool) else None
    return origin.mcp_server_name if origin else None


def mcp_servers(agent: Any, name: str) -> list[Any]:
    return [server for server in agent.mcp_servers if private("get_mcp_server_log_name")(server.name) == name]


def openai_client(model: Any) -> AsyncOpenAI | None:
    client = getattr(model, "_client", None)
    return client if isinstance(client, AsyncOpenAI) else None


def starting_agent(state: RunState[Any, Any]) -> Any:
    return state._starting_agent
