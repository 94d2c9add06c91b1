"""Names to suggest in a filter, and what a pasted id stands for."""

from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from sayso.errors import ApiError
from sayso.store.db.connection import Db
from sayso.store.db.scope import is_visible, run_is_visible
from sayso.store.db.statement import Statement, distinct
from sayso.text import fold

RUN_AGENTS = Statement("names of agents with runs", distinct("runs", "agent"))
ASKING_AGENTS = Statement("names of agents with calls", distinct("approvals", "agent"))
_TOOLS = Statement("names of tools", distinct("approvals", "tool"))
_TENANTS = Statement("names of tenants", distinct("runs", "tenant"))


def _recent_names(column: str, values: str) -> Statement:
    return Statement(
        "names in recent calls",
        f"""SELECT DISTINCT run_agent, agent, tool, tenant
            FROM unnest({values}::text[]) AS own, LATERAL (
                SELECT run_agent, agent, tool, tenant FROM approvals
                WHERE {column} = ANY (ARRAY[own])
                ORDER BY {column} DESC, number DESC LIMIT 1000) AS recent
            WHERE {is_visible("recent", "run_agent")}""",
    )


# Those lists would tell a limited reader of others, so theirs come from their own recent calls.
_OF_OWN_AGENTS = _recent_names("run_agent", ":visible_agents")
_OF_OWN_TENANTS = _recent_names("tenant", ":visible_tenants")
_PLACE = Statement(
    "what an id names",
    f"""SELECT run_id, approval_id FROM (
           SELECT id, NULL FROM runs WHERE id = :id
           UNION ALL SELECT run_id, id FROM approvals WHERE id = :id
           UNION ALL SELECT run_id, approval_id FROM steps WHERE id = :id
           UNION ALL SELECT run_id, data::json ->> 'approval_id' FROM events
                     WHERE id = :id AND run_id IS NOT NULL) AS named (run_id, approval_id)
       WHERE {run_is_visible("run_id")}""",
)


@dataclass(frozen=True, kw_only=True)
class Names:
    # As registered, and as named in calls, which a handoff changes.
    run_agents: list[str]
    agents: list[str]
    tools: list[str]
    tenants: list[str]


class Place(Struct):
    run_id: str
    approval_id: str | None


async def names(db: Db) -> Names:
    caller = db.caller
    if not caller.is_limited:
        return Names(
            run_agents=await db.values(RUN_AGENTS),
            agents=await db.values(ASKING_AGENTS),
            tools=await db.values(_TOOLS),
            tenants=await db.values(_TENANTS),
        )
    recent = await db.records(_OF_OWN_AGENTS if caller.tenants is None else _OF_OWN_TENANTS)

    def seen(column: str) -> list[str]:
        return sorted({each[column] for each in recent if each[column]})

    return Names(
        run_agents=caller.agents or seen("run_agent"),
        agents=seen("agent"),
        tools=seen("tool"),
        tenants=caller.tenants or seen("tenant"),
    )


def _as_known(typed: str, known: list[str]) -> str:
    alike = {each for each in known if fold(each) == fold(typed)}
    return alike.pop() if len(alike) == 1 else typed


async def as_stored(db: Db, typed: dict[str, str | None]) -> dict[str, Any]:
    """The filters `agent`, `run_agent` and `tool`, spelt as they are stored."""
    if not any(typed.values()):
        return typed
    found = await names(db)
    known = {
        "agent": [*found.agents, *found.run_agents],
        "run_agent": found.run_agents,
        "tool": found.tools,
    }
    return {name: text and _as_known(text, known[name]) for name, text in typed.items()}


async def agent_as_registered(db: Db, name: str) -> str:
    """The name itself, unless it has no runs and differs only in case from one that has."""
    return _as_known(name, (await names(db)).run_agents)


async def refuse_misspelt_agents(db: Db, agents: list[str]) -> None:
    """A limit to such a name would silently match nothing."""
    for name in agents:
        if (meant := await agent_as_registered(db, name)) != name:
            raise ApiError(
                "invalid_request", f"No run has the agent {name!r}. Its runs say {meant!r}."
            )


async def place_of(db: Db, id: str) -> Place | None:
    """For the id of a run, an approval, a step or an event."""
    return await db.row(Place, _PLACE, id=id)
