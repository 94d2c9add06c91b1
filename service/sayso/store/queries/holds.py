"""Reading holds, and the calls that they concern."""

from datetime import datetime

from asyncpg import Record
from msgspec import Struct

from sayso.domain.approvals.calls import names_of
from sayso.domain.change import RunChange, RunRecord, latest_pause
from sayso.domain.gate import gate
from sayso.domain.gate.holds import ANY_TOOL, tools_of_step
from sayso.domain.gate.holds import Hold as InForce
from sayso.domain.runs.step import by_approval
from sayso.errors import not_found
from sayso.store.content.large_values import opened
from sayso.store.core import records
from sayso.store.core.load import context_at
from sayso.store.db.connection import Db
from sayso.store.db.scope import has_agent, has_tenant, is_visible
from sayso.store.db.statement import Statement, columns
from sayso.store.queries import lookup
from sayso.store.queries.listing import Listing, Window
from sayso.text import fold
from sayso.wire.base import MAX_PAGE, Page
from sayso.wire.holds import HeldCall, Hold
from sayso.wire.runs import OPEN
from sayso.wire.worker_data import ToolData


class _Row(Struct):
    id: str
    tool: str | None
    agent: str | None
    tenant: str | None
    reason: bytes
    placed_by: str
    placed_at: datetime
    covers_until: datetime | None
    awaited: list[str] | None
    lifted_by: str | None
    lifted_at: datetime | None
    comment: bytes | None
    nothing_lost: bool | None


_LIST = Listing(
    name="list holds",
    columns=f"({columns(_Row, 'holds')}) AS hold",
    source="holds",
    condition=f"""(agent IS NULL OR {has_agent("agent")})
        AND (tenant IS NULL OR {has_tenant("tenant")})""",
    filters={"id": "id = :id", "in_force": "lifted_at IS NULL AND :in_force"},
)
_IN_FORCE = Statement("the holds in force", f"SELECT unnest({records.HOLDS})")
_HAS_RUNS = Statement("a run of a tenant", "SELECT true FROM runs WHERE tenant = :tenant LIMIT 1")
_UNDER_WAY = Statement(
    "runs that may have a call in flight",
    f"""SELECT {records.FOR_CALLS_IN_FLIGHT} FROM runs r
        WHERE r.status = ANY ('{{running,stuck}}') AND {is_visible("r")}""",
)
# A run learns that it waits when a worker first asks for it.
_WAITING = Statement(
    "runs that wait for a hold, or may have to",
    f"""SELECT {records.FOR_A_LIST} FROM runs r WHERE r.id = ANY (ARRAY(
            (SELECT id FROM runs WHERE status = 'ready' AND waits_for = ANY (:holds)
             AND {is_visible("runs")} ORDER BY number LIMIT {MAX_PAGE})
            UNION ALL
            (SELECT id FROM runs WHERE status = 'ready' AND NOT queued AND waits_for IS NULL
             AND {is_visible("runs")} LIMIT {MAX_PAGE})))
        ORDER BY r.number""",
)
_COVERED = Statement(
    "runs that were open in the state that was found",
    f"""SELECT {records.FOR_A_LIST} FROM runs r WHERE r.id = ANY (ARRAY(
            SELECT id FROM runs WHERE status = ANY (:statuses) AND {is_visible("runs")}
            AND created_at <= (SELECT covers_until FROM holds WHERE id = :id)
            ORDER BY status, number LIMIT {MAX_PAGE}))
        ORDER BY r.number""",
)


def _view(db: Db, record: Record) -> Hold:
    row = _Row(*record["hold"])
    if not db.caller.may_see(row.agent or "", row.tenant):
        return Hold(
            id=row.id,
            reason=None,
            tool=None,
            agent=None,
            placed_by=None,
            placed_at=row.placed_at,
            lifted_at=row.lifted_at,
        )
    return Hold(
        id=row.id,
        reason=db.vault.unpack(row.reason, "holds.reason", row.id),
        tool=row.tool,
        agent=row.agent,
        tenant=row.tenant,
        placed_by=row.placed_by,
        placed_at=row.placed_at,
        is_automatic=row.covers_until is not None,
        may_lift_itself=row.awaited is not None and row.lifted_at is None,
        lifted_by=row.lifted_by,
        lifted_at=row.lifted_at,
        comment=db.vault.unpack(row.comment, "holds.comment", row.id),
        nothing_lost=row.nothing_lost,
    )


