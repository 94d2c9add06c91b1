"""A span for each request, while tracing is on."""

from typing import Any

from litestar.types import ASGIApp, Receive, Scope, Send

from sayso import tracing

_NOT_WORTH_ONE = ("/healthz", "/readyz", "/metrics")


def around(app: ASGIApp) -> ASGIApp:
    spans = tracing.spans()
    if spans is None:
        return app

    async def handle(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] in _NOT_WORTH_ONE:
            await app(scope, receive, send)
            return
        parent = dict(scope["headers"]).get(b"traceparent", b"").decode("latin-1")
        with spans.span("HTTP", {}, parent=parent, is_request=True) as span:

            async def respond(message: Any) -> None:
                if message["type"] == "http.response.start":
                    span.set_attribute("http.response.status_code", message["status"])
                    if message["status"] >= 500:
                        spans.fail(str(message["status"]))
                await send(message)

            await app(scope, receive, respond)
            # The route's template, never the URL: that is the caller's text.
            if route := scope.get("path_template"):
                method = str(scope.get("method"))
                span.update_name(f"{method} {route}")
                span.set_attributes({"http.request.method": method, "http.route": route})

    return handle
