"""Where a model request went, in a form that a trace may hold."""

import re
from collections.abc import Iterable

import httpx2

from sayso.wire.base import REDACTED, Object, checksum
from sayso.worker.openai_agents.credentials import IN_A_REQUEST, LONG_PATH_PART

# They belong to the client, to one request or to the account, and choose no model.
_INCIDENTAL_HEADER = re.compile(
    r"host|accept.*|connection|content-.*|user-agent|idempotency-key|cookie"
    r"|openai-(organization|project)|x-stainless-.*"
    r"|.*(request|correlation|trace|span)-?id|trace(parent|state)|baggage|b3|x-b3-.*|sentry-trace"
    r"|x-datadog-.*|newrelic"
)


def _digest(value: str) -> str:
    return f"sha256:{checksum(value)[:12]}"


def _digests(pairs: Iterable[tuple[str, str]]) -> Object:
    return {
        name: REDACTED if IN_A_REQUEST.search(name) else _digest(value) for name, value in pairs
    }


def of(request: httpx2.Request) -> Object:
    url = request.url
    path = LONG_PATH_PART.sub(lambda part: _digest(part[0]), url.path)
    headers = (
        (name, value)
        for name, value in request.headers.items()
        if not _INCIDENTAL_HEADER.fullmatch(name)
    )
    return {
        "url": f"{url.scheme}://{url.netloc.decode()}{path}",
        "query": _digests(url.params.items()),
        "headers": _digests(headers),
    }
