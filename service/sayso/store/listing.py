"""Filtered, paged lists."""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from asyncpg import Record

from sayso.errors import ApiError
from sayso.store.connection import Db
from sayso.store.statement import Statement

# Counting stops one row past this.
MOST_COUNTED = 10_000
_EQUALITY = re.compile(r"([\w.]+) = (:\w+(?:::\w+)?)")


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
    # A column that orders the list before `order` does, and SQL for its value at the cursor.
    leading: str | None = None
    leading_at_cursor: str | None = None
    condition: str = "true"
    # Conditions by the name of their argument, the most selective first.
    filters: dict[str, str] = field(default_factory=dict)

    async def page(self, db: Db, window: Window, /, **values: Any) -> Found:
        """A filter whose value is None stays out, so each combination has a plan of its own."""
        values["after"] = window.after
        statement = _page_statement(self, _given(values), window.newest_first)
        records = await db.records(statement, limit=window.limit + 1, **values)
        if len(records) <= window.limit:
            return Found(records=records, next_cursor=None)
        return Found(records=records[:-1], next_cursor=str(records[-2]["cursor"]))

    async def count(self, db: Db, /, **values: Any) -> int:
        statement = _count_statement(self, _given(values))
        count: int = await db.value(statement, limit=MOST_COUNTED + 1, **values)
        return count


def _given(values: dict[str, Any]) -> frozenset[str]:
    return frozenset(name for name, value in values.items() if value is not None)


@cache
def _page_statement(listing: Listing, used: frozenset[str], newest_first: bool) -> Statement:
    rows = _rows(listing, used, newest_first)
    return Statement(listing.name, f"SELECT {listing.order} AS cursor, {listing.columns} {rows}")


@cache
def _count_statement(listing: Listing, used: frozenset[str]) -> Statement:
    rows = _rows(listing, used, newest_first=True)
    return Statement(f"count: {listing.name}", f"SELECT count(*) FROM (SELECT {rows}) AS found")


def _rows(listing: Listing, used: frozenset[str], newest_first: bool) -> str:
    """A query from its FROM on."""
    beyond = "<" if newest_first else ">"
    order = [listing.order]
    after = f"{listing.order} {beyond} :after"
    if listing.leading:
        order.insert(0, listing.leading)
        after = f"({', '.join(order)}) {beyond} ({listing.leading_at_cursor}, :after)"
    filters = {**listing.filters, "after": after}
    conditions = [sql for name, sql in filters.items() if name in used]
    # The first equality leads the order too, which only its own index can give. Otherwise
    # PostgreSQL may walk through a million ended runs to reach the open ones. With a plain `=`
    # it would drop that sort key.
    for position, condition in enumerate(conditions):
        if not listing.leading and (equality := _EQUALITY.fullmatch(condition)):
            column, argument = equality.groups()
            conditions[position] = f"{column} = ANY (ARRAY[{argument}])"
            order.insert(0, column)
            break
    direction = "DESC" if newest_first else "ASC"
    return f"""FROM {listing.source} WHERE {" AND ".join([listing.condition, *conditions])}
               ORDER BY {", ".join(f"{column} {direction}" for column in order)} LIMIT :limit"""


def without_cursor(record: Record) -> dict[str, Any]:
    return {name: value for name, value in record.items() if name != "cursor"}
