"""Sending a request until it is answered."""

import asyncio
import json
import os
import random
import re
import secrets
import ssl
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from types import NoneType
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2
import msgspec

from sayso import tracing
from sayso.errors import (
    ApiError,
    LeaseLost,
    SaysoError,
    SessionBusy,
    UnexpectedResponse,
    Unreachable,
)
from sayso.text import unquoted
from sayso.wire.base import MAX_BODY_BYTES, encode
from sayso.wire.large_values import (
    MAX_CONTENT_BYTES,
    UPLOAD_HEADER,
    UPLOAD_PART_BYTES,
    large_text_bytes,
    to_envelope,
)
from sayso.wire.problems import Problem
from sayso.wire.retry_after import retry_after

T = TypeVar("T")

DEFAULT_URL = "http://127.0.0.1:8000"
_ERRORS = {"lease_lost": LeaseLost, "session_busy": SessionBusy}


def path(*segments: str) -> str:
    """An API path. An id stays one segment, whatever it holds."""
    for segment in segments:
        if "/" in segment or segment.strip() in ("", ".", ".."):
            raise SaysoError(f"{segment!r} cannot be an id: an id is not empty and has no slash.")
    return "/v1/" + "/".join(quote(segment, safe="") for segment in segments)


def result_of(response: httpx2.Response, type: type[T]) -> T:
    """Raises Sayso's own refusal, or UnexpectedResponse for any reply that is not Sayso's."""
    try:
        value = json.loads(response.content or "null")
        if response.is_success:
            return msgspec.convert(value, type)
        problem = msgspec.convert(value, Problem)
    except ValueError:
        detail = (
            f"{response.url.host} answered {response.status_code}, but not as Sayso does. "
            "Check SAYSO_URL."
        )
        raise UnexpectedResponse("unexpected_response", detail, response.status_code) from None
    extra = {name: item for name, item in value.items() if name not in Problem.__struct_fields__}
    refusal = _ERRORS.get(problem.code, ApiError)
    raise refusal(problem.code, problem.detail, response.status_code, **extra)


def _is_event_stream(response: httpx2.Response) -> bool:
    return response.is_success and response.headers.get("content-type", "").startswith(
        "text/event-stream"
    )


def _encoded(body: Any) -> tuple[bytes, bool]:
    """The body's bytes, and whether they are an envelope, which has to be uploaded."""
    plain = msgspec.to_builtins(body)
    if large_text_bytes(plain) < UPLOAD_PART_BYTES:
        content = encode(plain)
        if len(content) <= MAX_BODY_BYTES:
            return content, False
    content = encode(to_envelope(plain))
    if len(content) > MAX_CONTENT_BYTES:
        raise ApiError(
            "too_large",
            f"The content is {len(content) // 2**20} MB, and the limit is "
            f"{MAX_CONTENT_BYTES // 2**20} MB. Pass large files by URL or id.",
        )
    return content, True


class StreamEnded(Exception):
    """A run has ended, and its follower has had every event."""


