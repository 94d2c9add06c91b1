"""What workers have lately asked for, to explain a ready run that none takes."""

from collections.abc import Iterable

from sayso.domain.runs.claiming import Presence
from sayso.domain.runs.run import Run
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement
from sayso.wire.runs import ClaimRequest

# Longer than the longest poll, so that a waiting worker always counts.
_RECENTLY = "now() - interval '3 minutes'"

_NOTE = Statement(
    "note a worker",
    """INSERT INTO offers (agent, version, schema_versions, features, tenants, formats)
       VALUES (:agent, :version, :schema_versions, :features, :visible_tenants, :formats)
       ON CONFLICT ON CONSTRAINT offers_one_of_a_kind DO UPDATE SET seen_at = now()""",
)
_RECENT = Statement(
    "recent workers",
    f"""SELECT agent, version, schema_versions, features, tenants, formats FROM offers
        WHERE agent = ANY (:agents) AND seen_at > {_RECENTLY}""",
)
_FORGET = Statement("forget old workers", f"DELETE FROM offers WHERE seen_at < {_RECENTLY}")


async def note(db: Db, claim: ClaimRequest) -> None:
    for agent in claim.agents:
        db.caller.require_agent(agent.name)
        await db.execute(
            _NOTE,
            agent=agent.name,
            version=agent.version,
            schema_versions=claim.schema_versions,
            formats=claim.formats,
            features=claim.abilities,
        )


async def for_runs(db: Db, runs: Iterable[Run]) -> list[Presence]:
    agents = {run.agent for run in runs if run.status == "ready"}
    return await db.rows(Presence, _RECENT, agents=list(agents)) if agents else []


async def forget_old(db: Db) -> None:
    await db.execute(_FORGET)
