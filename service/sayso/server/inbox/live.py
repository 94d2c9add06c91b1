"""Pages that change by themselves.

A page's script asks for its own address again, with `seen`, the state that it shows. The answer is
the page anew, once the state is another.
"""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from litestar import Response

from sayso.server.http import Http, JsonResponse
from sayso.server.inbox.access import csrf_token, page
from sayso.server.long_poll import poll
from sayso.server.waker import ANY_EVENT, Interest, about_run
from sayso.wire.base import encode

T = TypeVar("T")

_WAIT_SECONDS = 25
# A busy service changes far more often than anyone reads.
_CALM_SECONDS = 0.2


async def live_page(
    request: Http,
    template: str,
    *,
    look: Callable[[], Awaitable[T]],
    values: Callable[[T], Awaitable[dict[str, Any]]],
    run_id: str | None = None,
) -> Response[Any]:
    """`look` is done often, and its result must differ whenever the page would.

    `values` gives what the template needs. With `run_id`, only that run's changes cause a look.
    """
    seen = request.query_params.get("seen")

    def state_of(found: T) -> str:
        return hashlib.sha256(
            encode([csrf_token(request), request.progress.holds, found])
        ).hexdigest()[:16]

    async def look_calmly() -> T:
        await asyncio.sleep(_CALM_SECONDS)
        return await look()

    if seen is None:
        found = await look()
        return page(request, template, seen=state_of(found), **await values(found))
    found = await poll(
        request,
        _WAIT_SECONDS,
        look=look_calmly,
        enough=lambda found: state_of(found) != seen,
        interest=Interest([ANY_EVENT if run_id is None else about_run(run_id)]),
    )
    if state_of(found) == seen:
        return JsonResponse({"seen": seen, "html": None})
    html = page(request, template, seen=state_of(found), **await values(found)).content
    return JsonResponse({"seen": state_of(found), "html": html})
