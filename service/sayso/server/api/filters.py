"""The query parameters by which both runs and calls are found."""

from typing import Annotated

from litestar.params import QueryParameter

from sayso.errors import ApiError
from sayso.server.parameters import moment
from sayso.store.queries.finding import Wanted

_MOST_PAIRS = 10

Requester = Annotated[
    str | None, QueryParameter(description="The run's `requested_by`, in any letter case.")
]
Open = Annotated[
    bool | None,
    QueryParameter(description="Whether the run has yet to end. It is slower than `status`."),
]
Metadata = Annotated[
    list[str] | None,
    QueryParameter(description="KEY=VALUE in the run's metadata. Repeat it to require several."),
]


def wanted(
    *,
    requested_by: str | None,
    session_id: str | None,
    tenant: str | None,
    since: str | None,
    until: str | None,
    metadata: list[str] | None,
) -> Wanted:
    if len(metadata or []) > _MOST_PAIRS:
        raise ApiError("invalid_request", f"Give at most {_MOST_PAIRS} metadata filters.")
    return Wanted(
        requested_by=requested_by,
        session_id=session_id and session_id.strip(),
        tenant=tenant,
        since=moment("since", since),
        until=moment("until", until),
        metadata=metadata or [],
    )
