"""The filters of a list, which live in its address."""

import re
from dataclasses import dataclass, replace
from urllib.parse import urlencode

from sayso.errors import ApiError
from sayso.server.api import filters
from sayso.server.http import Http
from sayso.server.parameters import moment
from sayso.store.db.connection import Db
from sayso.store.queries import lookup, runs
from sayso.store.queries.finding import Wanted

_PAIR = re.compile(r"[^=]+=.*", re.DOTALL)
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
    def errors(self) -> dict[str, str]:
        """By the name of a filter that is therefore not applied."""
        found = {}
        if "metadata" in self.given and not _PAIR.fullmatch(self.given["metadata"]):
            found["metadata"] = "Write a name, = and a value, as in customer=c-42."
        for name in ("since", "until"):
            try:
                moment(name, self._moment(name))
            except ApiError:
                found[name] = "Choose a date and a time."
        return found

    @property
    def wanted(self) -> Wanted:
        usable = replace(
            self, given={name: text for name, text in self.given.items() if name not in self.errors}
        )
        return filters.wanted(
            requested_by=usable.given.get("requested_by"),
            session_id=usable.given.get("session_id"),
            tenant=usable.given.get("tenant"),
            since=usable._moment("since"),
            until=usable._moment("until"),
            metadata=[usable.given["metadata"]] if "metadata" in usable.given else None,
        )

    async def wanted_of_runs(self, db: Db) -> Wanted:
        """The search box takes any value of a run, or else KEY=VALUE."""
        text = self.given.get("q")
        anywhere = replace(self.wanted, anywhere=text)
        if text and _PAIR.fullmatch(text) and not await runs.count(db, anywhere):
            return replace(self.wanted, metadata=[*self.wanted.metadata, text])
        return anywhere

    async def as_stored(self, db: Db) -> "Filters":
        """With the agent and the tool in the letter case that they really have."""
        typed: dict[str, str | None] = {
            name: text for name, text in self.given.items() if name in ("agent", "tool")
        }
        return replace(self, given=self.given | await lookup.as_stored(db, typed))
