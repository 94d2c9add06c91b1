"""Routes for the people who decide calls."""

from litestar import Router, get, post
from litestar.params import FromPath

from sayso.server.http import Http
from sayso.server.identity.guards import admin
from sayso.server.parameters import Cursor, Limit
from sayso.store.identity import people
from sayso.store.queries.listing import Window
from sayso.wire.base import Page
from sayso.wire.keys import Person


@get("/")
async def list_people(request: Http, cursor: Cursor = None, limit: Limit = 50) -> Page[Person]:
    """List those who have signed in, or hold a reviewer or admin key."""
    return await request.read(people.search, Window(cursor=cursor, limit=limit))


@post("/{name:str}/disable", status_code=200)
async def disable_person(request: Http, name: FromPath[str]) -> Person:
    """Disable a person.

    Their sign-ins end, their key stops, and their votes on pending calls are void.
    """
    return await request.transact(people.set_disabled, name, disabled=True)


@post("/{name:str}/enable", status_code=200)
async def enable_person(request: Http, name: FromPath[str]) -> Person:
    """Let a person in again. Their earlier votes stay void."""
    return await request.transact(people.set_disabled, name, disabled=False)


router = Router(
    "/people",
    tags=["People"],
    guards=[admin],
    route_handlers=[list_people, disable_person, enable_person],
)
