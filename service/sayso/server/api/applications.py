"""Routes for an application that has no agent code: starting a run, and following it."""

import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from litestar import Response, Router, get, post
from litestar.params import FromPath, JSONBody
from litestar.response import ServerSentEvent, ServerSentEventMessage

from sayso.errors import ApiError
from sayso.server.http import WATCHES, Http
from sayso.server.identity.guards import LOAD_CHECKS_KEY, Guard, any_role
from sayso.server.waker import Interest, about_run
from sayso.store.commands import legs
from sayso.store.db.connection import OUTAGE
from sayso.store.queries import runs, streams
from sayso.wire.base import encode
from sayso.wire.runs import Enqueue, Run
from sayso.wire.streams import Followed

_KEEP_ALIVE_SECONDS = 15


@post(
    "/runs/enqueue",
    guards=[Guard(("worker", "admin", "app"))],
    status_code=202,
    opt=LOAD_CHECKS_KEY,
)
async def enqueue_run(request: Http, data: JSONBody[Enqueue]) -> Run:
    """Start a run that any worker of its agent may take."""
    return await request.write(legs.enqueue, data)


async def _events(
    request: Http, run: Run, found: list[Followed], after: str | None
) -> AsyncIterator[ServerSentEventMessage]:
    """Each follower reads from the database at its own pace, so a slow one holds up nothing."""
    waker = request.service.waker
    request.progress.waited = True

    # On an outage or a revoked key the stream just closes. Connecting again gives the cause.
    with suppress(ApiError, *OUTAGE), waker.waiter(Interest([about_run(run.id)])) as waiter:
        yield ServerSentEventMessage(data=None, comment="following", retry=1000)
        sent_at = time.monotonic()
        while not waker.draining:
            for event in found:
                yield ServerSentEventMessage(
                    encode(event.data).decode(), event=event.type, id=event.id
                )
                if event.is_last:
                    return
                after = event.id
                sent_at = time.monotonic()
            if time.monotonic() - sent_at > _KEEP_ALIVE_SECONDS:
                yield ServerSentEventMessage(data=None, comment="waiting")
                sent_at = time.monotonic()
            found = await request.read_shared(streams.read, run.id, after)
            # After the read, as that waits for its turn.
            await request.identify_again()
            if not request.caller.may_see(run.agent, run.tenant):
                return
            if not found:
                if run.ended_at:  # the follower had the last event, and came back for late steps
                    return
                await waiter.sleep(min(waker.poll_seconds, _KEEP_ALIVE_SECONDS))


@get(
    "/runs/{run_id:str}/stream",
    guards=[any_role],
    opt={**WATCHES, "streams": True, "or_empty": "The run has ended, and nothing is left to send."},
)
async def follow_run(request: Http, run_id: FromPath[str]) -> Response[Any]:
    """Follow a run to its end, as server-sent events.

    They are `run` (a StatusChange), `step` (a Step without its content) and `delta`. Resume with
    the header Last-Event-ID.
    """
    after = request.headers.get("last-event-id")
    run = await request.read_shared(runs.get, run_id)
    found = await request.read_shared(streams.read, run_id, after)
    if run.ended_at and not found:
        return Response(None, status_code=204)
    return ServerSentEvent(_events(request, run, found, after))


router = Router("/", tags=["Runs"], route_handlers=[enqueue_run, follow_run])
