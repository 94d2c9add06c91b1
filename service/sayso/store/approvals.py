"""Approvals: reading them, and voting."""

from typing import Any, TypedDict, Unpack

from asyncpg import Record

from sayso.domain import correcting, views, voting
from sayso.domain.change import RunChange
from sayso.errors import not_found
from sayso.store import policies, records
from sayso.store.connection import Db
from sayso.store.finding import ANY, Finder, Wanted
from sayso.store.listing import Listing, Window
from sayso.store.load import Loaded, Target
from sayso.store.perform import Decided, perform
from sayso.store.rows import ApprovalRow, StepRow
from sayso.store.statement import columns
from sayso.text import fold
from sayso.wire.approvals import Answer, Approval, Approve, Edit
from sayso.wire.base import Page


class Only(TypedDict, total=False):
    status: str | None
    run_id: str | None
    leg: int | None
    agent: str | None
    tool: str | None
    run_agent: str | None
    needs_me: bool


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
        "ids": "a.id = ANY (:ids)",
        "id": "a.id = :id",
        "run_id": "a.run_id = :run_id",
        "leg": "a.leg = :leg",
        "status": "a.status = :status",
        "run_agent": "a.run_agent = :run_agent",
        "agent": "a.agent = :agent",
        "tool": "a.tool = :tool",
        "visible_agents": "a.run_agent = ANY (:visible_agents)",
        "person": f"""(a.groups = '{{}}' OR a.groups && :groups)
            AND coalesce(a.requester <> ALL (:names), true) AND NOT a.terms::jsonb ? 'confirm'
            AND coalesce(a.terms::jsonb -> 'via' ? :via, true)
            AND (a.terms::jsonb ? 'met_by_escalation' OR NOT EXISTS (
                SELECT FROM votes v WHERE v.approval_id = a.id
                AND (v.person = :person OR v.key = :name OR lower(v.voter) = :key)
                AND NOT v.outdated AND {records.REVOKED_AT} IS NULL))""",
    },
)
_FINDER = Finder(_LIST, "call")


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


async def by_id(db: Db, ids: list[str]) -> dict[str, Approval]:
    found = await _LIST.page(db, Window(limit=len(ids)), ids=ids, visible_agents=db.caller.agents)
    return {view.id: view for view in (_view(db, record) for record in found.records)}


def _filters(db: Db, only: Only) -> dict[str, Any]:
    filters = {**only, "visible_agents": db.caller.agents}
    if filters.pop("needs_me", False):
        caller = db.caller
        filters |= {
            "status": "pending",
            "person": caller.person or fold(caller.name),
            "name": fold(caller.name),
            "names": caller.names,
            "key": caller.key,
            "groups": caller.groups,
            "via": caller.via,
        }
    return filters


async def search(
    db: Db, window: Window, wanted: Wanted = ANY, **only: Unpack[Only]
) -> Page[Approval]:
    if only.get("needs_me") and only.get("status") not in (None, "pending"):
        return Page([])
    found = await _FINDER.page(db, window, wanted, **_filters(db, only))
    return Page([_view(db, record) for record in found.records], found.next_cursor)


async def count(db: Db, wanted: Wanted = ANY, **only: Unpack[Only]) -> int:
    return await _FINDER.count(db, wanted, **_filters(db, only))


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
