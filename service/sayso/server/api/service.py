"""The routes about the service itself."""

import asyncio
from functools import cache

from litestar import Litestar, Response, Router, get

from sayso.server import metrics, openapi, pages
from sayso.server.http import Http
from sayso.server.identity.guards import anyone


@get("/healthz")
async def check_health() -> dict[str, str]:
    """Whether the process is up."""
    return {"status": "ok"}


@get("/readyz")
async def check_readiness(request: Http) -> dict[str, str]:
    """Whether the database answers."""
    async with asyncio.timeout(3), request.service.store.connect() as db:
        await db.connection.execute("SELECT 1")
    return {"status": "ok"}


@get("/metrics", guards=[anyone], media_type="text/plain; version=0.0.4", include_in_schema=False)
async def get_metrics(request: Http) -> bytes:
    return await request.read(metrics.scrape)


@get("/openapi.yaml", media_type="application/yaml", include_in_schema=False)
async def get_openapi(request: Http) -> bytes:
    return openapi.as_yaml(request.app).encode()


@cache
def _reference(app: Litestar) -> str:
    return pages.render("docs.html", spec=openapi.document(app))


@get("/docs", include_in_schema=False)
async def get_docs(request: Http) -> Response[str]:
    return Response(_reference(request.app), media_type="text/html")


router = Router(
    "/",
    tags=["Service"],
    route_handlers=[check_health, check_readiness, get_metrics, get_openapi, get_docs],
)
