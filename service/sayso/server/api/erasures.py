"""The route that erases a customer."""

from litestar import Router, post
from litestar.params import JSONBody

from sayso.server.http import Http
from sayso.server.identity.guards import admin
from sayso.store.commands import customers
from sayso.wire.erasures import Customer, Erasure


@post("/erasures", guards=[admin], status_code=200)
async def erase_customer(request: Http, data: JSONBody[Customer]) -> Erasure:
    """Erase a customer's content, name and session ids. Open runs are left alone."""
    return await request.read(customers.erase, data)


router = Router("/", tags=["Runs"], route_handlers=[erase_customer])
