"""The hooks on the SDK's runner, its models and its snapshots."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from agents import (
    Agent,
    RunContextWrapper,
)

from sayso.errors import SaysoError
from sayso.worker.openai_agents.interception import (
    http_capture,
    inside_call,
    interceptor,
    load_failed,
)
from sayso.worker.openai_agents.patching import Function, Patch, setting
from sayso.worker.openai_agents.witness import Witness


@dataclass(frozen=True)
class RunnerCall:
    """How the application called `Runner`. Its result does not say."""

    agent: Agent[Any]
    options: dict[str, Any]


_witness: ContextVar[Witness] = ContextVar("sayso_witness")
_replays_under_way = 0
# The application's own runs, by their result's `context_wrapper`.
runner_calls: WeakKeyDictionary[RunContextWrapper[Any], RunnerCall] = WeakKeyDictionary()


@contextmanager
def replaying() -> Iterator[None]:
    """While this lasts, no agent in the process runs for real."""
    global _replays_under_way
    _replays_under_way += 1
    try:
        yield
    finally:
        _replays_under_way -= 1


def refuse_stray() -> None:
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
    witness = Witness(options.get("hooks"), stop=active.bypassed, reinstall=Patch.install_all)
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


def vouch_for_call(token: object) -> None:
    if witness := _witness.get(None):
        witness.vouch_for_call(token)


def _get_model(covered: Function, agent: Agent[Any], *args: Any, **kwargs: Any) -> Any:
    refuse_stray()
    model = covered(agent, *args, **kwargs)
    if (active := interceptor.get()) is None:
        if inside := inside_call.get():
            inside.agents.add(agent.name)
        return model
    if witness := _witness.get(None):
        witness.vouch_for_model()
    return active.model(agent, model)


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


PATCHES = (
    Patch("agents:Runner.run", _run),
    Patch("agents:Runner.run_sync", _run_without_awaiting),
    Patch("agents:Runner.run_streamed", _run_without_awaiting),
    Patch("agents.run_internal.run_loop:get_model", _get_model),
    Patch("agents.run_state:_build_run_state_from_json", _build_state),
    Patch("openai:AsyncOpenAI._send_request", _send_request),
)
