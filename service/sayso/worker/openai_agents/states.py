"""A `RunState` to and from the service."""

from dataclasses import dataclass
from typing import Any

from agents import Agent, FunctionTool, RunContextWrapper, RunState, Tool, ToolApprovalItem
from msgspec.structs import replace

from sayso.domain import snapshot
from sayso.domain.calls import Call
from sayso.errors import SaysoError
from sayso.wire.base import Object, member, objects
from sayso.wire.runs import Claim, Run, ToolFacts
from sayso.wire.worker_data import Memo
from sayso.worker.halt import Halt
from sayso.worker.openai_agents import definitions, formatter, sdk_patches
from sayso.worker.openai_agents.registry import Registration


async def _live_tools(
    items: list[ToolApprovalItem], calls: list[Call], context: Any
) -> list[Tool | None]:
    """The tool behind each pending call. An MCP server is asked once for its list."""
    agents: dict[str, Agent[Any]] = {item.agent.name: item.agent for item in items}
    tools = {
        name: await agent.get_all_tools(RunContextWrapper(context))
        for name, agent in agents.items()
    }
    return [
        definitions.find(tools[item.agent.name], call)
        for item, call in zip(items, calls, strict=True)
    ]


@dataclass(frozen=True, kw_only=True)
class Saved:
    """A pause, ready to be posted."""

    snapshot: Object
    tools: list[ToolFacts | None]
    context_type: str | None


async def save(registration: Registration, state: RunState[Any, Any], context: Any) -> Saved:
    stored = registration.contexts.dump(context)
    saved = state.to_json(context_serializer=lambda _: {})
    for each in snapshot.states(saved):
        each["context"]["context"] = stored
    facts: list[ToolFacts | None] = []
    items = state.get_interruptions()
    for item, tool in zip(
        items, await _live_tools(items, snapshot.pending_calls(saved), context), strict=True
    ):
        hints = tool.mcp_annotations if isinstance(tool, FunctionTool) else None
        annotations = hints and hints.model_dump(mode="json", by_alias=True, exclude_none=True)
        facts.append(
            ToolFacts(annotations or None, definitions.fingerprint_of(tool, item.agent))
            if tool
            else None
        )
    snapshot.strip_credentials(saved)
    return Saved(snapshot=saved, tools=facts, context_type=registration.contexts.type_of(context))


class Unfit(SaysoError):
    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


def saved_by(run: Run) -> str:
    code = f"version {run.agent_version}" if run.agent_version else "the code"
    sdk = run.sdk_version or f"(any that reads schema {run.schema_version})"
    return f"openai-agents {sdk} and {code} of {run.agent!r} that saved it"


def _incompatible(registration: Registration, claim: Claim, error: Exception) -> Halt:
    cause = str(error) if isinstance(error, Unfit) else registration.describe(error)
    return Halt(
        f"The run does not load with this code and openai-agents {sdk_patches.SDK_VERSION}: "
        f"{cause.rstrip('.')}. "
        f"Finish it with {saved_by(claim.run)}: start such a worker and retry the run. "
        "Or cancel it.",
        stuck="incompatible",
    )


def _check_agents(registration: Registration, saved: Object) -> None:
    for state in snapshot.states(saved):
        for agent in objects(
            [
                state.get("current_agent"),
                *(each.get("agent") for each in objects(state.get("generated_items"))),
            ]
        ):
            # The SDK tells namesakes apart by their order, which says nothing about today's agents.
            if agent.get("identity") not in (None, agent.get("name")):
                raise Unfit(
                    "same-named agents",
                    f"It was saved with several agents named {agent['name']!r}.",
                )
        if (name := member(state, "current_agent", "name")) not in registration.agents:
            raise Unfit(
                "renamed agent", f"It paused in the agent {name!r}, and no agent has that name now."
            )


def _context(registration: Registration, claim: Claim, saved: Object | None) -> Any:
    type_name = Memo.read(claim.memo).context_type
    meta = member(saved, "context", "context_meta")
    if (
        member(meta, "requires_deserializer")
        and not type_name
        and registration.contexts.given is None
    ):
        raise Unfit(
            "context type",
            "Its context was not a dict. Say what it was with register(context=...).",
        )
    try:
        return registration.contexts.load(
            type_name, member(saved, "context", "context") if saved else claim.context
        )
    except Exception as error:  # a validation error's text quotes the context's values
        cause = (
            error
            if isinstance(error, SaysoError)
            else f"Its context no longer fits {type_name} ({type(error).__name__})."
        )
        raise Unfit("context type", str(cause)) from None


async def load(registration: Registration, claim: Claim) -> Any:
    """What to run: a first leg's input and context, or the decided state and None. Raises Halt."""
    try:
        if claim.snapshot is None:
            return claim.input, _context(registration, claim, None)
        saved = snapshot.load(claim.snapshot)
        calls = snapshot.pending_calls(saved)
        _check_digests(claim, calls)
        _check_agents(registration, saved)
        context = _context(registration, claim, saved)
        state = await RunState.from_json(registration.agent, saved, context_override=context)
        items = state.get_interruptions()
        try:
            tools = await _live_tools(items, calls, context)
        except Exception as error:  # listing tools can reach a database or an MCP server
            raise Halt(registration.describe(error), retryable=True) from error
        _check_tools(claim, items, calls, tools)
        for item, call, decision in zip(items, calls, claim.decisions, strict=True):
            if decision.approved:
                state.approve(item)
            else:
                # Without a message the formatter speaks, but the SDK never asks it about a hosted
                # call.
                speak = decision.message or call.kind == "hosted_mcp"
                state.reject(
                    item, rejection_message=formatter.refusal(decision.message) if speak else None
                )
    except Halt:
        raise
    except Exception as error:
        raise _incompatible(registration, claim, error) from error
    return state, None


def _check_digests(claim: Claim, calls: list[Call]) -> None:
    shown = [decision.digest for decision in claim.decisions]
    pairs = zip(calls, claim.decisions, strict=False)
    if len(calls) != len(shown) or shown != [
        replace(call, fingerprint=each.fingerprint).digest for call, each in pairs
    ]:
        raise Halt(
            "The snapshot's calls are not the ones that were decided: their digests differ. "
            "Cancel the run.",
            stuck="tool_changed",
        )


def _check_tools(
    claim: Claim, items: list[ToolApprovalItem], calls: list[Call], tools: list[Tool | None]
) -> None:
    """All approved calls are checked before any of them runs."""
    for call, tool in zip(calls, tools, strict=True):
        if call.kind == "hosted_mcp" and tool is None:
            # The SDK would drop even a refusal, and leave the call open.
            detail = (
                f"The hosted MCP server {call.server!r} was removed. "
                "Put it back and retry, or cancel the run."
            )
            raise Halt(detail, stuck="tool_changed")
    finished = {step.approval_id for step in claim.steps if step.status == "finished"}
    changed = {
        decision.approval_id: change
        for item, call, tool, decision in zip(items, calls, tools, claim.decisions, strict=True)
        if decision.approved
        and call.kind != "other"
        and (tool is None or decision.approval_id not in finished)
        if (change := definitions.drift(call.tool, decision.fingerprint, tool, item.agent))
    }
    if changed:
        raise Halt(
            " ".join(dict.fromkeys(changed.values())), stuck="tool_changed", approval_ids=changed
        )