class Transport:
    def __init__(self, url: str | None, key: str | None, timeout: float, retry_for: float) -> None:
        self.url = unquoted(url or os.environ.get("SAYSO_URL") or DEFAULT_URL).rstrip("/")
        self._key = unquoted(key or os.environ.get("SAYSO_KEY", ""))
        self.timeout = timeout
        self.retry_for = retry_for
        # A connection belongs to its event loop, and a script may call asyncio.run more than once.
        self._pools: dict[asyncio.AbstractEventLoop, httpx2.AsyncClient] = {}
        # By process: a forked child must not share its parent's connections.
        self._blocking: dict[int, httpx2.Client] = {}

    def _options(self) -> dict[str, Any]:
        if not re.fullmatch(r"[!-~]+", self._key):
            raise SaysoError(
                "Set SAYSO_KEY to a key. To make one: sayso keys create NAME --role ROLE"
            )
        if not re.match(r"https?://[^/]", self.url, re.IGNORECASE):
            raise SaysoError(f"SAYSO_URL must start with http:// or https://, as in {DEFAULT_URL}.")
        try:
            httpx2.URL(self.url)
        except httpx2.InvalidURL:
            raise SaysoError(
                f"SAYSO_URL has a host or port that cannot be. Write it like {DEFAULT_URL}."
            ) from None
        headers = {"authorization": f"Bearer {self._key}", "content-type": "application/json"}
        # No cap on connections: a long poll holds one, and must not keep a step's report waiting.
        limits = httpx2.Limits(
            max_connections=None, max_keepalive_connections=32, keepalive_expiry=30
        )
        # Loading certificates can take 30 ms, and plain HTTP has no use for them.
        verify = self.url.lower().startswith("https") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return {"base_url": self.url, "headers": headers, "limits": limits, "verify": verify}

    def _pool(self) -> httpx2.AsyncClient:
        loop = asyncio.get_running_loop()
        if loop not in self._pools:
            for earlier in list(self._pools):
                if earlier.is_closed():  # the garbage collector closes its sockets
                    self._pools.pop(earlier, None)
            self._pools[loop] = httpx2.AsyncClient(**self._options())
        return self._pools[loop]

    def blocking(self) -> httpx2.Client:
        """For threads, which must not depend on the event loop."""
        if os.getpid() not in self._blocking:
            self._blocking[os.getpid()] = httpx2.Client(**self._options())
        return self._blocking[os.getpid()]

    async def close(self) -> None:
        if pool := self._pools.pop(asyncio.get_running_loop(), None):
            await pool.aclose()

    async def send(
        self,
        method: str,
        path: str,
        type: type[T],
        body: Any = None,
        *,
        query: dict[str, Any] | None = None,
        wait: float = 0,
        repeats_safely: bool = False,
        retry_for: float = 0,
        idempotency_key: str | None = None,
    ) -> T:
        """Every retry is safe: a write carries one Idempotency-Key, unless it `repeats_safely` by
        nature.
        """
        headers = {}
        if traceparent := tracing.traceparent():
            headers["traceparent"] = traceparent
        if method != "GET" and not repeats_safely:
            headers["idempotency-key"] = idempotency_key or secrets.token_urlsafe(18)
        content, is_envelope = (b"", False) if body is None else _encoded(body)
        params = {name: value for name, value in (query or {}).items() if value is not None}

        async def request() -> httpx2.Response:
            upload = await self._upload(content) if is_envelope else {}
            return await self._pool().request(
                method,
                path,
                content=None if upload else content or None,
                params=params or None,
                headers=headers | upload,
                timeout=self.timeout + wait,
            )

        return await self._until_answered(
            request, lambda response: result_of(response, type), max(retry_for, self.retry_for)
        )

    async def events(
        self, path: str, last_event_id: str | None
    ) -> AsyncGenerator[httpx2.ServerSentEvent]:
        """One connection's server-sent events.

        Getting it is retried as a request is, and then it may break off.

        Raises StreamEnded if the server has no more to send.
        """

        async def connect() -> httpx2.Response:
            headers = {"last-event-id": last_event_id} if last_event_id else {}
            request = self._pool().build_request(
                "GET", path, headers=headers, timeout=self.timeout + 30
            )
            response = await self._pool().send(request, stream=True)
            if not _is_event_stream(response):
                await response.aread()
            return response

        def accept(response: httpx2.Response) -> httpx2.Response:
            if not _is_event_stream(response):
                result_of(response, NoneType)
            return response

        response = await self._until_answered(connect, accept, self.retry_for)
        if response.status_code == 204:
            raise StreamEnded
        try:
            with suppress(httpx2.RequestError):
                async for event in httpx2.EventSource(response, max_event_size=None):
                    yield event
        finally:
            await response.aclose()

    async def _upload(self, content: bytes) -> dict[str, str]:
        """Send the content in parts. Gives the header that stands for it."""
        upload_id = secrets.token_hex(16)
        starts = range(0, len(content), UPLOAD_PART_BYTES)
        for part, start in enumerate(starts):
            response = await self._pool().put(
                path("uploads", upload_id, str(part)),
                content=content[start : start + UPLOAD_PART_BYTES],
                headers={"content-type": "application/octet-stream"},
                timeout=self.timeout,
            )
            result_of(response, dict)
        return {UPLOAD_HEADER: f"{upload_id}; parts={len(starts)}"}

    async def _until_answered(
        self,
        request: Callable[[], Awaitable[httpx2.Response]],
        accept: Callable[[httpx2.Response], T],
        patience: float,
    ) -> T:
        """Only a result, or a refusal that Sayso itself means to be final, ends this early."""
        give_up = None
        backoff = 0.1
        while True:
            response = None
            try:
                response = await request()
                return accept(response)
            except ApiError as error:
                passing = error.status in (429, 503) or error.code == "upload_missing"
                if not (passing or isinstance(error, UnexpectedResponse)):
                    raise
                failure: Exception = error
            except httpx2.RequestError as error:
                failure = error
            asked = retry_after(response.headers) if response else 0
            pause = max(backoff * random.uniform(0.5, 1), asked)
            backoff = min(backoff * 2, 2)
            give_up = give_up or time.monotonic() + patience
            if time.monotonic() + pause > give_up:
                raise self._unreachable(failure)
            await asyncio.sleep(pause)

    def _unreachable(self, failure: Exception) -> Unreachable:
        if isinstance(failure, UnexpectedResponse):
            return failure
        cause = str(failure) or type(failure).__name__
        if isinstance(failure, ApiError):
            cause = f"status {failure.status}: {cause}"
        host = self.url.rpartition("@")[2]
        return Unreachable(
            f"No answer from Sayso at {host} ({cause}). Is `sayso serve` running there?"
        )
