"""Compacting a session once nothing blocks that."""

from typing import Any

from msgspec import to_builtins

from sayso.client.transport import Transport, path
from sayso.errors import ApiError, SaysoError
from sayso.text import well_formed
from sayso.wire.base import Object
from sayso.wire.sessions import Items, Replacement, Session, in_words
from sayso.worker.openai_agents import sdk_private
from sayso.worker.openai_agents.compaction_options import Compaction
from sayso.worker.openai_agents.registry import Registration
from sayso.worker.run_context import RunInfo


def _is_due(compaction: Compaction, items: list[Object]) -> bool:
    if callable(compaction.trigger):
        return compaction.trigger(items)
    return (
        sum(item.get("role") != "user" and item.get("type") != "compaction" for item in items)
        >= compaction.trigger
    )


async def _summarise(
    registration: Registration, run: RunInfo, compaction: Compaction, items: list[Any]
) -> list[Object]:
    if compaction.function:
        return await compaction.function(items)
    async with registration.for_run(run) as live:
        own = sdk_private.private("get_model")(live.agent, live.run_config)
    client = compaction.client or sdk_private.openai_client(own)
    if client is None:
        raise SaysoError(
            "This agent's model has no OpenAI client. Give Compaction a `client` or a `function`."
        )
    compacted = await client.responses.compact(
        model=compaction.model or own.model, input=well_formed(items)
    )
    items = sdk_private.private("_normalize_compaction_output_items")(compacted.output)
    return list(sdk_private.private("_strip_orphaned_assistant_ids")(items))


async def compact(
    transport: Transport, registration: Registration, run: RunInfo, *, force: bool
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
