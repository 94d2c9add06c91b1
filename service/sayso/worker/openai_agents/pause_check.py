"""Before anyone is asked: whether a pause would resume, and what its calls are about."""

import asyncio
import copy

from msgspec.structs import replace

from sayso.domain.formats import run_state
from sayso.wire.base import Object, member, objects
from sayso.wire.runs import ToolFacts
from sayso.worker.halt import NeedsAdmin, TryAgain
from sayso.worker.openai_agents import (
    definitions,
    sdk_private,
    tool_facts,
)
from sayso.worker.openai_agents.paused_turn import PausedTurn
from sayso.worker.openai_agents.registry import Registration
from sayso.worker.openai_agents.states import (
    Pending,
    State,
    Unfit,
    pending_in,
    restore,
    why_switched_off,
)
from sayso.worker.run_context import RunInfo


async def check_pause(
    registration: Registration, state: State, saved: Object, run: RunInfo
) -> list[ToolFacts | None]:
    """What the snapshot lacks about its calls.

    Raises Halt for a pause that would not resume, so that nobody is asked in vain.
    """
    pending = await pending_in(registration, state, saved)
    try:
        restored = await restore(registration, copy.deepcopy(saved), run.context, has_session=False)
        _check_sub_agents(registration, saved)
        for each in pending:
            if each.is_switched_off:
                raise Unfit("tool disabled", why_switched_off(each))
        await _check_rest_of_turns(registration, restored, saved)
    except Unfit as error:
        raise NeedsAdmin(
            "The run paused, but could not be resumed, so nobody was asked: "
            f"{_why(error, pending)}. "
            "Change the agent or the SDK's version and retry the run, or cancel it.",
            reason="incompatible",
        ) from error
    return await asyncio.gather(*(_about(registration, each, run) for each in pending))


async def _check_rest_of_turns(registration: Registration, state: State, saved: Object) -> None:
    turns = dict(run_state.states_by_path(saved))
    for path, wrapper in sdk_private.wrappers_by_path(state):
        agent = registration.agents[member(turns[path], "current_agent", "name")]
        turn = PausedTurn(agent=agent, state=turns[path], run_config=registration.run_config)
        try:
            obstacle = await turn.obstacle(wrapper)
        except Exception as error:  # `is_enabled` can reach a database
            raise TryAgain(registration.describe(error)) from error
        if obstacle:
            raise Unfit("does not load", obstacle)


async def _about(registration: Registration, pending: Pending, run: RunInfo) -> ToolFacts | None:
    tool, call = pending.tool, pending.call
    about = None
    if tool:
        about = ToolFacts(
            annotations=definitions.annotations_of(tool),
            fingerprint=definitions.fingerprint_of(tool, pending.item.agent),
            has_output_guardrails=definitions.has_output_guardrails(tool),
        )
    read = tool_facts.reader(registration.facts, run, call.qualified_tool, call.arguments_raw)
    if read is None:
        return about
    about = about or ToolFacts()
    if call.kind == "hosted_mcp":
        return replace(about, facts_error="A hosted tool can have no facts.")
    try:
        return replace(about, facts=await read())
    except Exception as error:
        return replace(about, facts_error=registration.describe(error))


def _why(error: Unfit, pending: list[Pending]) -> str:
    for each in pending:
        if each.call.kind == "apply_patch" and member(each.call.arguments()[0], "operations"):
            return "the SDK cannot load an apply_patch call with several operations"
    return str(error).rstrip(".")


def _check_sub_agents(registration: Registration, saved: Object) -> None:
    """An agent that runs inside a plain tool is part of that tool, so its calls have no journal."""
    for state in run_state.states(saved):
        tools = registration.agents[member(state, "current_agent", "name")].tools
        plain = {tool.name for tool in tools if sdk_private.sub_agent(tool) is None}
        plain -= {tool.name for tool in tools if sdk_private.sub_agent(tool)}  # in a namespace
        for function in objects(member(state, "last_processed_response", "functions")):
            if function.get("agent_run_state") and (name := function["tool"]["name"]) in plain:
                detail = f"The tool {name!r} wraps an agent that paused. Use `as_tool` itself."
                raise Unfit("does not load", detail)
