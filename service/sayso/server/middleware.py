"""Around every request: its id, its log line, its latency and every response's headers."""

import re
import secrets
import time
from typing import Any

import structlog
from litestar.types import ASGIApp, Receive, Scope, Send

from sayso.server import metrics, pages
from sayso.server.http import Progress

log = structlog.get_logger()

_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
    (b"referrer-policy", b"same-origin"),
    (
        b"content-security-policy",
        b"default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        b"connect-src 'self'; "
        b"form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    ),
]


def around(app: ASGIApp, *, prefix: str) -> ASGIApp:
    """A proxy may pass `prefix` on, or strip it."""

    async def handle(scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()
        status = 0
        pages.root.set(prefix)
        if prefix and f"{scope['path']}/".startswith(f"{prefix}/"):
            scope["path"] = scope["path"].removeprefix(prefix) or "/"
        offered = dict(scope["headers"]).get(b"x-request-id", b"")
        request_id = (
            offered if re.fullmatch(rb"[\w.-]{1,64}", offered) else secrets.token_hex(8).encode()
        )
        # Set on the request's own task, so it ends with it.
        structlog.contextvars.clear_contextvars()
        structlog.contextvars.bind_contextvars(request_id=request_id.decode())

        async def respond(message: Any) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_HEADERS, (b"x-request-id", request_id)]
            await send(message)

        await app(scope, receive, respond)
        # The route's template, never the URL: that is the caller's text.
        route = scope.get("path_template")
        seconds = time.perf_counter() - began
        method = scope.get("method") if route else None
        waited = Progress.of(scope).waited
        metrics.request_seconds.labels(
            method or "", route or "", status, str(waited).lower()
        ).observe(seconds)
        caller = getattr(scope.get("user"), "name", None)
        ids = scope.get("path_params", {})
        log.info(
            "request",
            method=method,
            route=route,
            status=status,
            ms=round(seconds * 1000, 1),
            caller=caller,
            **ids,
        )

    return handle
