"""Routes for holds."""

from typing import Annotated

from litestar import Router, get, post
from litestar.params import FromPath, JSONBody, QueryParameter

from sayso.server.http import Http
from sayso.server.identity.guards import admin, reader_or_worker, reviewer
from sayso.server.parameters import Cursor, Limit
from sayso.store.commands import holds as commands
from sayso.store.queries import holds
from sayso.store.queries.listing import Window
from sayso.wire.base import Page
from sayso.wire.holds import Hold, Lift, NewHold

All = Annotated[bool, QueryParameter(description="Also those that have been lifted.")]
_NO_COMMENT = Lift()


@post("/", guards=[reviewer])
async def place_hold(request: Http, data: JSONBody[NewHold]) -> Hold:
    """Stop calls. Once this has answered, no matching call starts, and no decision is lost."""
    return await request.write(commands.place, data)


@get("/", guards=[reader_or_worker])
async def list_holds(
    request: Http, all: All = False, cursor: Cursor = None, limit: Limit = 50
) -> Page[Hold]:
    """List the holds in force, newest first."""
    window = Window(cursor=cursor, limit=limit, newest_first=True)
    return await request.read(holds.search, window, with_lifted=all)


@get("/{hold_id:str}", guards=[reader_or_worker])
async def get_hold(request: Http, hold_id: FromPath[str]) -> Hold:
    """Read a hold, with the calls that wait for it."""
    return await request.read(holds.with_calls, hold_id)


@post("/{hold_id:str}/lift", guards=[admin], status_code=200)
async def lift_hold(
    request: Http, hold_id: FromPath[str], data: JSONBody[Lift] = _NO_COMMENT
) -> Hold:
    """Lift a hold. The runs that waited for it go on by themselves."""
    return await request.write(commands.lift, hold_id, data)


router = Router(
    "/holds", tags=["Holds"], route_handlers=[place_hold, list_holds, get_hold, lift_hold]
)
