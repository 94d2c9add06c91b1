"""Whether the installed SDK calls Sayso's hooks as assumed.

That a private name exists proves little. So on an SDK newer than those tested, a scripted run in
memory pauses and resumes with one call of each kind, and every hook must be seen to fire.
"""

import asyncio
import copy
import functools
import json
import logging
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, NoReturn

import agents
import httpx2
import openai
from agents import Agent, AsyncComputer, FunctionTool, RunConfig, Runner, RunState
from packaging.version import Version

from sayso.errors import SaysoError
from sayso.wire.base import Object
from sayso.worker.openai_agents import interception, sdk_patches, sdk_private
from sayso.worker.openai_agents.patching import setting

NEWEST_TESTED = Version("0.30.0")

_CALLS: dict[str, Object] = {
    "gated": {"type": "function_call", "name": "gated", "arguments": "{}"},
    "already_run": {"type": "function_call", "name": "already_run", "arguments": "{}"},
    "shell": {"type": "shell_call", "action": {"commands": ["true"]}},
    "local_shell": {
        "type": "local_shell_call",
        "action": {"type": "exec", "command": [], "env": {}},
    },
    "apply_patch": {"type": "apply_patch_call", "operation": {"type": "delete_file", "path": "a"}},
    "custom": {"type": "custom_tool_call", "name": "custom", "input": ""},
    "computer": {"type": "computer_call", "action": {"type": "wait"}, "pending_safety_checks": []},
}
_EDITED = "{ }"
_EXPECTED = {
    "model request": 2,
    "HTTP request": 2,
    "tool's input guardrails": 2,
    "tool's exception": 2,
    "tool's output": 2,
    "edited arguments": 2,
    **{f"call to {name}": 1 for name in _CALLS},
}


class _Probe:
    """An interceptor that counts what it is shown. Only the function tools' bodies may run."""

    def __init__(self) -> None:
        self.seen: list[str] = []
        self.sent = 0

    def agent(self) -> Agent[None]:
        def unhooked(*_: object) -> NoReturn:
            self.seen.append("tool that ran past its hook")
            raise RuntimeError

        def fails() -> str:
            raise RuntimeError

        methods = dict.fromkeys(AsyncComputer.__abstractmethods__, unhooked)
        screen = type(
            "Screen", (AsyncComputer,), methods | {"environment": "browser", "dimensions": (1, 1)}
        )
        editor: Any = SimpleNamespace(delete_file=unhooked)
        tools: list[Any] = [
            agents.function_tool(fails, name_override="gated", needs_approval=True),
            agents.function_tool(fails, name_override="already_run", needs_approval=True),
            agents.ShellTool(unhooked, needs_approval=True),
            agents.LocalShellTool(unhooked),
            agents.ApplyPatchTool(editor, needs_approval=True),
            agents.CustomTool("custom", "", unhooked, needs_approval=True),
            agents.ComputerTool(screen()),
        ]
        client = openai.AsyncOpenAI(
            api_key="unused",
            base_url="http://sdk-check.invalid",
            http_client=httpx2.AsyncClient(transport=httpx2.MockTransport(self._answer)),
        )
        return Agent("check", model=agents.OpenAIResponsesModel("scripted", client), tools=tools)

    def _answer(self, request: httpx2.Request) -> httpx2.Response:
        """The calls, then an empty reply, then nothing but errors."""
        self.sent += 1
        if self.sent > 2:
            return httpx2.Response(500, json={}, headers={"retry-after-ms": "1"})
        output = [
            {"id": id, "call_id": id, "status": "completed", **call} for id, call in _CALLS.items()
        ]
        if self.sent == 2:
            output = [{"id": "end", "type": "message", "role": "assistant", "content": []}]
        body = {"id": "response", "status": "completed", "output": output}
        if not json.loads(request.content).get("stream"):
            return httpx2.Response(200, json=body)
        event = {"type": "response.completed", "response": body, "sequence_number": 0}
        return httpx2.Response(200, text=f"data: {json.dumps(event)}\n\n")

    async def capture(self, request: httpx2.Request, send: Callable[..., Awaitable[Any]]) -> Any:
        self.seen.append("HTTP request")
        return await send(request)

    def model(self, agent: Agent[Any], model: agents.Model) -> agents.Model:
        self.seen.append("model request")
        return model

    def session_for(self, given: Any) -> Any:
        return given

    async def screen_input(self, tool: FunctionTool, context: Any, ask: Any) -> None:
        self.seen.append("tool's input guardrails")

    def edited_arguments(self, context: Any) -> str:
        return _EDITED

    def annotate(self, tool: FunctionTool, context: Any, output_item: Any) -> None:
        self.seen.append("tool's output")

    async def before_gate(self, call_id: str | None) -> None:
        pass

    def needs_approval(self, tool: FunctionTool, call_id: str, arguments: str) -> bool | None:
        return False if call_id == "already_run" else None

    async def hosted_callback(self, asked: Object, ask: Callable[[], Awaitable[Any]]) -> Any:
        return await ask()

    def owes_result(self, link: Any, agent: Agent[Any]) -> bool:
        return False

    async def function(
        self, tool: FunctionTool, context: Any, arguments: str, invoke: interception.Invoke
    ) -> Any:
        self.seen.append(f"call to {context.tool_call_id}")
        self.seen += ["edited arguments"] * (arguments == context.tool_arguments == _EDITED)
        errors: list[BaseException] = []
        with setting(interception.raised, errors):
            invoked = await invoke(tool)
        self.seen += ["tool's exception"] * len(errors)
        return sdk_private.private("_FunctionToolInvocationResult")(
            invoked.output, is_sdk_generated_error=invoked.is_sdk_generated_error
        )

    def native(self, agent: Agent[Any], tool: Any, raw_call: Any, context: Any) -> Any:
        def body(*_: object) -> str:
            self.seen.append(f"call to {tool.name}")
            return ""

        twin = copy.copy(tool)
        twin.executor = twin.on_invoke_tool = body
        twin.editor = SimpleNamespace(delete_file=body)
        return twin

    async def computer(
        self, agent: Agent[Any], raw_call: Any, context: Any, act: Any, look: Any
    ) -> str:
        self.seen.append("call to computer")
        return ""

    async def list_tools(self, listing: interception.ToolListing) -> list[Any]:
        return await listing.ask()

    def check(self) -> None:
        """Nothing halts a probe."""

    def bypassed(self, what: str) -> NoReturn:
        raise SaysoError(f"no hook saw {what}")


