"""Compacting a session once nothing blocks that."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from msgspec import to_builtins
from openai import AsyncOpenAI

from sayso.client.transport import Transport, path
from sayso.errors import ApiError, SaysoError
from sayso.text import well_formed
from sayso.wire.base import Object
from sayso.wire.sessions import Items, Replacement, Session, in_words
from sayso.worker.openai_agents import sdk_patches
from sayso.worker.run_context import RunInfo

if TYPE_CHECKING:
    from sayso.worker.openai_agents.registry import Registration


@dataclass(frozen=True, kw_only=True)
class Compaction:
    """When and how a session is compacted after a run has ended.

    `trigger` is a count of items that are neither user messages nor earlier compactions, or a
    function of the history. `model` and `client` default to the agent's own. `function` replaces
    `responses.compact`: it takes the history and returns a shorter one.
    """

    model: str | None = None
    trigger: int | Callable[[list[Object]], bool] = 10
    client: AsyncOpenAI | None = None
    function: Callable[[list[Object]], Awaitable[list[Object]]] | None = None


def _is_due(compaction: Compaction, items: list[Object]) -> bool:
    if callable(compaction.trigger):
        return compaction.trigger(items)
    return (
        sum(item.get("role") != "user" and item.get("type") != "compaction" for item in items)
        >= compaction.trigger
    )


async def _summarise(
    registration: "Registration", run: RunInfo, compaction: Compaction, items: list[Any]
) -> list[Object]:
    if compaction.function:
        return await compaction.function(items)
    async with registration.for_run(run) as live:
        own = sdk_patches.private("get_model")(live.agent, live.run_config)
    client = compaction.client or sdk_patches.openai_client(own)
    if client is None:
        raise SaysoError(
            "This agent's model has no OpenAI client. Give Compaction a `client` or a `function`."
        )
    compacted = await client.responses.compact(
        model=compaction.model or own.model, input=well_formed(items)
    )
    items = sdk_patches.private("_normalize_compaction_output_items")(compacted.output)
    return list(sdk_patches.private("_strip_orphaned_assistant_ids")(items))


async def compact(
    transport: Transport, registration: "Registration", run: RunInfo, *, force: bool
) -> Session:
    """Blockers are checked before anything is paid for, and again as the history is replaced."""
    compaction = registration.compaction or Compaction()
    where = path("sessions", run.session_id or "")
    session = await transport.send("GET", where, Session)
    blockers = session.compaction.blockers
    if not force and (
        blockers or (isinstance(compaction.trigger, int) and session.length < compaction.trigger)
    ):
        return session
    if blockers:
        raise ApiError(
            "compaction_blocked",
            f"Compaction must wait: {in_words(blockers)}.",
            blockers=to_builtins(blockers),
        )
    history = await transport.send("GET", f"{where}/items", Items)
    if history.version != session.version:
        raise ApiError("stale_version", "The history is being written to. Compact it later.")
    if not history.items or not (force or _is_due(compaction, history.items)):
        return session
    replacement = Replacement(
        history.version, await _summarise(registration, run, compaction, history.items)
    )
    return await transport.send("POST", f"{where}/compaction", Session, replacement)
