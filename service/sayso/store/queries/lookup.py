"""Names to suggest in a filter, and what a pasted id stands for."""

from dataclasses import dataclass

from msgspec import Struct

from sayso.store.db.connection import Db
from sayso.store.db.scope import is_visible
from sayso.store.db.statement import Statement, distinct

_AGENTS = Statement("names of agents with runs", distinct("runs", "agent"))
_ASKING_AGENTS = Statement("names of agents with calls", distinct("approvals", "agent"))
_TOOLS = Statement("names of tools", distinct("approvals", "tool"))
# Those lists would tell a limited reviewer of other agents, so theirs come from recent calls.
_RECENT_NAMES = Statement(
    "names in some agents' recent calls",
    """SELECT DISTINCT agent, tool FROM unnest(:visible_agents::text[]) AS visible, LATERAL (
           SELECT agent, tool FROM approvals WHERE run_agent = ANY (ARRAY[visible])
           ORDER BY run_agent DESC, number DESC LIMIT 1000) AS recent""",
)
_PLACE = Statement(
    "what an id names",
    f"""SELECT run_id, approval_id FROM (
           SELECT id, NULL FROM runs WHERE id = :id
           UNION ALL SELECT run_id, id FROM approvals WHERE id = :id
           UNION ALL SELECT run_id, approval_id FROM steps WHERE id = :id
           UNION ALL SELECT run_id, data::json ->> 'approval_id' FROM events
                     WHERE id = :id AND run_id IS NOT NULL) AS named (run_id, approval_id)
       WHERE {is_visible("(SELECT agent FROM runs WHERE id = run_id)")}""",
)


@dataclass(frozen=True, kw_only=True)
class Names:
    # As registered, and as named in calls, which a handoff changes.
    run_agents: list[str]
    agents: list[str]
    tools: list[str]


class Place(Struct):
    run_id: str
    approval_id: str | None


async def names(db: Db) -> Names:
    if (visible := db.caller.agents) is None:
        return Names(
            run_agents=await db.values(_AGENTS),
            agents=await db.values(_ASKING_AGENTS),
            tools=await db.values(_TOOLS),
        )
    recent = await db.records(_RECENT_NAMES)
    return Names(
        run_agents=visible,
        agents=sorted({each["agent"] for each in recent}),
        tools=sorted({each["tool"] for each in recent}),
    )


async def place_of(db: Db, id: str) -> Place | None:
    """For the id of a run, an approval, a step or an event."""
    return await db.row(Place, _PLACE, id=id)
