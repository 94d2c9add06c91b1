"""Approvals: reading them, and voting."""

from asyncpg import Record

from sayso.domain import correcting, views, voting
from sayso.domain.change import RunChange
from sayso.errors import not_found
from sayso.store import policies, records
from sayso.store.connection import Db
from sayso.store.listing import Listing, Window
from sayso.store.load import Loaded, Target
from sayso.store.perform import Decided, perform
from sayso.store.rows import ApprovalRow, StepRow
from sayso.store.statement import columns
from sayso.text import fold
from sayso.wire.approvals import Answer, Approval, Approve, Edit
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
        "run_agent": "a.run_agent = :run_agent",
        "agent": "a.agent = :agent",
        "tool": "a.tool = :tool",
        "visible_agents": "a.run_agent = ANY (:visible_agents)",
        "person": f"""(a.groups = '{{}}' OR a.groups && :groups)
            AND a.requester IS DISTINCT FROM :person AND NOT a.terms::jsonb ? 'confirm'
            AND coalesce(a.terms::jsonb -> 'via' ? :via, true)
            AND NOT EXISTS (SELECT FROM votes v WHERE v.approval_id = a.id AND v.person = :person
                            AND NOT v.outdated AND {records.REVOKED_AT} IS NULL)""",
    },
)


def _view(db: Db, record: Record) -> Approval:
    requested_by, lease = record["run"]
    return views.approval(
        records.read_approval(record["approval"], record["votes"], db.vault),
        StepRow(*record["step"]).value(db.vault) if record["step"] else None,
        reader=db.caller,
        requested_by=requested_by,
        current_lease=lease,
    )


async def get(db: Db, approval_id: str) -> Approval:
    found = await _LIST.page(db, Window(), id=approval_id, visible_agents=db.caller.agents)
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
    run_agent: str | None = None,
    needs_me: bool = False,
) -> Page[Approval]:
    if needs_me and status not in (None, "pending"):
        return Page([])
    found = await _LIST.page(
        db,
        window,
        run_agent=run_agent,
        person=fold(db.caller.name) if needs_me else None,
        groups=db.caller.groups,
        via=db.caller.via,
        visible_agents=db.caller.agents,
        status="pending" if needs_me else status,
        run_id=run_id,
        leg=leg,
        agent=agent,
        tool=tool,
    )
    return Page([_view(db, record) for record in found.records], found.next_cursor)


def _showing(change: RunChange, approval_id: str) -> Decided[Approval]:
    (reply,) = views.approvals(change, [change.approvals[approval_id]])
    return Decided(changes=[change], reply=reply)


async def vote(db: Db, approval_id: str, body: Approve) -> Approval:
    def decide(loaded: Loaded) -> Decided[Approval]:
        return _showing(voting.vote(loaded.run, loaded.occasion, approval_id, body), approval_id)

    return await perform(db, Target.approval(approval_id), decide)


async def edit(db: Db, approval_id: str, body: Edit) -> Approval:
    policy = await policies.get(db, (await get(db, approval_id)).policy_version or 0)

    def decide(loaded: Loaded) -> Decided[Approval]:
        change = correcting.edit(loaded.run, loaded.occasion, approval_id, body, policy.rules)
        return _showing(change, approval_id)

    db.is_heavy = True
    return await perform(db, Target.approval(approval_id), decide)


async def answer(db: Db, approval_id: str, body: Answer) -> Approval:
    def decide(loaded: Loaded) -> Decided[Approval]:
        return _showing(
            correcting.answer(loaded.run, loaded.occasion, approval_id, body), approval_id
        )

    return await perform(db, Target.approval(approval_id), decide)
