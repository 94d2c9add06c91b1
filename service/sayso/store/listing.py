"""Filtered, paged lists."""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from asyncpg import Record

from sayso.errors import ApiError
from sayso.store.connection import Db
from sayso.store.statement import Statement

_EQUALITY = re.compile(r"([\w.]+) = (:\w+)")


@dataclass(frozen=True, kw_only=True)
class Window:
    cursor: str | None = None
    limit: int = 50
    newest_first: bool = False

    @property
    def after(self) -> int | None:
        if not self.cursor:
            return None
        if not re.fullmatch("[0-9]{1,18}", self.cursor):
            raise ApiError(
                "invalid_request", "`cursor` must be the `next_cursor` of an earlier page."
            )
        return int(self.cursor)


@dataclass(frozen=True, kw_only=True)
class Found:
    records: list[Record]
    next_cursor: str | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Listing:
    name: str
    columns: str
    source: str
    # The column that orders the list, and that a cursor holds.
    order: str = "number"
    condition: str = "true"
    # Conditions by the name of their argument, the most selective first.
    filters: dict[str, str] = field(default_factory=dict)

    async def page(self, db: Db, window: Window, /, **values: Any) -> Found:
        """A filter whose value is None stays out, so each combination has a plan of its own."""
        values["after"] = window.after
        used = frozenset(name for name, value in values.items() if value is not None)
        statement = _statement(self, used, window.newest_first)
        records = await db.records(statement, limit=window.limit + 1, **values)
        if len(records) <= window.limit:
            return Found(records=records, next_cursor=None)
        return Found(records=records[:-1], next_cursor=str(records[-2]["cursor"]))


@cache
def _statement(listing: Listing, used: frozenset[str], newest_first: bool) -> Statement:
    after = f"{listing.order} {'<' if newest_first else '>'} :after"
    filters = {**listing.filters, "after": after}
    conditions = [sql for name, sql in filters.items() if name in used]
    order = [listing.order]
    # The first equality leads the order too, which only its own index can give. Otherwise
    # PostgreSQL may walk through a million ended runs to reach the open ones. With a plain `=`
    # it would drop that sort key.
    for position, condition in enumerate(conditions):
        if equality := _EQUALITY.fullmatch(condition):
            column, argument = equality.groups()
            conditions[position] = f"{column} = ANY (ARRAY[{argument}])"
            order.insert(0, column)
            break
    direction = "DESC" if newest_first else "ASC"
    return Statement(
        listing.name,
        f"""SELECT {listing.order} AS cursor, {listing.columns} FROM {listing.source}
            WHERE {" AND ".join([listing.condition, *conditions])}
            ORDER BY {", ".join(f"{column} {direction}" for column in order)} LIMIT :limit""",
    )


def without_cursor(record: Record) -> dict[str, Any]:
    return {name: value for name, value in record.items() if name != "cursor"}
