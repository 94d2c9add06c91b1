"""Runs: reading them, and what an admin or the passing of time does to them."""

from collections.abc import Callable
from datetime import UTC, datetime

from sayso.domain import claiming, endings, recovery, resolving, views, voting
from sayso.domain.change import RunChange
from sayso.store import records, worker_presence
from sayso.store.connection import Db
from sayso.store.finding import ANY, Finder, Wanted
from sayso.store.listing import Listing, Window
from sayso.store.load import Loaded, Target, load, occasion_at
from sayso.store.perform import Decided, perform, showing_run
from sayso.store.records import Depth
from sayso.store.statement import Statement
from sayso.wire.base import Page
from sayso.wire.runs import Cancel, Resolve, Run

_LIST = Listing(
    name="list runs",
    columns=records.SUMMARY,
    source="runs r",
    order="r.number",
    filters={
        "session_id": "r.session_id = :session_id",
        "status": "r.status = :status",
        "agent": "r.agent = :agent",
        "open": "(r.ended_at IS NULL) = :open",
        "visible_agents": "r.agent = ANY (:visible_agents)",
    },
)
_FINDER = Finder(_LIST, "run")
_WITH_LAPSED_LEASE = Statement(
    "runs whose lease has run out",
    """SELECT id FROM runs WHERE status = 'running' AND lease_expires_at <= now()
       AND id <> ALL (:but) ORDER BY lease_expires_at LIMIT 200""",
)
_WITH_OVERDUE_CALL = Statement(
    "runs with an overdue call",
    """(SELECT run_id FROM approvals WHERE status = 'pending' AND expires_at <= now()
        AND run_id <> ALL (:but) ORDER BY expires_at LIMIT 200) UNION ALL
       (SELECT run_id FROM approvals WHERE status = 'pending' AND escalates_at <= now()
        AND run_id <> ALL (:but) ORDER BY escalates_at LIMIT 200)""",
)


async def get(db: Db, run_id: str) -> Run:
    loaded = await load(db, Target.run(run_id))
    record = loaded.run
    workers = await worker_presence.for_runs(db, [record.run])
    return views.run(
        RunChange.of(record, loaded.occasion), waiting=claiming.why_waiting(record.run, workers)
    )


async def count(
    db: Db, wanted: Wanted = ANY, *, status: str | None = None, agent: str | None = None
) -> int:
    return await _FINDER.count(
        db,
        wanted,
        status=status,
        agent=agent,
        session_id=wanted.session_id,
        visible_agents=db.caller.agents,
    )


async def search(
    db: Db,
    window: Window,
    wanted: Wanted = ANY,
    *,
    status: str | None = None,
    agent: str | None = None,
    open: bool | None = None,
) -> Page[Run]:
    db.patient = open is not None  # no index has the open runs in order
    found = await _FINDER.page(
        db,
        window,
        wanted,
        status=status,
        agent=agent,
        open=open,
        session_id=wanted.session_id,
        visible_agents=db.caller.agents,
    )
    listed = [records.read_run(record, db.vault) for record in found.records]
    workers = await worker_presence.for_runs(db, [record.run for record in listed])
    occasion = occasion_at(db, datetime.now(UTC))  # nothing is decided at this time
    shown = [
        views.run(RunChange.of(each, occasion), waiting=claiming.why_waiting(each.run, workers))
        for each in listed
    ]
    return Page(shown, found.next_cursor)


async def cancel(db: Db, run_id: str, body: Cancel) -> Run:
    def decide(loaded: Loaded) -> Decided[Run]:
        return showing_run(endings.cancel(loaded.run, loaded.occasion, body))

    return await perform(db, Target.run(run_id), decide)


async def resolve(db: Db, run_id: str, body: Resolve) -> Run:
    def decide(loaded: Loaded) -> Decided[Run]:
        return showing_run(resolving.resolve(loaded.run, loaded.occasion, body, loaded.policy))

    return await perform(db, Target.run(run_id, depth=Depth.WHOLE, with_policy=True), decide)


async def with_lapsed_lease(db: Db, *, but: list[str]) -> list[str]:
    return await db.values(_WITH_LAPSED_LEASE, but=but)


async def expire_lease(db: Db, run_id: str, *, only_if: Callable[[], bool]) -> None:
    def decide(loaded: Loaded) -> Decided[None]:
        changes = [recovery.expire_lease(loaded.run, loaded.occasion)] if only_if() else []
        return Decided(changes=changes, reply=None)

    await perform(db, Target.run(run_id), decide)


async def with_overdue_call(db: Db, *, but: list[str]) -> list[str]:
    return list(dict.fromkeys(await db.values(_WITH_OVERDUE_CALL, but=but)))


async def pass_deadlines(db: Db, run_id: str) -> Run:
    def decide(loaded: Loaded) -> Decided[Run]:
        return showing_run(voting.pass_deadlines(loaded.run, loaded.occasion))

    return await perform(db, Target.run(run_id), decide)
