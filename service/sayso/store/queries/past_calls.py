"""Stored calls with all that rules see of them, for trying rules out."""

import asyncio
from dataclasses import dataclass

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
_NEWEST = Statement("the newest calls", f"{_SELECT} ORDER BY a.number DESC LIMIT :limit")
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


async def newest(db: Db, limit: int) -> list[PastCall]:
    """Newest first."""
    return await _read(db, _NEWEST, limit=limit)


async def still_open(db: Db) -> list[PastCall]:
    return await _read(db, _OPEN)
