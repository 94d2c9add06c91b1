"""The filters of a list, which live in its address."""

import re
from dataclasses import dataclass, replace
from urllib.parse import urlencode

from sayso.server.api import filters
from sayso.server.http import Http
from sayso.store.queries.finding import Wanted

_NAMES = (
    "status",
    "q",
    "agent",
    "tool",
    "tenant",
    "requested_by",
    "session_id",
    "since",
    "until",
    "metadata",
)


@dataclass(frozen=True, kw_only=True)
class Filters:
    path: str
    # Those that are filled in.
    given: dict[str, str]
    cursor: str | None

    @classmethod
    def of(cls, request: Http, path: str) -> "Filters":
        typed = {name: request.query_params.get(name, "").strip() for name in _NAMES}
        given = {name: text for name, text in typed.items() if text}
        return cls(path=path, given=given, cursor=request.query_params.get("cursor"))

    @property
    def are_narrowing(self) -> bool:
        return bool(self.given.keys() - {"status"})

    def link(self, path: str | None = None, /, **changes: str | None) -> str:
        """The list's first page, with some filters changed."""
        path = path or self.path
        query = {name: text for name, text in (self.given | changes).items() if text}
        return f"{path}?{urlencode(query)}" if query else path

    def _moment(self, name: str) -> str | None:
        """The script adds the reader's offset. Without the script, times are UTC."""
        text = self.given.get(name)
        return f"{text}Z" if text and re.fullmatch(r"[\d-]+T[\d:]+", text) else text

    @property
    def wanted(self) -> Wanted:
        wanted = filters.wanted(
            requested_by=self.given.get("requested_by"),
            session_id=self.given.get("session_id"),
            tenant=self.given.get("tenant"),
            since=self._moment("since"),
            until=self._moment("until"),
            metadata=[self.given["metadata"]] if "metadata" in self.given else None,
        )
        return replace(wanted, anywhere=self.given.get("q"))
