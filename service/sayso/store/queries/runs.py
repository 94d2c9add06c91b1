"""Reading and listing runs."""

from datetime import UTC, datetime

from sayso.domain import views
from sayso.domain.change import RunChange
from sayso.domain.runs import claiming
from sayso.store.core import records
from sayso.store.core.load import RUN, context_at, load
from sayso.store.db.connection import Db
from sayso.store.db.scope import has_tenant, is_visible
from sayso.store.queries import holds, worker_presence
from sayso.store.queries.finding import ANY, Finder, Wanted
from sayso.store.queries.listing import Among, Equals, Listing, Window, by_tenant
from sayso.wire.base import Page
from sayso.wire.runs import Run

# Each tenant may have one of this name.
_SESSIONS_NAMED = (
    f"ARRAY(SELECT id FROM sessions WHERE name = :session_id AND {has_tenant('tenant')})"
)
_LIST = Listing(
    name="list runs",
    columns=records.FOR_A_LIST,
    source="runs r",
    order="r.number",
    condition=is_visible("r"),
    size="""coalesce(length(r.details), 0) + coalesce(length(r.outcome), 0) + (
        SELECT coalesce(sum(length(call)), 0) FROM approvals
        WHERE run_id = r.id AND leg = r.leg)""",
    filters={
        "session_id": Among("r.session_id", _SESSIONS_NAMED),
        **by_tenant("r.tenant"),
        "status": Equals("r.status", ":status"),
        "agent": Equals("r.agent", ":agent"),
        "needs_admin": "r.needs_admin AND :needs_admin",
        "open": "(r.ended_at IS NULL) = :open",
    },
)
_FINDER = Finder(_LIST, "run")


async def get(db: Db, run_id: str) -> Run:
    loaded = await load(db, RUN.of(run_id=run_id))
    record = loaded.run
    workers = await worker_presence.for_runs(db, [record.run])
    return views.run(
        RunChange.of(record, loaded.context),
        waiting=claiming.why_waiting(record.run, workers, loaded.context.now),
    )


async def count(
    db: Db,
    wanted: Wanted = ANY,
    *,
    status: str | None = None,
    agent: str | None = None,
    needs_admin: bool = False,
) -> int:
    return await _FINDER.count(
        db,
        wanted,
        status=status,
        agent=agent,
        needs_admin=needs_admin or None,
        session_id=wanted.session_id,
    )


async def search(
    db: Db,
    window: Window,
    wanted: Wanted = ANY,
    *,
    status: str | None = None,
    agent: str | None = None,
    open: bool | None = None,
    needs_admin: bool = False,
) -> Page[Run]:
    found = await _FINDER.page(
        db,
        window,
        wanted,
        status=status,
        agent=agent,
        open=open,
        needs_admin=needs_admin or None,
        session_id=wanted.session_id,
    )
    page = await found.read(db, records.read_run)
    listed = page.items
    workers = await worker_presence.for_runs(db, [record.run for record in listed])
    is_any_ready = any(record.run.status == "ready" for record in listed)
    in_force = await holds.in_force(db) if is_any_ready else []
    context = context_at(db, datetime.now(UTC), holds=in_force)  # nothing is decided at this time
    shown = [
        views.run(
            RunChange.of(each, context),
            waiting=claiming.why_waiting(each.run, workers, context.now),
        )
        for each in listed
    ]
    return Page(shown, page.next_cursor)
