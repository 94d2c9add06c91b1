"""Leasing a ready run to one worker."""

from sayso.domain import claiming, views
from sayso.store.connection import Db
from sayso.store.load import KEY_STANDS, Loaded, Target, Way, load
from sayso.store.perform import Decided, once, perform, save
from sayso.store.records import Depth
from sayso.store.statement import Statement
from sayso.wire.runs import Claim, ClaimRequest, Heartbeat, Leased

# The run that this very claim was given before, or else the longest-waiting one that fits it.
# That one is reserved, so claims that come together pick different runs. The reservation is only
# a courtesy and need not survive a crash: the lease is what `save` commits.
_BY_CLAIM = Way(
    name="claim",
    preamble=f"""
    WITH repeated AS (SELECT id FROM runs WHERE claim_key = :claim_key), reserved AS (
        UPDATE runs SET reserved_until = now() + interval '2 seconds' WHERE id = (
            SELECT id FROM runs
            WHERE status = 'ready' AND NOT queued AND ready_at <= now()
              AND coalesce(reserved_until <= now(), true)
              AND array_position(:agents::text[], agent) IS NOT NULL
              AND (agent_version IS NULL OR (agent, agent_version) IN (
                  SELECT name, version
                  FROM unnest(:agents, :versions::text[]) AS offered (name, version)))
              AND (schema_version IS NULL OR :schema_versions::text[] IS NULL
                   OR schema_version = ANY (:schema_versions))
              AND NOT (lost_worker AND :skip_suspects) AND needs <@ :features::text[]
              AND NOT EXISTS (SELECT FROM repeated) AND {KEY_STANDS}
            ORDER BY ready_at LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)
        RETURNING id, set_config('synchronous_commit', 'off', true))""",
    run_id="(SELECT id FROM repeated UNION ALL SELECT id FROM reserved)",
    session_id=None,
)


_SET_ASIDE = Statement(
    "keep a run from claims for a while",
    "UPDATE runs SET reserved_until = now() + interval '5 minutes' WHERE id = :run_id",
)


async def set_aside(db: Db, run_id: str) -> None:
    await db.execute(_SET_ASIDE, run_id=run_id)


def _target(request: ClaimRequest, claim_key: bytes | None) -> Target:
    if request.run_id:
        return Target.run(request.run_id, depth=Depth.LEG)
    arguments = {
        "claim_key": claim_key,
        "agents": [agent.name for agent in request.agents],
        "versions": [agent.version for agent in request.agents],
        "schema_versions": request.schema_versions,
        "features": request.abilities,
        "skip_suspects": request.skip_suspects,
    }
    return Target(way=_BY_CLAIM, arguments=arguments, depth=Depth.LEG)


async def take(db: Db, request: ClaimRequest, claim_key: bytes | None) -> Claim | None:
    """`claim_key` stands for the Idempotency-Key. Call this outside any transaction."""

    async def try_once() -> Claim | None:
        loaded = await load(db, _target(request, claim_key))
        if loaded.found_run is None:
            return None
        change = claiming.claim(loaded.found_run, loaded.occasion, request, claim_key)
        if change is None:
            return None
        reply = views.claim(change, packed="packed_snapshot" in request.features)
        return await save(db, Decided(changes=[change], reply=reply))

    return await once(db, try_once)


async def renew(db: Db, run_id: str, body: Leased) -> Heartbeat:
    def decide(loaded: Loaded) -> Decided[Heartbeat]:
        change = claiming.renew(loaded.run, loaded.occasion, body.lease)
        reply = Heartbeat(
            lease_seconds=loaded.occasion.lease_seconds,
            cancel_requested=change.run.cancel_requested,
        )
        return Decided(changes=[change], reply=reply)

    return await perform(db, Target.run(run_id, depth=Depth.JOURNAL), decide)
