"""The page of figures, for whoever leads the reviewers."""

from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from litestar import Response, get
from litestar.params import FromQuery

from sayso.server.http import WATCHES, Http
from sayso.server.inbox.access import reader
from sayso.server.inbox.live import live_page
from sayso.store.commands import budgets
from sayso.store.queries import overview

Period = Literal["day", "week", "month"]

_HOUR = timedelta(hours=1)
_SLOTS = {"day": 24, "week": 28, "month": 30}
_SLOT = {"day": _HOUR, "week": 6 * _HOUR, "month": 24 * _HOUR}


@get("/overview", guards=[reader], opt=WATCHES)
async def overview_page(request: Http, period: FromQuery[Period] = "week") -> Response[Any]:
    async def this_minute() -> datetime:
        """The figures cost too much to be made anew at every change."""
        return datetime.now(UTC).replace(second=0, microsecond=0)

    async def values(minute: datetime) -> dict[str, Any]:
        figures = await request.read_shared(
            overview.of_period,
            until=minute.replace(minute=0) + _HOUR,
            slots=_SLOTS[period],
            slot=_SLOT[period],
        )
        in_use = await request.read_shared(budgets.in_use)
        return {"figures": figures, "period": period, "budgets": in_use.items}

    return await live_page(request, "overview.html", look=this_minute, values=values)


handlers = (overview_page,)
