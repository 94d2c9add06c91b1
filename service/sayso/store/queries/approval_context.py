"""What a reviewer needs beside a call to judge it."""

import asyncio

from sayso.domain.approvals.argument_fields import defaults_of
from sayso.domain.formats import snapshots
from sayso.store.content.large_values import opened
from sayso.store.core.load import APPROVAL, load
from sayso.store.core.rows import LegRow
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement, columns
from sayso.store.queries import approvals
from sayso.store.queries.listing import Window
from sayso.wire.approvals import ApprovalContext
from sayso.wire.base import MAX_CALLS
from sayso.wire.facts import subject_of

_MOST_UTTERANCES = 200
_MOST_ON_A_SUBJECT = 20
# Only the newest snapshot is sure to be kept, and it holds the earlier turns too.
_NEXT_SNAPSHOT = Statement(
    "the snapshot of a pause, or a later one",
    f"""SELECT {columns(LegRow, "legs")} FROM legs
        WHERE run_id = :run_id AND leg >= :leg AND snapshot IS NOT NULL ORDER BY leg LIMIT 1""",
)


async def of_approval(db: Db, approval_id: str) -> ApprovalContext:
    record = (await load(db, APPROVAL.of(approval_id=approval_id))).run
    approval = record.approvals[approval_id]
    call = approval.known_call
    row = await db.row(LegRow, _NEXT_SNAPSHOT, run_id=approval.run_id, leg=approval.leg)
    leg = await opened(db, row.value) if row else None
    said = await asyncio.to_thread(
        snapshots.said_before, call.as_asked, leg.snapshot if leg else None
    )
    pause = await approvals.search(
        db, Window(limit=MAX_CALLS), run_id=approval.run_id, leg=approval.leg
    )
    same_subject = []
    if subject_of(call.facts):
        newest = Window(limit=_MOST_ON_A_SUBJECT + 1, newest_first=True)
        same_subject = (await approvals.search(db, newest, same_subject_as=approval_id)).items
    omitted = max(len(said) - _MOST_UTTERANCES, 0)
    return ApprovalContext(
        description=call.description,
        parameters=call.parameters,
        defaults=defaults_of(call),
        conversation=said[omitted:],
        omitted=omitted,
        siblings=[each for each in pause.items if each.id != approval_id],
        same_subject=[each for each in same_subject if each.id != approval_id],
        metadata=record.run.details.metadata,
    )
