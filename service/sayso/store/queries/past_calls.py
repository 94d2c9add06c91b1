"""Stored calls with all that rules see of them, for trying rules out."""

import asyncio
from dataclasses import dataclass
from datetime import datetime

from sayso.domain.approvals.approval import Approval
from sayso.domain.rules.origin import Origin
from sayso.store.core.rows import ApprovalRow, RunRow
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement, columns

_MOST_OPEN = 10_000
_RUN = columns(
    RunRow, "r", outcome="NULL::bytea", queued_behind="NULL::text", session_name="NULL::text"
)
_SELECT = f"""SELECT ({columns(ApprovalRow, "a")}) AS approval,
                     (SELECT ({_RUN}) FROM runs r WHERE r.id = a.run_id) AS run
              FROM approvals a WHERE a.call IS NOT NULL"""
_BY_NUMBER = Statement("calls by number", f"{_SELECT} AND number = ANY (:numbers) ORDER BY number")
# A call that was asked again counts once.
_NEWEST = Statement(
    "the newest calls of a period",
    """SELECT number, call IS NULL AS is_erased FROM approvals WHERE replaced_by IS NULL
       AND created_at >= coalesce(:since::timestamptz, '-infinity')
       AND created_at < coalesce(:until::timestamptz, 'infinity')
       ORDER BY created_at DESC, number DESC LIMIT :limit""",
)
_OPEN = Statement(
    "calls that may yet start",
    f"""{_SELECT} AND a.status IN ('pending', 'approved') AND a.replaced_by IS NULL
        AND a.run_id = ANY (ARRAY(SELECT id FROM runs
                                  WHERE status = ANY ('{{running,paused,ready,stuck}}')
                                  LIMIT {_MOST_OPEN}))
        AND (SELECT true FROM steps WHERE approval_id = a.id) IS NULL LIMIT {_MOST_OPEN}""",
)


@dataclass(frozen=True, kw_only=True)
class PastCall:
    approval: Approval
    origin: Origin


async def _read(db: Db, statement: Statement, **arguments: object) -> list[PastCall]:
    found = await db.records(statement, **arguments)
    return await asyncio.to_thread(
        lambda: [
            PastCall(
                approval=ApprovalRow(*record["approval"]).value(db.vault, votes=[]),
                origin=Origin.of(RunRow(*record["run"]).value(db.vault)),
            )
            for record in found
        ]
    )


@dataclass(frozen=True, kw_only=True)
class Period:
    # Of the calls that can be read, oldest first.
    numbers: list[int]
    erased: int
    has_older: bool


async def newest(db: Db, limit: int, *, since: datetime | None, until: datetime | None) -> Period:
    found = await db.records(_NEWEST, limit=limit + 1, since=since, until=until)
    numbers = [number for number, is_erased in reversed(found[:limit]) if not is_erased]
    return Period(
        numbers=numbers, erased=len(found[:limit]) - len(numbers), has_older=len(found) > limit
    )


async def numbered(db: Db, numbers: list[int]) -> list[PastCall]:
    return await _read(db, _BY_NUMBER, numbers=numbers)


async def still_open(db: Db) -> list[PastCall]:
    return await _read(db, _OPEN)
