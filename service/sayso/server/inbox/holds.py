"""The page of holds, and the forms that place and lift them."""

from typing import Any

from litestar import Response, get, post
from litestar.params import FromPath

from sayso.errors import ApiError
from sayso.server.http import WATCHES, Http
from sayso.server.inbox.access import admin, form_as, reader, redirect, reviewer
from sayso.server.inbox.live import live_page
from sayso.store.commands import holds as commands
from sayso.store.db.connection import Db
from sayso.store.queries import holds, lookup
from sayso.store.queries.listing import Window
from sayso.wire.holds import Hold, Lift, NewHold


async def _newest(db: Db) -> list[Hold]:
    newest = Window(newest_first=True)
    in_force = (await holds.search(db, newest)).items
    ever = (await holds.search(db, newest, with_lifted=True)).items
    return [*in_force, *(each for each in ever if each.lifted_at)]


@get("/holds", guards=[reader], opt=WATCHES)
async def holds_page(request: Http) -> Response[Any]:
    async def values(listed: list[Hold]) -> dict[str, Any]:
        return {"listed": listed, "names": await request.read(lookup.names)}

    return await live_page(
        request, "holds.html", look=lambda: request.read_shared(_newest), values=values
    )


@get("/holds/{hold_id:str}", guards=[reader], opt=WATCHES)
async def hold_page(request: Http, hold_id: FromPath[str]) -> Response[Any]:
    async def values(hold: Hold) -> dict[str, Any]:
        return {"hold": hold}

    return await live_page(
        request,
        "hold.html",
        look=lambda: request.read_shared(holds.with_calls, hold_id),
        values=values,
    )


@post("/holds", guards=[reviewer])
async def place_from_page(request: Http) -> Response[str]:
    new = await form_as(request, NewHold)
    if not (new.tool or new.agent or new.tenant or (await request.form()).get("everything")):
        raise ApiError(
            "invalid_request", "Name a tool, an agent or a tenant, or tick “every call”."
        )
    if (await request.form()).get("everything"):
        new = NewHold(new.reason)
    hold = await request.write(commands.place, new)
    return redirect(f"/holds/{hold.id}")


@post("/holds/{hold_id:str}/lift", guards=[admin])
async def lift_from_page(request: Http, hold_id: FromPath[str]) -> Response[str]:
    await request.write(commands.lift, hold_id, await form_as(request, Lift))
    return redirect(f"/holds/{hold_id}")


handlers = (holds_page, hold_page, place_from_page, lift_from_page)
