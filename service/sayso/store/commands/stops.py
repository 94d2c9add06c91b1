"""Runs that the gate has stopped, and letting them go on."""

from contextlib import AbstractAsyncContextManager

import structlog

from sayso.domain.change import RunChange
from sayso.domain.gate import restores, stopping, waits
from sayso.domain.gate.gate import Stopped
from sayso.domain.rules.apply import Rulebook
from sayso.domain.rules.origin import Origin
from sayso.store.commands import budgets
from sayso.store.core.load import ATTEMPT, ATTEMPT_AND_POLICY, Loaded
from sayso.store.core.parts.part import CHANNEL
from sayso.store.core.perform import Decided, perform, perform_holding
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement

log = structlog.get_logger()
_AT_ONCE = 1000
_WAITING = "FROM runs WHERE status = 'ready' AND waits_for IS NOT NULL"
_KEY = "split_part(wait, ':', 2)"
# It jumps from each cause to the next, so its cost does not grow with the runs that wait.
_LET_GO_ON = Statement(
    "let runs go on that need wait no more",
    f"""WITH RECURSIVE causes (wait) AS (
            SELECT min(waits_for) {_WAITING} UNION ALL
            SELECT (SELECT min(waits_for) {_WAITING} AND waits_for > wait)
            FROM causes WHERE wait IS NOT NULL),
        over AS (
            SELECT wait FROM causes WHERE CASE
                WHEN starts_with(wait, '{waits.SUBJECT}') THEN (
                    SELECT status FROM runs
                    WHERE id = (SELECT run_id FROM subjects WHERE key = {_KEY})
                ) IS DISTINCT FROM 'running'
                WHEN starts_with(wait, '{waits.SUBJECT_IN_DOUBT}')
                    THEN (SELECT true FROM subjects WHERE key = {_KEY}) IS NULL
                ELSE (SELECT lifted_at IS NULL FROM holds WHERE id = wait) IS NOT TRUE END),
        going_on AS (
            UPDATE runs SET waits_for = NULL, revision = revision + 1, ready_at = now()
            WHERE id = ANY (ARRAY(
                SELECT id FROM over, LATERAL (
                    SELECT id {_WAITING} AND waits_for = wait
                    ORDER BY number LIMIT {_AT_ONCE} FOR NO KEY UPDATE SKIP LOCKED) AS waiting
                LIMIT {_AT_ONCE}))
            RETURNING id, status, agent, agent_version, schema_version, needs, tenant, format)
        SELECT count(pg_notify('{CHANNEL}', to_json(going_on)::text)) FROM going_on""",
)
_TO_DOUBT = Statement(
    "runs that are yet to stop after a restore",
    """SELECT id FROM runs WHERE unaccounted_since IS NOT NULL AND id <> ALL (:but)
       ORDER BY number LIMIT 200""",
)


async def stop(db: Db, stopped: Stopped) -> None:
    """Save what the gate's verdict asks for."""

    def rules(loaded: Loaded) -> AbstractAsyncContextManager[Rulebook]:
        calls = stopping.calls_to_ask(RunChange.of(loaded.run, loaded.context), stopped)
        for why in (call.asked_again for call in calls.values()):
            if why and why.times >= stopping.OFTEN:
                log.warning("call_asked_often", approval_id=why.replaces, detail=why.detail)
        origin = Origin.of(loaded.run.run)
        return budgets.rulebook(db, loaded.policy, origin, calls.values(), replaced_ids=calls)

    def decide(loaded: Loaded, rulebook: Rulebook) -> Decided[None]:
        change = stopping.stop(loaded.run, loaded.context, stopped, rulebook)
        return Decided(change=change, reply=None)

    db.repeatable = None  # the request was refused, so it has no result to keep
    await perform_holding(db, ATTEMPT_AND_POLICY.of(run_id=stopped.run_id), rules, decide)


async def let_runs_go_on(db: Db) -> bool:
    """Gives whether more are due."""
    return bool(await db.value(_LET_GO_ON) == _AT_ONCE)


async def runs_to_doubt(db: Db, *, but: list[str]) -> list[str]:
    return await db.values(_TO_DOUBT, but=but)


async def put_in_doubt(db: Db, run_id: str) -> None:
    def decide(loaded: Loaded) -> Decided[None]:
        return Decided(change=restores.put_in_doubt(loaded.run, loaded.context), reply=None)

    await perform(db, ATTEMPT.of(run_id=run_id), decide)
