"""Routes for a session's history."""

from typing import Annotated

from litestar import Router, delete, get, post
from litestar.params import FromPath, JSONBody, QueryParameter

from sayso.server.http import Http
from sayso.server.identity.guards import admin, staff_or_worker, worker
from sayso.store.commands import erasure, histories
from sayso.store.queries import sessions
from sayso.wire.sessions import Items, NewItems, Replacement, Session

Newest = Annotated[
    int | None, QueryParameter(ge=0, le=2**31 - 1, description="Only the newest items.")
]


@get("/", guards=[staff_or_worker])
async def get_session(request: Http, session_id: FromPath[str]) -> Session:
    """Read a session's status, and ask whether it may be compacted."""
    return await request.read(sessions.get, session_id)


@get("/items", guards=[worker])
async def get_items(request: Http, session_id: FromPath[str], limit: Newest = None) -> Items:
    """Read the history. A session that has never been written is empty."""
    return await request.read(sessions.read, session_id, limit)


@post("/items", guards=[worker], status_code=200)
async def append_items(
    request: Http, session_id: FromPath[str], data: JSONBody[NewItems]
) -> Session:
    """Append to the history, creating the session.

    Refused while a run is open, or for an output without its call.
    """
    return await request.write(histories.append, session_id, data)


@post("/items/pop", guards=[worker], status_code=200)
async def pop_item(request: Http, session_id: FromPath[str]) -> Items:
    """Remove the newest item and return it."""
    return await request.write(histories.pop, session_id)


@delete("/items", guards=[worker], status_code=200)
async def clear_items(request: Http, session_id: FromPath[str]) -> Session:
    """Empty the history."""
    return await request.write(histories.clear, session_id)


@post("/compaction", guards=[worker], status_code=200)
async def compact_session(
    request: Http, session_id: FromPath[str], data: JSONBody[Replacement]
) -> Session:
    """Replace the history in one step.

    Refused while a run or a group is open, or if the history has changed.
    """
    return await request.write(histories.compact, session_id, data)


@post("/repair", guards=[admin], status_code=200)
async def repair_session(request: Http, session_id: FromPath[str]) -> Session:
    """Close open calls that belong to no open run.

    Their outcome is unknown unless a journal has it.
    """
    return await request.write(histories.repair, session_id)


@delete("/", guards=[admin], status_code=200)
async def erase_session(request: Http, session_id: FromPath[str]) -> Session:
    """Erase an idle session's history, and the content of its runs."""
    return await request.write(erasure.erase_session, session_id)


router = Router(
    "/sessions/{session_id:str}",
    tags=["Sessions"],
    route_handlers=[
        get_session,
        get_items,
        append_items,
        pop_item,
        clear_items,
        compact_session,
        repair_session,
        erase_session,
    ],
)
