"""Approvals: reading them, and voting."""

from asyncpg import Record

from sayso.domain import views, voting
from sayso.errors import not_found
from sayso.store import records
from sayso.store.connection import Db
from sayso.store.listing import Listing, Window
from sayso.store.load import Loaded, Target
from sayso.store.perform import Decided, perform
from sayso.store.rows import ApprovalRow, StepRow
from sayso.store.statement import columns
from sayso.wire.approvals import Approval, Approve
from sayso.wire.base import Page

_LIST = Listing(
    name="list approvals",
    columns=f"""
        ({columns(ApprovalRow, "a")}) AS approval, {records.VOTES} AS votes,
        (SELECT ({columns(StepRow, "st", body="NULL::bytea")}) FROM steps st
         WHERE st.approval_id = a.id) AS step,
        (SELECT (requested_by, lease) FROM runs WHERE id = a.run_id) AS run""",
    source="approvals a",
    order="a.number",
    filters={
        "id": "a.id = :id",
        "run_id": "a.run_id = :run_id",
        "leg": "a.leg = :leg",
        "status": "a.status = :status",
        "agent": "a.agent = :agent",
        "tool": "a.tool = :tool",
    },
)


def _view(db: Db, record: Record) -> Approval:
    requested_by, lease = record["run"]
    return views.approval(
        records.read_approval(record["approval"], record["votes"], db.vault),
        StepRow(*record["step"]).value(db.vault) if record["step"] else None,
        requested_by=requested_by,
        current_lease=lease,
    )


async def get(db: Db, approval_id: str) -> Approval:
    found = await _LIST.page(db, Window(), id=approval_id)
    if not found.records:
        raise not_found("approval", approval_id)
    return _view(db, found.records[0])


async def search(
    db: Db,
    window: Window,
    *,
    status: str | None = None,
    run_id: str | None = None,
    leg: int | None = None,
    agent: str | None = None,
    tool: str | None = None,
) -> Page[Approval]:
    found = await _LIST.page(
        db, window, status=status, run_id=run_id, leg=leg, agent=agent, tool=tool
    )
    return Page([_view(db, record) for record in found.records], found.next_cursor)


async def vote(db: Db, approval_id: str, body: Approve) -> Approval:
    def decide(loaded: Loaded) -> Decided[Approval]:
        change = voting.vote(loaded.run, loaded.occasion, approval_id, body)
        (reply,) = views.approvals(change, [change.approvals[approval_id]])
        return Decided(changes=[change], reply=reply)

    return await perform(db, Target.approval(approval_id), decide)
