"""The Litestar application."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes

from litestar import Litestar, Request, Response
from litestar.datastructures import State
from litestar.static_files import create_static_files_router

from sayso.errors import ApiError
from sayso.server import inbox, problems
from sayso.server.api import api, service
from sayso.server.http import Http, JsonResponse
from sayso.server.replica import Service
from sayso.wire.base import MAX_BODY_BYTES

_MAY_REPEAT = {"metadata", "id"}


async def _check_url(request: Request[Any, Any, Any]) -> None:
    # PostgreSQL's text type cannot hold one, so no id or filter does.
    if "\0" in request.scope["path"] or b"\0" in unquote_to_bytes(request.scope["query_string"]):
        raise ApiError("invalid_request", "The URL holds a NUL character.")
    if request.scope["query_string"]:
        _check_query(request)


def _check_query(request: Request[Any, Any, Any]) -> None:
    # A mistyped filter would otherwise list everything, to a script that goes on to approve it all.
    known = request.route_handler.parsed_fn_signature.parameters.keys() - {
        "request",
        "data",
        *request.path_params,
    }
    if request.scope["path"].startswith("/v1/") and (
        unknown := request.query_params.keys() - known
    ):
        choices = ", ".join(sorted(known)) or "none"
        raise ApiError(
            "invalid_request",
            f"Unknown query parameter {min(unknown)!r}. This route takes: {choices}.",
        )
    for name in request.query_params.keys() - _MAY_REPEAT:
        if len(set(request.query_params.getall(name))) > 1:
            raise ApiError(
                "invalid_request", f"Give the query parameter {name!r} once: it takes one value."
            )


def _respond_to_error(request: Any, error: Exception) -> Response[Any]:
    """A browser that has a wrong address gets a page."""
    is_for_people = not request.scope["path"].startswith("/v1/")
    if is_for_people and "text/html" in request.headers.get("accept", ""):
        return inbox.access.show_error(Http(request.scope), error)
    return problems.respond(request, error)


def create_app(shared: Service | None = None) -> Litestar:
    """Without `shared`, the app can only describe itself."""
    static = create_static_files_router("/static", [Path(__file__).parent / "static"])
    return Litestar(
        [api, service.router, inbox.router, static],
        request_class=Http,
        response_class=JsonResponse,
        request_max_body_size=MAX_BODY_BYTES,
        before_request=_check_url,
        exception_handlers={Exception: _respond_to_error},
        logging_config=None,
        state=State({"service": shared}),
        openapi_config=None,  # see openapi.py
    )
