"""Leasing a ready run to one worker."""

from sayso.domain import views
from sayso.domain.caller import Caller
from sayso.domain.gate.gate import Stopped
from sayso.domain.runs import claiming
from sayso.store.commands import stops
from sayso.store.core import records
from sayso.store.core.load import (
    ATTEMPT,
    KEY_STANDS,
    LoadPlan,
    Target,
    load,
)
from sayso.store.core.perform import Decided, once, save
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement
from sayso.wire.runs import Claim, ClaimRequest

# How many runs one claim takes out of the way, as the gate stops them, before it gives up its turn.
_MOST_STOPPED = 500
# The ready runs of one agent and version that `offer` names, if they fit the claim.
_FITTING = """
    FROM runs WHERE status = 'ready' AND NOT queued AND waits_for IS NULL AND {of_its_tenant}
    AND agent = offer.agent AND coalesce(agent_version, '') = offer.version AND ready_at <= now()
    AND coalesce(reserved_until <= now(), true)
    AND (schema_version IS NULL OR coalesce(schema_version = ANY (:schema_versions::text[]), true))
    AND NOT (lost_worker AND :skip_suspects) AND needs <@ :features::text[]
    AND format = ANY (:formats::text[])
    ORDER BY ready_at LIMIT 1"""


def _next_run(of_its_tenant: str) -> LoadPlan:
    """The run that this very claim was given before, or else the longest-waiting one that fits it.

    That one is reserved, so claims that come together pick different runs. The reservation is only
    a courtesy and need not survive a crash: the lease is what `save` commits.
    """
    fitting = _FITTING.format(of_its_tenant=of_its_tenant)
    return LoadPlan(
        name="the next ready run",
        preamble=f"""
        WITH repeated AS (SELECT id FROM runs WHERE claim_key = :claim_key), reserved AS (
            UPDATE runs SET reserved_until = now() + interval '2 seconds' WHERE id = (
                SELECT id FROM (
                    SELECT agent, version, tenant
                    FROM unnest(:agents::text[], :versions::text[], :tenants::text[])
                    AS offer (agent, version, tenant)
                    ORDER BY (SELECT ready_at {fitting})) AS offer,
                LATERAL (SELECT id {fitting} FOR NO KEY UPDATE SKIP LOCKED) AS free
                WHERE NOT EXISTS (SELECT FROM repeated) AND {KEY_STANDS} LIMIT 1)
            RETURNING id, set_config('synchronous_commit', 'off', true))""",
        run_id="(SELECT id FROM repeated UNION ALL SELECT id FROM reserved)",
        run_columns=records.FOR_AN_ATTEMPT,
    )


_OF_ANY_TENANT = _next_run("true")
_OF_OWN_TENANTS = _next_run("tenant = offer.tenant")
_SET_ASIDE = Statement(
    "keep a run from claims for a while",
    "UPDATE runs SET reserved_until = now() + interval '5 minutes' WHERE id = :run_id",
)


async def set_aside(db: Db, run_id: str) -> None:
    await db.execute(_SET_ASIDE, run_id=run_id)


def _target(request: ClaimRequest, claim_key: bytes | None, caller: Caller) -> Target:
    for agent in request.agents:
        caller.require_agent(agent.name)
    if request.run_id:
        return ATTEMPT.of(run_id=request.run_id)
    # A run with no version goes to any worker of its agent.
    offers = {
        (each.name, version, tenant)
        for each in request.agents
        for version in ("", each.version or "")
        for tenant in caller.tenants or [""]
    }
    plan = _OF_ANY_TENANT if caller.tenants is None else _OF_OWN_TENANTS
    return plan.of(
        claim_key=claim_key,
        agents=[agent for agent, _, _ in offers],
        versions=[version for _, version, _ in offers],
        tenants=[tenant for _, _, tenant in offers],
        schema_versions=request.schema_versions,
        formats=request.formats,
        features=request.abilities,
        skip_suspects=request.skip_suspects,
    )


async def take(db: Db, request: ClaimRequest, claim_key: bytes | None) -> Claim | None:
    """`claim_key` stands for the Idempotency-Key. Call this outside any transaction."""

    async def try_once() -> Claim | None:
        loaded = await load(db, _target(request, claim_key, db.caller))
        if loaded.found_run is None:
            return None
        change = claiming.claim(loaded.found_run, loaded.context, request, claim_key)
        if change is None:
            return None
        reply = views.claim(change, loaded.leg, packed="packed_snapshot" in request.features)
        return await save(db, Decided(change=change, reply=reply))

    for _ in range(_MOST_STOPPED):
        try:
            return await once(db, try_once)
        except Stopped as stopped:
            await stops.stop(db, stopped)
    return None
