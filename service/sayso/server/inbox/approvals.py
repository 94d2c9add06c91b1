"""The pages about calls that need a decision."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, Literal

from litestar import Response, get, post
from litestar.params import FromQuery
from litestar.response import Stream

from sayso.domain.approvals import spreadsheet
from sayso.errors import ApiError
from sayso.server import wording
from sayso.server.http import WATCHES, Http, JsonResponse
from sayso.server.inbox.access import form_as, from_script, reader, redirect, reviewer
from sayso.server.inbox.filters import Filters
from sayso.server.inbox.live import live_page
from sayso.store.commands import votes
from sayso.store.db.connection import Db
from sayso.store.queries import approvals, lookup
from sayso.store.queries.listing import Window
from sayso.wire.approvals import Approval, ApprovalStatus, Approve, Reject
from sayso.wire.base import MAX_PAGE, Page

View = ApprovalStatus | Literal["mine", "all"]


@dataclass(frozen=True, kw_only=True)
class _Queue:
    """The counts are under the same filters as the page."""

    page: Page[Approval]
    mine: int
    pending: int
    total: int


def _only(view: View, filters: Filters) -> approvals.Only:
    named: approvals.Only = {"agent": filters.given.get("agent"), "tool": filters.given.get("tool")}
    if view == "mine":
        return {**named, "needs_me": True}
    return {**named, "status": None if view == "all" else view}


async def _read_queue(db: Db, view: View, filters: Filters) -> _Queue:
    filters = await filters.as_stored(db)
    wanted = filters.wanted
    counts = {
        "mine": await approvals.count(db, wanted, **_only("mine", filters)),
        "pending": await approvals.count(db, wanted, **_only("pending", filters)),
    }
    shown = _only(view, filters)
    # Waiting calls come oldest first, so that arrivals join at the end and move nothing.
    window = Window(cursor=filters.cursor, newest_first=view not in counts)
    return _Queue(
        page=await approvals.search(db, window, wanted, **shown),
        total=counts[view] if view in counts else await approvals.count(db, wanted, **shown),
        **counts,
    )


@get("/", guards=[reader], opt=WATCHES)
async def queue_page(request: Http, status: FromQuery[View] = "mine") -> Response[Any]:
    filters = Filters.of(request, "/")
    if status == "mine" and request.caller.role == "auditor":
        status = "all"

    async def values(queue: _Queue) -> dict[str, Any]:
        # The script leaves the filters alone, so it needs no suggestions.
        names = None if "seen" in request.query_params else await request.read(lookup.names)
        return {"queue": queue, "view": status, "filters": filters, "names": names}

    return await live_page(
        request,
        "queue.html",
        look=lambda: request.read_shared(_read_queue, status, filters),
        values=values,
    )


@get("/approvals.csv", guards=[reader])
async def download(request: Http, status: FromQuery[View] = "all") -> Stream:
    """The whole list under its filters, oldest first. A failure on the way breaks the download."""
    filters = await request.read(Filters.of(request, "/").as_stored)
    wanted = filters.wanted

    async def read(cursor: str | None) -> Page[Approval]:
        window = Window(cursor=cursor, limit=MAX_PAGE)
        return await request.read(approvals.search, window, wanted, **_only(status, filters))

    async def lines(page: Page[Approval]) -> AsyncIterator[bytes]:
        yield spreadsheet.heading()
        while True:
            yield await asyncio.to_thread(spreadsheet.rows, page.items)
            if page.next_cursor is None:
                return
            await request.identify_again()
            page = await read(page.next_cursor)

    headers = {"content-disposition": 'attachment; filename="approvals.csv"'}
    return Stream(lines(await read(None)), media_type="text/csv", headers=headers)


def _as_row(approval: Approval) -> dict[str, str]:
    """What a row of the queue becomes."""
    waits_for_others = approval.status == "pending" and not approval.can.approve
    status = "voted" if waits_for_others else approval.status
    return {"id": approval.id, "status": status, "text": wording.about_call(approval).badge}


@get("/standings", guards=[reader], opt=WATCHES)
async def standings(request: Http) -> Response[Any]:
    """For rows that a page still shows, but that its list no longer has."""
    ids = request.query_params.getall("id", [])[:MAX_PAGE]
    found = await request.read_shared(approvals.by_id, ids)
    return JsonResponse([_as_row(each) for each in found.values()])


@post("/decide", guards=[reviewer])
async def decide(request: Http) -> Response[Any]:
    """Each `call` is a stake: an approval's id, and the digest and effect that the page showed."""
    form = await request.form()
    calls = form.getall("call", [])
    kind = {"approve": Approve, "reject": Reject}.get(form.get("action", ""))
    if kind is None or not 0 < len(calls) <= MAX_PAGE or any("\0" in str(each) for each in calls):
        raise ApiError(
            "invalid_request", f"Choose 1 to {MAX_PAGE} calls, and approve or reject them."
        )
    outcomes = []
    for call in calls:
        id, _, seen = str(call).partition(":")
        digest, _, effect = seen.partition(":")
        try:
            vote = await form_as(request, kind, digest=digest, may_settle=effect != "counts")
            approval = await request.write(votes.vote, id, vote)
            wording.require_words_kept(approval, vote)
            outcomes.append(_as_row(approval))
        except ApiError as error:
            if not from_script(request):
                raise
            outcomes.append(
                {
                    "id": id,
                    "status": error.extra.get("approval_status", "pending"),
                    "error": error.detail,
                    "code": error.code,
                }
            )
    return (
        JsonResponse(outcomes, status_code=200)
        if from_script(request)
        else redirect(f"/approvals/{id}")
    )


handlers = (queue_page, download, standings, decide)
