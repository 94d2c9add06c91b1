"""A run as people read it: what was asked, each call, and what else happened."""

import asyncio
import math
from dataclasses import dataclass
from datetime import datetime

from msgspec import Struct

from sayso.domain import views
from sayso.domain.change import Resolution
from sayso.domain.formats import snapshots
from sayso.store.content.large_values import opened
from sayso.store.core.rows import LegRow, StepRow
from sayso.store.db.connection import Db
from sayso.store.db.scope import is_visible
from sayso.store.db.statement import Statement, columns
from sayso.store.queries import approvals, events
from sayso.wire.approvals import Approval
from sayso.wire.events import Event
from sayso.wire.runs import Run
from sayso.wire.steps import Step

PAGE = 50


def _paged(name: str, entries: str) -> Statement:
    return Statement(
        name,
        f"""SELECT id, at, count(*) OVER () AS total
            FROM ({entries}) AS entries (id, at, rank, number)
            ORDER BY at, rank, number OFFSET :skipped LIMIT {PAGE}""",
    )


_STEPS = "SELECT id, started_at, 1, number FROM steps WHERE run_id = :run_id"
_EVENTS = "SELECT id, created_at, 2, sequence FROM events WHERE run_id = :run_id"
_STORY = _paged(
    "a run's story",
    f"""SELECT id, created_at, 3, number FROM approvals WHERE run_id = :run_id
        UNION ALL {_STEPS} AND kind = 'tool' AND approval_id IS NULL
        UNION ALL {_EVENTS} AND type IN ('run.stuck', 'run.resolved', 'run.cancel_requested',
                                              'run.cancelled', 'run.erased', 'run.held',
                                              'approval.escalated')""",
)
_LOG = _paged("a run's steps and events", f"{_STEPS} UNION ALL {_EVENTS}")
_NAMED_STEPS = Statement(
    "steps by their id or their approval's",
    f"""SELECT {columns(StepRow, "steps")} FROM steps
        WHERE id = ANY (:ids) OR approval_id = ANY (:ids) ORDER BY started_at, number""",
)
_RESOLUTIONS = Statement(
    "what admins chose for a run",
    """SELECT actor, data::json ->> 'action' AS action, data::json ->> 'step_id' AS step_id,
              created_at
       FROM events WHERE run_id = :run_id AND type = 'run.resolved' ORDER BY sequence""",
)
_FIRST_LEG = Statement(
    "a run's first leg",
    f"SELECT {columns(LegRow, 'legs')} FROM legs WHERE run_id = :run_id ORDER BY leg LIMIT 1",
)
_REVISION = Statement("a run's revision", "SELECT revision FROM runs WHERE id = :run_id")
_LEASE = Statement("a run's lease", "SELECT lease FROM runs WHERE id = :run_id")
_VISIBLE = is_visible("runs")
_NEIGHBOUR = """(
    SELECT id FROM runs WHERE session_id = ANY (ARRAY[r.session_id]) AND number {side} r.number
    AND {visible}
    ORDER BY session_id {direction}, number {direction} LIMIT 1)"""
_NEIGHBOURS = Statement(
    "a run's neighbours in its session",
    f"""SELECT {_NEIGHBOUR.format(side="<", direction="DESC", visible=_VISIBLE)} AS earlier,
               {_NEIGHBOUR.format(side=">", direction="ASC", visible=_VISIBLE)} AS later
        FROM runs r WHERE id = :run_id""",
)


class Neighbours(Struct):
    earlier: str | None
    later: str | None


@dataclass(frozen=True, kw_only=True)
class Start:
    at: datetime
    # The admin who allowed it. None for a first start, and for a tool that may repeat by itself.
    allowed_by: str | None


@dataclass(frozen=True, kw_only=True)
class Execution:
    step: Step
    starts: list[Start]
    # The latest thing that an admin said of it.
    resolution: Resolution | None


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A call that needed a decision, with its execution if it has one; a step; or an event."""

    at: datetime
    approval: Approval | None
    execution: Execution | None
    event: Event | None


@dataclass(frozen=True, kw_only=True)
class Chapter:
    entries: list[Entry]
    pages: int


def _execution(step: Step, resolutions: list[Resolution]) -> Execution:
    about_it = [each for each in resolutions if each.step_id == step.id]
    starts = []
    for at in [*step.earlier_starts, step.started_at]:
        before = [each for each in about_it if each.created_at < at]
        is_allowed = before and before[-1].action == "retry"
        starts.append(Start(at=at, allowed_by=before[-1].actor if is_allowed else None))
    return Execution(step=step, starts=starts, resolution=about_it[-1] if about_it else None)


async def resolutions_of(db: Db, run_id: str) -> list[Resolution]:
    return await db.rows(Resolution, _RESOLUTIONS, run_id=run_id)


async def executions(db: Db, run_id: str, ids: list[str]) -> dict[str, Execution]:
    """By those of `ids` that name a step or an approval that has one."""
    rows = await db.rows(StepRow, _NAMED_STEPS, ids=ids)
    steps = await opened(db, lambda vault: [row.value(vault) for row in rows])
    resolutions = await resolutions_of(db, run_id)
    lease = await db.value(_LEASE, run_id=run_id)
    found: dict[str, Execution] = {}
    for step in steps:
        execution = _execution(
            views.step_for_staff(step, db.caller, current_lease=lease), resolutions
        )
        found |= {id: execution for id in (step.id, step.approval_id) if id in ids}
    return found


async def calls_to_resolve(db: Db, run: Run) -> list[Execution]:
    """A stuck run's calls in doubt, and those that an admin has answered for, which can be
    corrected. An answer changes no call's place among them.
    """
    if not run.steps_in_doubt:
        return []
    resolutions = await resolutions_of(db, run.id)
    ids = {each.step_id for each in resolutions if each.step_id} | {*run.steps_in_doubt}
    return [
        each
        for each in (await executions(db, run.id, list(ids))).values()
        if each.step.leg == run.leg and (each.step.resolution or each.step.status == "started")
    ]


async def chapter(db: Db, run: Run, *, page: int, in_detail: bool) -> Chapter:
    """`page` counts from 1. In detail, every step and event is an entry, and no approval is."""
    statement = _LOG if in_detail else _STORY
    records = await db.records(statement, run_id=run.id, skipped=(page - 1) * PAGE)
    ids = [record["id"] for record in records]
    calls = await approvals.by_id(db, ids)
    executed = await executions(db, run.id, ids)
    happened = await events.by_id(db, ids)
    entries = [
        Entry(at=at, approval=calls.get(id), execution=executed.get(id), event=happened.get(id))
        for id, at, _ in records
    ]
    return Chapter(entries=entries, pages=math.ceil(records[0]["total"] / PAGE) if records else 1)


async def asked(db: Db, run: Run) -> list[str]:
    """What the user said to begin this run. Empty if that is erased."""
    row = await db.row(LegRow, _FIRST_LEG, run_id=run.id)
    if row is None:
        return []
    return await asyncio.to_thread(snapshots.first_request, await opened(db, row.value))


async def neighbours(db: Db, run: Run) -> Neighbours | None:
    return await db.row(Neighbours, _NEIGHBOURS, run_id=run.id)


async def revision(db: Db, run_id: str) -> int:
    """It rises whenever anything in the story changes."""
    number: int = await db.value(_REVISION, run_id=run_id)
    return number