async def search(db: Db, window: Window, *, with_lifted: bool = False) -> Page[Hold]:
    found = await _LIST.page(db, window, in_force=None if with_lifted else True)
    return Page([_view(db, record) for record in found.records], found.next_cursor)


async def get(db: Db, hold_id: str) -> Hold:
    for record in (await _LIST.page(db, Window(limit=1), id=hold_id)).records:
        return _view(db, record)
    raise not_found("hold", hold_id)


async def in_force(db: Db) -> list[Record]:
    """As a request's context takes them."""
    return await db.values(_IN_FORCE)


async def _runs(db: Db, found: list[Record]) -> list[RunRecord]:
    return await opened(db, lambda vault: [records.read_run(each, vault) for each in found])


async def _in_flight(db: Db, hold: InForce) -> list[HeldCall]:
    """The calls that it would have stopped, had they not started already."""
    found = []
    for record in await _runs(db, await db.records(_UNDER_WAY)):
        run = record.run
        calls = []
        for step in (each for each in record.steps.values() if each.kind == "tool"):
            approval = record.approvals.get(step.approval_id or "")
            data = ToolData.read(step.body.data if step.body else None)
            agents = [run.agent, approval.agent if approval else data.agent or ""]
            if hold.stops(tools_of_step(step.name), agents, run.tenant):
                calls.append(
                    HeldCall(
                        run_id=run.id,
                        agent=run.agent,
                        tool=step.name,
                        approval_id=step.approval_id,
                        step_id=step.id,
                    )
                )
        is_unseen = run.lease and not run.worker_keeps_journal
        if is_unseen and not calls and hold.stops([ANY_TOOL], [run.agent], run.tenant):
            calls.append(HeldCall(run_id=run.id, agent=run.agent))
        found += calls
    return found


def _open_calls(record: RunRecord) -> list[HeldCall]:
    run = record.run
    steps = by_approval(record.steps)
    calls = []
    for approval in latest_pause(run, record.approvals):
        step = steps.get(approval.id)
        is_open = step.finished_at is None if step else approval.status in ("pending", "approved")
        if is_open:
            calls.append(
                HeldCall(
                    run_id=run.id,
                    agent=run.agent,
                    tool=approval.tool,
                    approval_id=approval.id,
                    step_id=step.id if step else None,
                )
            )
    return calls or [HeldCall(run_id=run.id, agent=run.agent)]


async def _unknown_names(db: Db, hold: Hold) -> list[str]:
    """A mistyped name would stop nothing."""
    names = await lookup.names(db)
    found = []
    tools = [name for tool in names.tools for name in names_of(tool)]
    if hold.tool and fold(hold.tool.rpartition(".")[2]) not in map(fold, tools):
        found.append(f"No call to {hold.tool!r} has asked for approval here. Check the name.")
    if hold.agent and fold(hold.agent) not in map(fold, [*names.run_agents, *names.agents]):
        found.append(f"No run or call here has the agent {hold.agent!r}. Check the name.")
    if hold.tenant and not await db.value(_HAS_RUNS, tenant=hold.tenant):
        found.append(f"No run here has the tenant {hold.tenant!r}. Check the name.")
    return found


async def _concerned(db: Db, hold: Hold) -> list[RunRecord]:
    """Once Sayso's own has been lifted with a loss, these are the runs still to be answered for."""
    if hold.is_automatic:
        statuses = ["stuck"] if hold.lifted_at else list(OPEN)
        statuses = [] if hold.nothing_lost else statuses
        return await _runs(db, await db.records(_COVERED, id=hold.id, statuses=statuses))
    if hold.lifted_at:
        return []
    context = context_at(db, hold.placed_at, holds=await in_force(db))
    found = await _runs(db, await db.records(_WAITING, holds=[each.id for each in context.holds]))
    return [each for each in found if gate.is_stopped_by(hold.id, RunChange.of(each, context))]


async def with_calls(db: Db, hold_id: str) -> Hold:
    hold = await get(db, hold_id)
    runs = (await _concerned(db, hold))[:MAX_PAGE]
    hold.calls = [call for record in runs for call in _open_calls(record)]
    if hold.lifted_at is None and hold.placed_by:
        hold.in_flight = await _in_flight(
            db, InForce(hold.id, tool=hold.tool, agent=hold.agent, tenant=hold.tenant)
        )
        hold.warnings = await _unknown_names(db, hold)
    return hold
