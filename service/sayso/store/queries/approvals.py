"""Reading and listing approvals."""

from functools import partial
from typing import Any, TypedDict, Unpack

from asyncpg import Record

from sayso.domain import views
from sayso.domain.caller import Caller
from sayso.domain.gate.holds import Hold
from sayso.errors import not_found
from sayso.store.content.vault import Vault
from sayso.store.core import records
from sayso.store.core.rows import ApprovalRow, StepRow
from sayso.store.db.connection import Db
from sayso.store.db.scope import is_visible
from sayso.store.db.statement import Statement, columns
from sayso.store.queries.finding import ANY, Finder, Wanted
from sayso.store.queries.listing import Equals, Listing, Window, by_tenant
from sayso.text import fold
from sayso.wire.approvals import Approval
from sayso.wire.base import Page


class Only(TypedDict, total=False):
    status: str | None
    run_id: str | None
    leg: int | None
    agent: str | None
    tool: str | None
    run_agent: str | None
    needs_me: bool
    same_subject_as: str


_LIST = Listing(
    name="list approvals",
    columns=f"""
        ({columns(ApprovalRow, "a")}) AS approval, {records.VOTES} AS votes,
        (SELECT ({columns(StepRow, "st", body="NULL::bytea")}) FROM steps st
         WHERE st.approval_id = a.id) AS step,
        (SELECT (requested_by, tenant_name, lease, status, cancel_requested, waits_for)
         FROM runs WHERE id = a.run_id) AS run,
        CASE WHEN a.status = 'approved' THEN {records.HOLDS} END AS holds""",
    source="approvals a",
    order="a.number",
    condition=is_visible("a", "run_agent"),
    size="length(a.call)",
    filters={
        "run_id": Equals("a.run_id", ":run_id"),
        "same_subject_as": Equals(
            "a.subject", "(SELECT subject FROM approvals WHERE id = :same_subject_as)"
        ),
        "leg": Equals("a.leg", ":leg"),
        **by_tenant("a.tenant"),
        "status": Equals("a.status", ":status"),
        "run_agent": Equals("a.run_agent", ":run_agent"),
        "agent": Equals("a.agent", ":agent"),
        "tool": Equals("a.tool", ":tool"),
        "person": f"""(a.groups = '{{}}' OR a.groups && :groups)
            AND coalesce(a.requester <> ALL (:names), true) AND NOT a.terms::jsonb ? 'confirm'
            AND coalesce(a.terms::jsonb -> 'via' ? :via, true)
            AND (a.terms::jsonb ? 'met_by_escalation' OR NOT EXISTS (
                SELECT FROM votes v WHERE v.approval_id = a.id
                AND (v.person = :person OR v.key = :name OR lower(v.voter) = :key)
                AND {records.VOTE_STILL_COUNTS} AND NOT EXISTS (
                    SELECT FROM unnest(a.groups) AS asked_for
                    WHERE asked_for = ANY (:groups) AND NOT {records.VOTE_HAS_GROUP})))""",
    },
)
_BY_ID = Statement(
    "approvals by id",
    f"""SELECT {_LIST.columns} FROM approvals a
        WHERE a.id = ANY (:ids) AND {is_visible("a", "run_agent")}""",
)
_FINDER = Finder(_LIST, "call")


def _view(reader: Caller, record: Record, vault: Vault) -> Approval:
    approval = records.read_approval(record["approval"], record["votes"], vault)
    run = views.RunOfCall(*record["run"])
    # The run learns of a hold only when a worker asks for it.
    for hold in (Hold(*each) for each in record["holds"] or ()):
        if hold.stops([approval.tool], [approval.agent, approval.run_agent], approval.tenant):
            run.waits_for = hold.id
    step = StepRow(*record["step"]).value(vault) if record["step"] else None
    return views.approval(approval, step, reader=reader, run=run)


async def by_id(db: Db, ids: list[str]) -> dict[str, Approval]:
    records = await db.records(_BY_ID, ids=ids)
    shown = (_view(db.caller, record, db.vault) for record in records)
    return {each.id: each for each in shown}


async def get(db: Db, approval_id: str) -> Approval:
    if (found := (await by_id(db, [approval_id])).get(approval_id)) is None:
        raise not_found("approval", approval_id)
    return found


def _filters(db: Db, only: Only) -> dict[str, Any]:
    filters: dict[str, Any] = dict(only)
    if filters.pop("needs_me", False):
        caller = db.caller
        filters |= {
            "status": "none" if caller.role == "auditor" else "pending",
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
    return await found.read(db, partial(_view, db.caller))


async def count(db: Db, wanted: Wanted = ANY, **only: Unpack[Only]) -> int:
    return await _FINDER.count(db, wanted, **_filters(db, only))
