"""Query parameters that several routes take."""

from datetime import UTC, datetime
from typing import Annotated

from litestar.params import QueryParameter

from sayso.errors import ApiError
from sayso.wire.base import MAX_PAGE, MAX_WAIT

Cursor = Annotated[str | None, QueryParameter(description="The `next_cursor` of the page before.")]
Limit = Annotated[int, QueryParameter(ge=1, le=MAX_PAGE, description="Items per page.")]
Wait = Annotated[float, QueryParameter(ge=0, le=MAX_WAIT, description="A long poll, in seconds.")]
Tenant = Annotated[
    str | None,
    QueryParameter(
        min_length=1,
        max_length=200,
        pattern=r"^[^\x00]*[^\s\x00][^\x00]*$",
        description="In any letter case. A caller who has one tenant need not name it.",
    ),
]
Moment = Annotated[
    str | None,
    QueryParameter(description="A date (midnight UTC), or an ISO 8601 time with its offset."),
]


def moment(name: str, text: str | None) -> datetime | None:
    if not text:
        return None
    try:
        value = datetime.fromisoformat(text.strip().upper())
        if value.tzinfo or len(text.strip()) == len("2026-01-15"):
            return value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise ApiError(
        "invalid_request",
        f"`{name}` must be a date, or a time with its offset, as in 2026-01-15T09:30Z.",
    )
