"""Sending a request until it is answered."""

import asyncio
import itertools
import json
import os
import random
import re
import secrets
import time
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import quote
from weakref import WeakKeyDictionary

import httpx2
import msgspec

from sayso.errors import ApiError, LeaseLost, SaysoError, SessionBusy, Unreachable
from sayso.wire.base import MAX_BODY_BYTES, encode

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
    try:
        value = json.loads(response.content or "null")
        if response.is_success:
            return msgspec.convert(value, type)
        code = value.pop("code")
        detail = value.pop("detail")
    except (ValueError, KeyError, TypeError, AttributeError):
        detail = (
            f"{response.url.host} answered {response.status_code}, but not as Sayso does. "
            "Check SAYSO_URL."
        )
        raise ApiError("unexpected_response", detail, response.status_code) from None
    extra = {key: item for key, item in value.items() if key not in ("type", "title", "status")}
    raise _ERRORS.get(code, ApiError)(code, detail, response.status_code, **extra)


class Transport:
    def __init__(self, url: str | None, key: str | None, timeout: float, retry_for: float) -> None:
        self.url = (url or os.environ.get("SAYSO_URL") or DEFAULT_URL).strip().rstrip("/")
        self._key = (key or os.environ.get("SAYSO_KEY", "")).strip()
        self.timeout = timeout
        self.retry_for = retry_for
        # A connection belongs to its event loop, and a script may call asyncio.run more than once.
        self._pools: WeakKeyDictionary[asyncio.AbstractEventLoop, httpx2.AsyncClient] = (
            WeakKeyDictionary()
        )
        self._blocking: httpx2.Client | None = None

    def _options(self) -> dict[str, Any]:
        if not re.fullmatch(r"[!-~]+", self._key):
            raise SaysoError(
                "Set SAYSO_KEY to a key. To make one: sayso keys create NAME --role ROLE"
            )
        if not re.match(r"https?://[^/]", self.url, re.IGNORECASE):
            raise SaysoError(f"SAYSO_URL must start with http:// or https://, as in {DEFAULT_URL}.")
        headers = {"authorization": f"Bearer {self._key}", "content-type": "application/json"}
        # No cap on connections: a long poll holds one, and must not keep a step's report waiting.
        limits = httpx2.Limits(
            max_connections=None, max_keepalive_connections=32, keepalive_expiry=30
        )
        return {"base_url": self.url, "headers": headers, "limits": limits}

    def _pool(self) -> httpx2.AsyncClient:
        loop = asyncio.get_running_loop()
        if loop not in self._pools:
            self._pools[loop] = httpx2.AsyncClient(**self._options())
        return self._pools[loop]

    def blocking(self) -> httpx2.Client:
        """For threads, which must not depend on the event loop."""
        self._blocking = self._blocking or httpx2.Client(**self._options())
        return self._blocking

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
        headers = (
            {}
            if method == "GET" or repeats_safely
            else {"idempotency-key": idempotency_key or secrets.token_urlsafe(18)}
        )
        content = None if body is None else encode(body)
        if content and len(content) > MAX_BODY_BYTES:
            raise ApiError(
                "too_large",
                f"The request is larger than the limit of {MAX_BODY_BYTES // 2**20} MB.",
            )
        params = {name: value for name, value in (query or {}).items() if value is not None}
        give_up = None
        for attempt in itertools.count():
            pause = min(0.1 * 2 ** min(attempt, 10), 2) * random.uniform(0.5, 1)
            try:
                response = await self._pool().request(
                    method,
                    path,
                    content=content,
                    params=params,
                    headers=headers,
                    timeout=self.timeout + wait,
                )
                if response.status_code not in (429, 502, 503, 504):
                    break
                cause = f"status {response.status_code}"
                with suppress(ValueError, KeyError, TypeError):
                    cause += f": {response.json()['detail']}"
                if (asked := response.headers.get("retry-after", "")).isdecimal():
                    pause = max(pause, int(asked))
            except httpx2.TransportError as error:
                cause = str(error) or error.__class__.__name__
            give_up = give_up or time.monotonic() + max(retry_for, self.retry_for)
            if time.monotonic() + pause > give_up:
                host = self.url.rpartition("@")[2]
                raise Unreachable(
                    f"No answer from Sayso at {host} ({cause}). Is `sayso serve` running there?"
                )
            await asyncio.sleep(pause)
        return result_of(response, type)
