"""Routes for reading and deciding calls."""

from typing import Annotated

from litestar import Router, get, post
from litestar.params import FromPath, FromQuery, JSONBody, QueryParameter

from sayso.server.api import filters
from sayso.server.http import Http
from sayso.server.identity.guards import LOAD_CHECKS_KEY, reader, reviewer, reviewer_or_app
from sayso.server.parameters import Cursor, Limit, Moment, Tenant
from sayso.store.commands import votes
from sayso.store.db.connection import Db
from sayso.store.queries import approval_context, approvals, lookup
from sayso.store.queries.listing import Window
from sayso.wire.approvals import (
    Answer,
    Approval,
    ApprovalContext,
    ApprovalStatus,
    Approve,
    Edit,
    Reject,
)
from sayso.wire.base import Page

_YES = Approve()
_NO = Reject()


@get("/", guards=[reader])
async def list_approvals(
    request: Http,
    status: FromQuery[ApprovalStatus | None] = None,
    run_id: FromQuery[str | None] = None,
    agent: FromQuery[str | None] = None,
    tool: FromQuery[str | None] = None,
    run_agent: FromQuery[str | None] = None,
    needs_me: Annotated[
        bool,
        QueryParameter(
            description="Only pending calls that you may approve and have not voted on."
        ),
    ] = False,
    session_id: FromQuery[str | None] = None,
    tenant: Tenant = None,
    requested_by: filters.Requester = None,
    since: Moment = None,
    until: Moment = None,
    metadata: filters.Metadata = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Page[Approval]:
    """List approvals, oldest first. `agent` is the one that asked, which may be a sub-agent."""
    window = Window(cursor=cursor, limit=limit)
    wanted = filters.wanted(
        requested_by=requested_by,
        session_id=session_id,
        tenant=tenant,
        since=since,
        until=until,
        metadata=metadata,
    )

    async def search(db: Db) -> Page[Approval]:
        names = await lookup.as_stored(db, {"agent": agent, "tool": tool, "run_agent": run_agent})
        return await approvals.search(
            db,
            window,
            wanted,
            status=status,
            run_id=run_id and run_id.strip(),
            needs_me=needs_me,
            **names,
        )

    return await request.read(search)


@get("/{approval_id:str}", guards=[reader])
async def get_approval(request: Http, approval_id: FromPath[str]) -> Approval:
    """Read an approval."""
    return await request.read(approvals.get, approval_id)


@get("/{approval_id:str}/context", guards=[reader])
async def get_approval_context(request: Http, approval_id: FromPath[str]) -> ApprovalContext:
    """Read what surrounds a call.

    That is its tool, its defaults, the conversation and its siblings.
    """
    return await request.read(approval_context.of_approval, approval_id)


@post("/{approval_id:str}/approve", guards=[reviewer_or_app], status_code=200, opt=LOAD_CHECKS_KEY)
async def approve_call(
    request: Http, approval_id: FromPath[str], data: JSONBody[Approve] = _YES
) -> Approval:
    """Vote for the call. The same vote again changes nothing."""
    return await request.write(votes.vote, approval_id, data)


@post("/{approval_id:str}/reject", guards=[reviewer_or_app], status_code=200, opt=LOAD_CHECKS_KEY)
async def reject_call(
    request: Http, approval_id: FromPath[str], data: JSONBody[Reject] = _NO
) -> Approval:
    """Refuse the call. The run resumes, and the model reads that it was refused."""
    return await request.write(votes.vote, approval_id, data)


@post("/{approval_id:str}/edit", guards=[reviewer], status_code=200)
async def edit_call(request: Http, approval_id: FromPath[str], data: JSONBody[Edit]) -> Approval:
    """Correct the call's arguments, and vote for the result.

    A rule must list the fields as `editable`.
    """
    return await request.write(votes.edit, approval_id, data)


@post("/{approval_id:str}/answer", guards=[reviewer], status_code=200)
async def answer_call(
    request: Http, approval_id: FromPath[str], data: JSONBody[Answer]
) -> Approval:
    """Give the result in place of the tool. A rule must make the call `answerable`."""
    return await request.write(votes.answer, approval_id, data)


router = Router(
    "/approvals",
    tags=["Approvals"],
    route_handlers=[
        list_approvals,
        get_approval,
        get_approval_context,
        approve_call,
        reject_call,
        edit_call,
        answer_call,
    ],
)
