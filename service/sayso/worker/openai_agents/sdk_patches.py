"""The SDK's functions that Sayso replaces.

The runner's own calls to a model or a tool are routed through here, so agents, tools and providers
stay untouched, however they are nested or built. Outside a Sayso run each hook calls straight
through.
"""

import copy
import functools
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from agents import (
    Agent,
    FunctionTool,
    RunContextWrapper,
)

from sayso.errors import SaysoError
from sayso.worker.openai_agents.interception import (
    Blocked,
    McpToolError,
    http_capture,
    interceptor,
    load_failed,
    raised,
)
from sayso.worker.openai_agents.patching import Function, Patch, setting
from sayso.worker.openai_agents.sdk_private import READ, private
from sayso.worker.openai_agents.witness import Witness


@dataclass(frozen=True)
class RunnerCall:
    """How the application called `Runner`. Its result does not say."""

    agent: Agent[Any]
    options: dict[str, Any]


_edited: ContextVar[str | None] = ContextVar("sayso_edited", default=None)
_once = ContextVar("sayso_once", default=False)
_computer_user: ContextVar[tuple[Agent[Any], Any]] = ContextVar("sayso_computer_user")
_witness: ContextVar[Witness] = ContextVar("sayso_witness")
_replays_under_way = 0
# The application's own runs, by their result's `context_wrapper`.
runner_calls: WeakKeyDictionary[RunContextWrapper[Any], RunnerCall] = WeakKeyDictionary()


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


def mcp_retries_off() -> AbstractContextManager[None]:
    return setting(_once, True)
