"""Routes for API keys."""

from litestar import Router, delete, get, patch, post
from litestar.params import FromPath, JSONBody

from sayso.server.http import Http
from sayso.server.identity.guards import admin, admin_or_auditor
from sayso.server.parameters import Cursor, Limit
from sayso.store.identity import keys
from sayso.store.queries.listing import Window
from sayso.wire.base import Page
from sayso.wire.keys import Key, KeyChange, KeyRotation, NewKey

_AT_ONCE = KeyRotation()


@post("/", guards=[admin])
async def create_key(request: Http, data: JSONBody[NewKey]) -> Key:
    """Create a key. Names are compared without case and never reused."""
    return await request.transact(keys.create, data)


@get("/", guards=[admin_or_auditor])
async def list_keys(request: Http, cursor: Cursor = None, limit: Limit = 50) -> Page[Key]:
    """List keys, without their secrets."""
    return await request.read(keys.search, Window(cursor=cursor, limit=limit))


@patch("/{name:str}", guards=[admin])
async def update_key(request: Http, name: FromPath[str], data: JSONBody[KeyChange]) -> Key:
    """Change a key's groups, agents or tenants. That holds from its next request."""
    return await request.transact(keys.update, name, data)


@post("/{name:str}/rotate", guards=[admin], status_code=200)
async def rotate_key(
    request: Http, name: FromPath[str], data: JSONBody[KeyRotation] = _AT_ONCE
) -> Key:
    """Replace a key's secret. The old one stops working at once, or after `overlap_seconds`."""
    return await request.transact(keys.rotate, name, data.overlap_seconds)


@delete("/{name:str}", guards=[admin], status_code=200)
async def revoke_key(request: Http, name: FromPath[str]) -> Key:
    """Revoke a key for good."""
    return await request.transact(keys.revoke, name)


router = Router(
    "/keys",
    tags=["Keys"],
    route_handlers=[create_key, list_keys, update_key, rotate_key, revoke_key],
)
