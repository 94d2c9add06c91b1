"""Exceptions as RFC 9457 responses."""

from http import HTTPStatus
from typing import Any

import asyncpg
import structlog
from litestar import Request
from litestar.exceptions import HTTPException

from sayso.errors import ApiError
from sayso.server.http import JsonResponse
from sayso.store.db.connection import OUTAGE
from sayso.wire.base import MAX_BODY_BYTES

log = structlog.get_logger()

MEDIA_TYPE = "application/problem+json"
_CODES = {404: "not_found", 405: "method_not_allowed"}
# RFC 9110; Python has them from 3.13.
_TITLES = {
    413: "Content Too Large",
    422: "Unprocessable Content",
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "1"},
}


def as_refusal(error: Exception) -> ApiError:
    if isinstance(error, ApiError):
        if error.status == 500:
            log.error(error.code, detail=error.detail)
        return error
    if isinstance(error, HTTPException) and error.status_code == 413:
        return ApiError(
            "too_large", f"The body is larger than the limit of {MAX_BODY_BYTES // 2**20} MB."
        )
    if isinstance(error, HTTPException) and error.status_code < 500:
        causes = error.extra if isinstance(error.extra, list) else []
        detail = (
            "; ".join(f"`{cause.get('key')}`: {cause.get('message')}" for cause in causes)
            or error.detail
        )
        return ApiError(_CODES.get(error.status_code, "invalid_request"), detail)
    if isinstance(error, HTTPException) and "client disconnected" in error.detail:
        return ApiError("invalid_request", "The connection closed before the body was complete.")
    if isinstance(error, asyncpg.LockNotAvailableError):
        return ApiError("unavailable", "Something else has this locked. Try again shortly.")
    if isinstance(error, asyncpg.QueryCanceledError):
        return ApiError("unavailable", "The database took too long. Ask for less, or try again.")
    if isinstance(error, OUTAGE):
        log.warning("database_unavailable", error=repr(error))
        return ApiError("unavailable", "The database is not available. Try again shortly.")
    log.error("request_failed", exc_info=error)
    return ApiError(
        "internal", "The server failed. Its log has the cause, under this response's X-Request-Id."
    )


def body_of(error: ApiError) -> dict[str, Any]:
    title = _TITLES.get(error.status) or HTTPStatus(error.status).phrase
    problem = {"type": "about:blank", "title": title, "status": error.status, "code": error.code}
    return {**problem, "detail": error.detail, **error.extra}


def respond(_request: Request[Any, Any, Any], error: Exception) -> JsonResponse:
    refusal = as_refusal(error)
    headers = {**(getattr(error, "headers", None) or {}), **_HEADERS.get(refusal.status, {})}
    return JsonResponse(
        body_of(refusal), status_code=refusal.status, media_type=MEDIA_TYPE, headers=headers
    )
