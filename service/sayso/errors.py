"""The exceptions that callers of Sayso can catch."""

from typing import Any

from sayso.wire.problems import STATUS_BY_CODE


class SaysoError(Exception):
    """The base of them all. The message says what to do."""


class Unreachable(SaysoError):
    """The server did not answer in time, retries included."""


class ApiError(SaysoError):
    """The server refused a request. `code` is stable; `extra` holds the problem's other members."""

    def __init__(self, code: str, detail: str, status: int | None = None, **extra: Any) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.status = status or STATUS_BY_CODE[code]
        self.extra = extra


class UnexpectedResponse(Unreachable, ApiError):
    """Something answered in Sayso's place, such as a proxy."""


class LeaseLost(ApiError):
    """The run no longer belongs to this lease."""


class SessionBusy(ApiError):
    """The session has an open run, or an open call."""

    @property
    def run_id(self) -> str | None:
        return self.extra.get("run_id")

    @property
    def approval_ids(self) -> list[str]:
        return list(self.extra.get("approval_ids", []))


def not_found(noun: str, id: str) -> ApiError:
    return ApiError("not_found", f"There is no {noun} {id!r}, or this key may not see it.")


def unknown_key() -> ApiError:
    return ApiError(
        "unauthorized",
        "This key is unknown, or has been rotated or revoked. Ask an admin for a new one.",
    )
