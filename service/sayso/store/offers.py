"""What workers have lately asked for, and so why a ready run is not being taken."""

from collections.abc import Mapping
from typing import Any

from sayso.store.db import Row, Tx
from sayso.wire.runs import ClaimRequest, Offer

# Longer than the longest poll, so that a waiting worker always counts.
_RECENT = "interval '3 minutes'"


def fits(claim: ClaimRequest, run: Mapping[str, Any]) -> bool:
    """Whether a claim may have a run. `claims.take` says the same in SQL."""
    return (
        claim.run_id in (None, run["id"])
        and any(each.name == run["agent"] and run["agent_version"] in (None, each.version) for each in claim.agents)
        and (claim.schema_versions is None or run["schema_version"] in (None, *claim.schema_versions))
    )


async def note(tx: Tx, claim: ClaimRequest) -> None:
    for agent in claim.agents:
        await tx.db.execute(
            """INSERT INTO offers (agent, version, schema_versions) VALUES ($1, $2, $3)
               ON CONFLICT (agent, version, schema_versions) DO UPDATE SET seen_at = now()""",
            *(agent.name, agent.version, claim.schema_versions),
        )


async def forget_old(tx: Tx) -> None:
    await tx.db.execute(f"DELETE FROM offers WHERE seen_at < now() - {_RECENT}")


async def why_waiting(tx: Tx, run: Row) -> str | None:
    agent, version = run["agent"], run["agent_version"]
    rows = await tx.db.fetch(f"SELECT * FROM offers WHERE agent = $1 AND seen_at > now() - {_RECENT}", agent)
    claims = [ClaimRequest([Offer(agent, row["version"])], row["schema_versions"]) for row in rows]
    if any(fits(claim, dict(run.items())) for claim in claims):
        return None
    if not rows:
        return f"No worker has lately asked for agent {agent!r}. Start one: sayso worker MODULE:ATTR"
    if version is not None and all(row["version"] != version for row in rows):
        seen = ", ".join(sorted({row["version"] or "no version" for row in rows}))
        return f"The run needs version {version!r} of agent {agent!r}, but the workers have: {seen}."
    saved_by = f" It was saved by openai-agents {run['sdk_version']}." if run["sdk_version"] else ""
    return f"No worker of agent {agent!r} reads snapshot schema {run['schema_version']}.{saved_by}"
