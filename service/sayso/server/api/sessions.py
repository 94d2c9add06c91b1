"""Routes for a session's history."""

from typing import Annotated

from litestar import Response, Router, delete, get, post
from litestar.params import FromPath, JSONBody, QueryParameter
from msgspec import to_builtins

from sayso.server import metrics
from sayso.server.http import Http, JsonResponse
from sayso.server.identity.guards import admin, reader_or_worker, worker
from sayso.server.parameters import Cursor, Limit, Tenant
from sayso.store.commands import erasure, histories
from sayso.store.queries import sessions
from sayso.store.queries.listing import Window
from sayso.wire.base import Page, member
from sayso.wire.sessions import (
    Items,
    NewItems,
    Replacement,
    Session,
    SummaryFailure,
    SummaryStart,
    SummaryTurn,
)

Newest = Annotated[
    int | None, QueryParameter(ge=0, le=2**31 - 1, description="Only the newest items.")
]


@get("/", guards=[reader_or_worker])
async def get_session(request: Http, session_id: FromPath[str], tenant: Tenant = None) -> Session:
    """Read a session's status, and ask whether it may be compacted."""
    name = request.session_named(session_id, tenant)
    return await request.read(sessions.get, name)


@get("/items", guards=[worker])
async def get_items(
    request: Http, session_id: FromPath[str], limit: Newest = None, tenant: Tenant = None
) -> Items:
    """Read the history. A session that has never been written is empty."""
    name = request.session_named(session_id, tenant)
    return await request.read(sessions.read, name, limit)


@post("/items", guards=[worker], status_code=200)
async def append_items(
    request: Http, session_id: FromPath[str], data: JSONBody[NewItems], tenant: Tenant = None
) -> Session:
    """Append to the history, creating the session.

    Refused while a run is open, or for an output without its call.
    """
    name = request.session_named(session_id, tenant)
    return await request.write(histories.append, name, data)


@post("/items/pop", guards=[worker], status_code=200)
async def pop_item(request: Http, session_id: FromPath[str], tenant: Tenant = None) -> Items:
    """Remove the newest item and return it."""
    name = request.session_named(session_id, tenant)
    return await request.write(histories.pop, name)


@delete("/items", guards=[worker], status_code=200)
async def clear_items(request: Http, session_id: FromPath[str], tenant: Tenant = None) -> Session:
    """Empty the history."""
    name = request.session_named(session_id, tenant)
    return await request.write(histories.clear, name)


@post(
    "/compaction",
    guards=[worker],
    status_code=200,
    opt={"or_later": "A run is under way. The replacement is applied as that run ends."},
)
async def compact_session(
    request: Http, session_id: FromPath[str], data: JSONBody[Replacement], tenant: Tenant = None
) -> Response[Session]:
    """Replace the history, or its start, in one step.

    Without `through`, it is refused while a run or a group is open, or if the history has changed.
    With it, it is refused only if those items have changed, or a call of no run is open.
    """
    name = request.session_named(session_id, tenant)
    session = await request.write(histories.compact, name, data)
    is_waiting = member(to_builtins(session), "compaction", "is_waiting")
    return JsonResponse(session, status_code=202 if is_waiting else 200)


@post("/compaction/start", guards=[worker], status_code=200)
async def start_summary(
    request: Http, session_id: FromPath[str], data: JSONBody[SummaryStart], tenant: Tenant = None
) -> SummaryTurn:
    """Ask for the turn to make a summary, so that two workers do not pay for the same one."""
    name = request.session_named(session_id, tenant)
    return await request.write(histories.start_summary, name, data)


@post("/compaction/failure", guards=[worker], status_code=200)
async def fail_summary(
    request: Http, session_id: FromPath[str], data: JSONBody[SummaryFailure], tenant: Tenant = None
) -> Session:
    """Say why no summary came. The next turn to make one is granted only after a while."""
    name = request.session_named(session_id, tenant)
    session = await request.write(histories.fail_summary, name, data)
    if data.error is not None:
        metrics.compaction_failures.inc()
    return session


@post("/repair", guards=[admin], status_code=200)
async def repair_session(
    request: Http, session_id: FromPath[str], tenant: Tenant = None
) -> Session:
    """Close open calls that belong to no open run.

    Their outcome is unknown unless a journal has it.
    """
    name = request.session_named(session_id, tenant)
    return await request.write(histories.repair, name)


@delete("/", guards=[admin], status_code=200)
async def erase_session(request: Http, session_id: FromPath[str], tenant: Tenant = None) -> Session:
    """Erase an idle session's history, and the content of its runs."""
    name = request.session_named(session_id, tenant)
    return await request.transact(erasure.erase_conversation, name)


@get("/", guards=[reader_or_worker])
async def list_sessions(
    request: Http, tenant: Tenant = None, cursor: Cursor = None, limit: Limit = 50
) -> Page[Session]:
    """List sessions, newest first."""
    window = Window(cursor=cursor, limit=limit, newest_first=True)
    return await request.read(sessions.search, window, tenant=tenant)


_one_session = Router(
    "/{session_id:str}",
    route_handlers=[
        get_session,
        get_items,
        append_items,
        pop_item,
        clear_items,
        compact_session,
        start_summary,
        fail_summary,
        repair_session,
        erase_session,
    ],
)
router = Router("/sessions", tags=["Sessions"], route_handlers=[list_sessions, _one_session])
