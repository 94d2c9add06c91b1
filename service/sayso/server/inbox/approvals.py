"""The pages about calls that need a decision."""

import asyncio
from typing import Any, Literal
from urllib.parse import urlencode

from litestar import Response, get, post
from litestar.params import FromQuery

from sayso.errors import ApiError
from sayso.server import pages
from sayso.server.http import WATCHES, Http, JsonResponse
from sayso.server.inbox.access import form_as, from_script, page, redirect, reviewer
from sayso.store import approvals
from sayso.store.listing import Window
from sayso.wire.approvals import Approval, ApprovalStatus, Approve, Reject
from sayso.wire.base import MAX_PAGE, Page, checksum


async def _search(request: Http, status: str, agent: str, tool: str, cursor: str) -> Page[Approval]:
    """Pending calls come oldest first, so that arrivals join at the end and move nothing."""
    return await request.read_shared(
        approvals.search,
        Window(cursor=cursor, newest_first=status != "pending"),
        status=None if status == "all" else status,
        agent=agent.strip() or None,
        tool=tool.strip() or None,
    )


def _state(found: Page[Approval]) -> str:
    return checksum([(each.id, each.digest, each.groups, len(each.votes)) for each in found.items])[
        :16
    ]


@get("/", guards=[reviewer])
async def queue_page(
    request: Http,
    status: FromQuery[ApprovalStatus | Literal["all"]] = "pending",
    agent: FromQuery[str] = "",
    tool: FromQuery[str] = "",
    cursor: FromQuery[str] = "",
) -> Response[str]:
    found = await _search(request, status, agent, tool, cursor)
    filters = {"status": status, "agent": agent, "tool": tool}
    live = "/queue?" + urlencode(
        {"agent": agent, "tool": tool, "cursor": cursor, "seen": _state(found)}
    )
    more = found.next_cursor and "/?" + urlencode({**filters, "cursor": found.next_cursor})
    return page(request, "queue.html", found=found.items, more=more, live=live, **filters)


@get("/queue", guards=[reviewer], opt=WATCHES)
async def queue_changes(
    request: Http,
    agent: FromQuery[str] = "",
    tool: FromQuery[str] = "",
    cursor: FromQuery[str] = "",
    seen: FromQuery[str] = "",
) -> dict[str, str]:
    """The pending rows, once they differ from those that the page has."""

    async def look() -> Page[Approval]:
        await asyncio.sleep(0.2)  # a busy service changes far more often than anyone reads
        return await _search(request, "pending", agent, tool, cursor)

    found = await request.poll(25, look, lambda found: _state(found) != seen, lambda _: True)
    return {
        "seen": _state(found),
        "html": pages.render("rows.html", found=found.items, caller=request.caller),
    }


@post("/decide", guards=[reviewer])
async def decide(request: Http) -> Response[Any]:
    """Each `call` is an approval's id with the digest that the page showed."""
    form = await request.form()
    calls = form.getall("call", [])
    kind = {"approve": Approve, "reject": Reject}.get(form.get("action", ""))
    if kind is None or not 0 < len(calls) <= MAX_PAGE or any("\0" in str(each) for each in calls):
        raise ApiError(
            "invalid_request", f"Choose 1 to {MAX_PAGE} calls, and approve or reject them."
        )
    outcomes = []
    for call in calls:
        id, _, digest = str(call).partition(":")
        try:
            approval = await request.write(
                approvals.vote, id, await form_as(request, kind, digest=digest)
            )
            outcomes.append({"id": id, "status": approval.status, "text": pages.standing(approval)})
        except ApiError as error:
            if not from_script(request):
                raise
            outcomes.append(
                {
                    "id": id,
                    "status": error.extra.get("approval_status", "pending"),
                    "error": error.detail,
                }
            )
    return (
        JsonResponse(outcomes, status_code=200)
        if from_script(request)
        else redirect(f"/approvals/{id}")
    )


handlers = (queue_page, queue_changes, decide)
