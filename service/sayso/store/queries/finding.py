"""Finding runs and calls by tenant, requester, session, time and metadata."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from sayso.errors import ApiError
from sayso.store.content import search_index
from sayso.store.content.search_terms import Hasher, Subject
from sayso.store.db.connection import Db
from sayso.store.queries.listing import Equals, Found, Listing, Window, tenants_wanted
from sayso.wire.base import Object
from sayso.wire.runs import OPEN

# Few rows have one of these, so its index is a better start than that of the time.
_OPEN = ("pending", *OPEN)
_NARROW = ("run_id", "session_id", "tenant", "tenants", "needs_admin")


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """All that is given must match. An empty text matches nothing. `metadata` are KEY=VALUE."""

    requested_by: str | None = None
    session_id: str | None = None
    tenant: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    metadata: list[str] = field(default_factory=list)
    # For runs: the requester, the session, or any value of the metadata.
    anywhere: str | None = None

    def terms(self, hasher: Hasher) -> list[bytes]:
        """Those that fewest rows are likely to have come first."""
        terms = []
        if self.session_id is not None and hasher.subject == "call":  # runs have a column for it
            terms.append(hasher.session(self.session_id))
        if self.anywhere:
            terms.append(hasher.anywhere(self.anywhere))
        if self.requested_by is not None:
            terms.append(hasher.requester(self.requested_by))
        for pair in self.metadata:
            key, equals, value = pair.partition("=")
            if not (equals and key.strip()):
                raise ApiError(
                    "invalid_request", "Write a metadata filter as KEY=VALUE, as in customer=c-42."
                )
            terms.append(hasher.metadata(key, value))
        return terms


ANY = Wanted()


class Finder:
    """A listing that also takes a `Wanted`. Its source is a table with an alias."""

    def __init__(self, listing: Listing, subject: Subject) -> None:
        self._subject = subject
        table, row = listing.source.split()
        filters = {
            **listing.filters,
            "since": f"{row}.created_at >= :since",
            "until": f"{row}.created_at < :until",
            "other_terms": f"""cardinality(:other_terms::bytea[]) = (
                SELECT count(*) FROM search_terms
                WHERE term = ANY (:other_terms) AND number = {row}.number)""",
        }
        self._by_column = replace(listing, filters=filters)
        self._by_term = replace(
            listing,
            source=f"search_terms t JOIN {listing.source} ON {row}.number = t.number",
            order="t.number",
            filters={"term": Equals("t.term", ":term::bytea"), **filters},
        )
        self._by_time = replace(
            listing,
            filters=filters,
            leading=f"{row}.created_at",
            leading_at_cursor=f"(SELECT created_at FROM {table} WHERE number = :after)",
        )

    async def _choose(self, db: Db, wanted: Wanted, given: Object) -> tuple[Listing, Object]:
        """The listing whose index suits the search, and its arguments."""
        terms = list(dict.fromkeys(wanted.terms(Hasher(db.vault.search_secret, self._subject))))
        values = given | {"since": wanted.since, "until": wanted.until}
        values |= tenants_wanted(db, wanted.tenant)
        if terms:
            await search_index.require_complete(db)
            return self._by_term, values | {"term": terms[0], "other_terms": terms[1:] or None}
        is_narrow = values.get("status") in _OPEN or any(map(values.get, _NARROW))
        if (wanted.since or wanted.until) and not is_narrow:
            return self._by_time, values
        return self._by_column, values

    async def page(self, db: Db, window: Window, wanted: Wanted, /, **given: Any) -> Found:
        listing, values = await self._choose(db, wanted, given)
        return await listing.page(db, window, **values)

    async def count(self, db: Db, wanted: Wanted, /, **given: Any) -> int:
        listing, values = await self._choose(db, wanted, given)
        return await listing.count(db, **values)
