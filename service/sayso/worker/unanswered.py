"""Whether an exception means that a request went out, and its answer never came."""

import re
from collections.abc import Iterator

from sayso.wire.base import member

# Known by name, as every HTTP client and database driver has exceptions of its own.
_NOTHING_SENT = re.compile(
    r"(Connect|Pool)\w*Timeout\w*|ConnectError|ClientConnector\w+|NewConnectionError"
    r"|ConnectionRefusedError|EndpointConnectionError|gaierror"
)
_UNANSWERED = re.compile(
    r"\w*Timeout\w*|RemoteProtocolError|ReadError|WriteError|ServerDisconnectedError"
    r"|IncompleteRead\w*|ConnectionResetError|ChunkedEncodingError|ClientPayloadError"
    r"|DeadlineExceeded|AdminShutdown\w*|CrashShutdown\w*"
)
# These stand for a connection that broke, unless they were caused by one that was never made.
_DISCONNECTED = re.compile(r"\w*Connection(Error|Failure|Closed\w*|Lost)|\w*Disconnected")
# Drivers of the DB-API have one or two classes for every trouble, so there the text tells.
_DATABASE_ERRORS = {"OperationalError", "InterfaceError"}
_DATABASE_GONE = re.compile(
    r"connection (is |was |has been |already )?(closed|lost|reset)|lost connection|gone away"
    r"|closed the connection|terminating connection|EOF detected|communication link failure"
    r"|consuming input failed",
    re.IGNORECASE,
)
# A gateway passed the request on, and got no answer or a broken one. 520 and 524 are Cloudflare's.
_GATEWAY_STATUSES = (502, 504, 520, 524)
_STATUS_ATTRIBUTES = ("status_code", "status", "http_status", "code")


def _causes(error: BaseException) -> list[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        return list(error.exceptions)
    cause = error.__cause__ if error.__suppress_context__ else error.__context__
    return [cause] if cause else []


def _statuses(error: BaseException) -> Iterator[object]:
    """Whatever could be the HTTP status of the answer that the error is about."""
    response = getattr(error, "response", None)
    yield member(response, "ResponseMetadata", "HTTPStatusCode")
    for holder in (error, response):
        yield from (getattr(holder, name, None) for name in _STATUS_ATTRIBUTES)


def _sent_nothing(error: BaseException, depth: int) -> bool:
    if _NOTHING_SENT.fullmatch(type(error).__name__):
        return True
    return depth > 0 and any(_sent_nothing(cause, depth - 1) for cause in _causes(error))


def got_no_answer(error: BaseException, depth: int = 20) -> bool:
    """Whether a request may have gone out, and its answer never came. Libraries wrap that."""
    names = [cls.__name__ for cls in type(error).__mro__]
    if _NOTHING_SENT.fullmatch(names[0]):
        return False
    if any(map(_UNANSWERED.fullmatch, names)):
        return True
    if any(status in _GATEWAY_STATUSES for status in _statuses(error)):
        return True
    if _DATABASE_ERRORS.intersection(names) and _DATABASE_GONE.search(str(error)):
        return True
    if any(map(_DISCONNECTED.fullmatch, names)) and not _sent_nothing(error, depth):
        return True
    return depth > 0 and any(got_no_answer(cause, depth - 1) for cause in _causes(error))
