"""A `RunState` to and from the service."""

import traceback
from dataclasses import dataclass
from typing import Any

from agents import Agent, RunState, Tool, ToolApprovalItem
from agents.sandbox import SandboxAgent
from msgspec.structs import replace
from pydantic import ValidationError

from sayso.domain.approvals.calls import Call
from sayso.domain.formats import run_state
from sayso.errors import SaysoError
from sayso.wire.approvals import Decision
from sayso.wire.base import Object, member, objects
from sayso.worker.assignment import Assignment
from sayso.worker.halt import Halt, NeedsAdmin, TryAgain
from sayso.worker.openai_agents import (
    definitions,
    hosted_errors,
    interception,
    sdk_private,
)
from sayso.worker.openai_agents.patching import setting
from sayso.worker.openai_agents.registry import Registration
from sayso.worker.run_context import ContextCodec

State = RunState[Any, Any]


class Unfit(SaysoError):
    """A snapshot does not go with this code. `reason` is what `sayso check` calls that."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


@dataclass(frozen=True, kw_only=True)
class Pending:
    """A pending call, as the SDK and as Sayso know it, with the live tool that would run it."""

    item: ToolApprovalItem
    call: Call
    tool: Tool | None
    # The SDK's wrapper of the context, as the call's agent has it.
    wrapper: Any

    @property
    def is_switched_off(self) -> bool:
        return self.tool is None and definitions.find(self.item.agent.tools, self.call) is not None

    @property
    def is_checked_later(self) -> bool:
        """A sandbox's tools exist only once it is running. They are checked as they are called."""
        made_by_sandbox = isinstance(self.item.agent, SandboxAgent) and not self.is_switched_off
        return self.call.kind == "other" or (self.tool is None and made_by_sandbox)


async def pending_in(registration: Registration, state: State, saved: Object) -> list[Pending]:
    items = state.get_interruptions()
    # The run's own wrappers, since `is_enabled` may read their usage or a sub-agent's input.
    wrappers = [sdk_private.context_wrapper(state, item) for item in items]
    tools: dict[tuple[str, int], list[Tool]] = {}
    pending = []
    for item, wrapper, call in zip(items, wrappers, run_state.pending_calls(saved), strict=True):
        owner = (item.agent.name, id(wrapper))
        if owner not in tools:
            tools[owner] = await _tools_of(registration, item.agent, wrapper)
        tool = definitions.find(tools[owner], call)
        pending.append(Pending(item=item, call=call, tool=tool, wrapper=wrapper))
    return pending


async def _tools_of(registration: Registration, agent: Agent[Any], wrapper: Any) -> list[Tool]:
    try:
        return await agent.get_all_tools(wrapper)
    except Halt:
        raise
    except Exception as error:  # listing tools can reach a database or an MCP server
        raise TryAgain(registration.describe(error)) from error


async def restore(
    registration: Registration, saved: Object, context: Any, *, has_session: bool
) -> State:
    """Raises Unfit, or a retryable Halt if the cause lies outside the snapshot."""
    _check_agents(registration, saved)
    causes: list[Exception] = []

    def note(error: Exception) -> None:
        if _while_listing_tools(error):
            causes.append(TryAgain(registration.describe(error)))
        else:
            causes.append(Unfit("does not load", _without_values(registration, error)))

    try:
        with setting(interception.load_failed, note):
            state = await RunState.from_json(
                registration.agent,
                hosted_errors.mended_throughout(saved),
                context_override=context,
                # The SDK gives a paused sub-agent only this one.
                context_deserializer=None if context is None else lambda _: context,
            )
        sdk_private.check_output_guardrails(state, registration.run_config, has_session=has_session)
    except Exception as error:
        note(error)
    if causes:  # the SDK drops a sub-agent's pause that does not load, and goes on
        raise causes[0]
    return state


def _while_listing_tools(error: Exception) -> bool:
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_code.co_name == "get_all_tools" for frame, _ in frames)


