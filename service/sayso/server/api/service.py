"""The routes about the service itself."""

import asyncio
from functools import cache

from litestar import Litestar, Response, Router, get, route

from sayso.errors import ApiError
from sayso.server import curl, metrics, openapi, pages
from sayso.server.http import Http
from sayso.server.identity.guards import reader_or_worker
from sayso.store.content import encryption
from sayso.store.queries import figures


@route("/healthz", http_method=["GET", "HEAD"])
async def check_health() -> dict[str, str]:
    """Whether the process is up."""
    return {"status": "ok"}


@route("/readyz", http_method=["GET", "HEAD"])
async def check_readiness(request: Http) -> dict[str, str]:
    """Whether this replica can work.

    It needs a writable database, its encryption keys and its jobs.
    """
    if dead := [job.name for job in request.service.jobs if job.is_dead]:
        raise ApiError(
            "unavailable", f"The background job {dead[0]!r} has stopped working. See the log."
        )
    if request.service.store.is_disk_full:
        raise ApiError("unavailable", "The database's disk is full. Make room on it.")
    async with asyncio.timeout(3), request.service.store.connect() as db:
        if await db.value(figures.IS_READ_ONLY):
            raise ApiError(
                "unavailable", "The database is read-only. Point SAYSO_DATABASE_URL at the primary."
            )
        if await encryption.missing_keys(db):
            raise ApiError(
                "unavailable",
                "SAYSO_ENCRYPTION_KEY on this replica lacks a key that is in use. "
                "Add it, and restart.",
            )
    return {"status": "ok"}


@get(
    "/metrics",
    guards=[reader_or_worker],
    media_type="text/plain; version=0.0.4",
    include_in_schema=False,
)
async def get_metrics(request: Http) -> bytes:
    request.caller.require_unlimited("the metrics are")
    return await request.read(metrics.scrape)


@get("/openapi.yaml", media_type="application/yaml", include_in_schema=False)
async def get_openapi(request: Http) -> bytes:
    return openapi.as_yaml(request.app).encode()


@cache
def _reference(app: Litestar) -> str:
    return pages.render("docs.html", spec=openapi.document(app), curl=curl)


@get("/docs", include_in_schema=False)
async def get_docs(request: Http) -> Response[str]:
    return Response(_reference(request.app), media_type="text/html")


router = Router(
    "/",
    tags=["Service"],
    route_handlers=[check_health, check_readiness, get_metrics, get_openapi, get_docs],
)
