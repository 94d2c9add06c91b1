"""What a person, or the passing of time, does to a run."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from sayso.domain.approvals import voting
from sayso.domain.change import Resolution
from sayso.domain.rules.apply import Rulebook
from sayso.domain.rules.origin import Origin
from sayso.domain.runs import endings, recovery, resolving
from sayso.store.commands import budgets
from sayso.store.core.load import ATTEMPT_AND_POLICY, RUN, Loaded
from sayso.store.core.perform import Decided, perform, perform_holding, showing_run
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement
from sayso.store.queries import story
from sayso.wire.runs import Cancel, Resolve, Run

_WITH_LAPSED_LEASE = Statement(
    "runs whose lease has run out",
    """SELECT id FROM runs WHERE status = 'running' AND lease_expires_at <= now()
       AND id <> ALL (:but) ORDER BY lease_expires_at LIMIT 200 FOR NO KEY UPDATE SKIP LOCKED""",
)
_WITH_OVERDUE_CALL = Statement(
    "runs with an overdue call",
    """(SELECT run_id FROM approvals WHERE status = 'pending' AND expires_at <= now()
        AND run_id <> ALL (:but) ORDER BY expires_at LIMIT 200) UNION ALL
       (SELECT run_id FROM approvals WHERE status = 'pending' AND escalates_at <= now()
        AND run_id <> ALL (:but) ORDER BY escalates_at LIMIT 200)""",
)


async def cancel(db: Db, run_id: str, body: Cancel) -> Run:
    def decide(loaded: Loaded) -> Decided[Run]:
        return showing_run(endings.cancel(loaded.run, loaded.context, body))

    return await perform(db, RUN.of(run_id=run_id), decide)


async def resolve(db: Db, run_id: str, body: Resolve) -> Run:
    @asynccontextmanager
    async def read(loaded: Loaded) -> AsyncIterator[tuple[Rulebook, list[Resolution]]]:
        calls = resolving.calls_to_review(loaded.run) if body.action == "review" else {}
        origin = Origin.of(loaded.run.run)
        async with budgets.rulebook(
            db, loaded.policy, origin, calls.values(), replaced_ids=calls
        ) as rulebook:
            yield rulebook, await story.resolutions_of(db, run_id)

    def decide(loaded: Loaded, more: tuple[Rulebook, list[Resolution]]) -> Decided[Run]:
        return showing_run(resolving.resolve(loaded.run, loaded.context, body, *more))

    return await perform_holding(db, ATTEMPT_AND_POLICY.of(run_id=run_id), read, decide)


async def with_lapsed_lease(db: Db, *, but: list[str]) -> list[str]:
    return await db.values(_WITH_LAPSED_LEASE, but=but)


async def expire_lease(db: Db, run_id: str, *, only_if: Callable[[], bool]) -> None:
    def decide(loaded: Loaded) -> Decided[None]:
        change = recovery.expire_lease(loaded.run, loaded.context) if only_if() else None
        return Decided(change=change, reply=None)

    await perform(db, RUN.of(run_id=run_id), decide)


async def with_overdue_call(db: Db, *, but: list[str]) -> list[str]:
    return list(dict.fromkeys(await db.values(_WITH_OVERDUE_CALL, but=but)))


async def pass_deadlines(db: Db, run_id: str) -> None:
    def decide(loaded: Loaded) -> Decided[None]:
        return Decided(change=voting.pass_deadlines(loaded.run, loaded.context), reply=None)

    await perform(db, RUN.of(run_id=run_id), decide)