def _without_values(registration: Registration, error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return registration.describe(error)
    faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
    return f"Not a valid {error.title} ({'; '.join(faults)})"


async def dump(registration: Registration, state: State, context: Any) -> Object:
    stored = await registration.contexts.dump(context)
    saved = state.to_json(context_serializer=lambda _: {})
    for nested in run_state.states(saved):
        nested["context"]["context"] = stored
    run_state.strip_credentials(saved)
    return saved


def why_switched_off(pending: Pending) -> str:
    return f"{pending.call.tool!r} is switched off by its `is_enabled`."


def _incompatible(assignment: Assignment, error: Unfit) -> Halt:
    return NeedsAdmin(
        f"The run does not load with this code and openai-agents {sdk_private.SDK_VERSION}: "
        f"{str(error).rstrip('.')}. Finish it with {assignment.saved_by}: "
        "start such a worker and retry the run. Or cancel it.",
        reason="incompatible",
    )


def _check_agents(registration: Registration, saved: Object) -> None:
    for state in run_state.states(saved):
        authors = [each.get("agent") for each in objects(state.get("generated_items"))]
        for agent in objects([state.get("current_agent"), *authors]):
            # The SDK tells namesakes apart by their order, which says nothing about today's agents.
            if agent.get("identity") not in (None, agent.get("name")):
                detail = f"It was saved with several agents named {agent['name']!r}."
                raise Unfit("same-named agents", detail)
        if (name := member(state, "current_agent", "name")) not in registration.agents:
            detail = f"It paused in the agent {name!r}, and no agent has that name now."
            raise Unfit("renamed agent", detail)


async def context_of(
    registration: Registration, assignment: Assignment, saved: Object | None
) -> Any:
    """The run context, rebuilt. Raises Halt."""
    contexts = registration.contexts
    type_name = assignment.memo.context_type
    data = member(saved, "context", "context") if saved else assignment.context
    was_not_a_dict = member(saved, "context", "context_meta", "requires_deserializer")
    try:
        if was_not_a_dict and not type_name and contexts.given is None:
            raise SaysoError(
                "Its context was not a dict. Say what it was with register(context=...)."
            )
        return await contexts.load(type_name, data)
    except Exception as error:
        if isinstance(contexts.given, ContextCodec):  # a loader can reach a database
            cause = _without_values(registration, error)
            raise TryAgain(f"The context's loader raised {cause}") from None
        # Any other text may quote the context's values.
        no_fit = f"Its context no longer fits {type_name} ({type(error).__name__})."
        unfit = Unfit("context type", str(error) if isinstance(error, SaysoError) else no_fit)
        raise _incompatible(assignment, unfit) from unfit


async def load(
    registration: Registration, assignment: Assignment, saved: Object, context: Any
) -> tuple[State, list[Pending]]:
    """The state and its calls, which are the ones that were decided. Raises Halt."""
    _check_digests(assignment, run_state.pending_calls(saved))
    run_state.forget_standing_approvals(saved)
    try:
        has_session = assignment.session_id is not None
        state = await restore(registration, saved, context, has_session=has_session)
    except Unfit as error:
        raise _incompatible(assignment, error) from error
    sdk_private.keep_approvals_of_entered_calls(state)
    pending = await pending_in(registration, state, saved)
    _check_tools(assignment, pending)
    return state, pending


def _as_decided(call: Call, decision: Decision) -> Call:
    arguments = decision.arguments_raw or call.arguments_raw
    return replace(call, fingerprint=decision.fingerprint, arguments_raw=arguments)


def _check_digests(assignment: Assignment, calls: list[Call]) -> None:
    is_same = len(calls) == len(assignment.calls) and all(
        _as_decided(call, decided.decision).digest == decided.decision.digest
        and decided.original_arguments_raw in (None, call.arguments_raw)
        for call, decided in zip(calls, assignment.calls, strict=True)
    )
    if not is_same:
        raise NeedsAdmin(
            "The snapshot's calls are not the ones that were decided: their digests differ. "
            "Cancel the run.",
            reason="tool_changed",
        )


def _check_tools(assignment: Assignment, pending: list[Pending]) -> None:
    """All approved calls are checked before any of them runs."""
    finished = {step.approval_id for step in assignment.steps if step.status == "finished"}
    halts = []
    for each, decided in zip(pending, assignment.calls, strict=True):
        decision = decided.decision
        if each.call.kind == "hosted_mcp" and each.tool is None:
            # The SDK would drop even a refusal, and leave the call open.
            raise NeedsAdmin(
                f"The hosted MCP server {each.call.server!r} was removed. "
                "Put it back and retry, or cancel the run.",
                reason="tool_changed",
            )
        has_run = decision.approval_id in finished
        if not decision.approved or has_run or each.is_checked_later:
            continue
        if each.is_switched_off:
            detail = f"{why_switched_off(each)} Switch it on and retry the run, or skip the call."
            raise NeedsAdmin(detail, reason="incompatible", approval_ids=[decision.approval_id])
        if halt := definitions.drift(each.call.tool, decision, each.tool, each.item.agent):
            halts.append(halt)
    if halts:
        raise NeedsAdmin(
            " ".join(dict.fromkeys(map(str, halts))),
            reason="tool_changed",
            approval_ids=[name for halt in halts for name in halt.approval_ids],
            current_tools={
                name: tool for halt in halts for name, tool in halt.current_tools.items()
            },
        )