async def _rehearse(*, streamed: bool) -> None:
    probe = _Probe()
    agent = probe.agent()

    async def run(input: Any) -> Any:
        config = RunConfig(tracing_disabled=True)
        if not streamed:
            return await Runner.run(agent, input, run_config=config)
        result = Runner.run_streamed(agent, input, run_config=config)
        async for _ in result.stream_events():
            pass
        return result

    with (
        setting(interception.interceptor, probe),
        setting(interception.http_capture, probe.capture),
    ):
        state = await RunState.from_json(agent, (await run("Go")).to_state().to_json())
        for item in state.get_interruptions():
            if item.name == "already_run":
                raise SaysoError("the hook on a tool's gate had no effect")
            state.approve(item)
        await run(state)
    for what in sorted({*_EXPECTED, *probe.seen}):
        if (count := probe.seen.count(what)) != (expected := _EXPECTED.get(what, 0)):
            raise SaysoError(f"its hooks saw {count} of this in place of {expected}: {what}")
    await _require_single_send(probe, agent)
    await _require_cause_of_bad_snapshot(agent)


async def _require_cause_of_bad_snapshot(agent: Agent[None]) -> None:
    causes: list[Exception] = []
    nameless = {"$schemaVersion": "1.0", "current_agent": {"name": "nobody"}}
    with suppress(Exception), setting(interception.load_failed, causes.append):
        await RunState.from_json(agent, nameless)
    if not causes:
        raise SaysoError("no hook saw why a snapshot did not load")


async def _require_single_send(probe: _Probe, agent: Any) -> None:
    before = probe.sent
    with suppress(openai.InternalServerError), sdk_private.model_retries_off():
        await agent.model.get_response(
            system_instructions=None,
            input="Go",
            model_settings=agents.ModelSettings(),
            tools=[],
            output_schema=None,
            handoffs=[],
            tracing=agents.ModelTracing.DISABLED,
        )
    if probe.sent != before + 1:
        raise SaysoError("the OpenAI client's own retries could not be switched off")


async def _rehearse_both_modes() -> None:
    """The errors that this provokes are kept out of the application's log."""
    own_thread = threading.get_ident()

    def is_from_elsewhere(record: logging.LogRecord) -> bool:
        return record.thread != own_thread

    sdk_log = logging.getLogger("openai.agents")
    sdk_log.addFilter(is_from_elsewhere)
    try:
        await _rehearse(streamed=False)
        await _rehearse(streamed=True)
    finally:
        sdk_log.removeFilter(is_from_elsewhere)


def _refusal(cause: str) -> SaysoError:
    return SaysoError(
        f"Sayso cannot keep a call from running twice on openai-agents {sdk_private.SDK_VERSION}: "
        f"{cause}. Upgrade Sayso, or pin openai-agents to {NEWEST_TESTED}."
    )


@functools.cache
def require_supported_sdk() -> None:
    """Install the hooks, or say why they cannot be trusted."""
    if missing := [name for name in sdk_patches.NAMES if not sdk_private.is_present(name)]:
        raise _refusal(f"it lacks {', '.join(missing)}")
    sdk_patches.install()
    if Version(sdk_private.SDK_VERSION) <= NEWEST_TESTED:
        return
    # In a thread, because the caller may be inside an event loop already.
    with ThreadPoolExecutor(max_workers=1) as thread:
        error = thread.submit(asyncio.run, _rehearse_both_modes()).exception()
    if error is not None:
        cause = error if isinstance(error, SaysoError) else f"{type(error).__name__}: {error}"
        raise _refusal(f"in a trial run, {cause}") from error
