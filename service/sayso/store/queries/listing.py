"""Filtered, paged lists."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import accumulate
from typing import Any, TypeVar

from asyncpg import Record

from sayso.errors import ApiError
from sayso.store.content.large_values import opened
from sayso.store.content.vault import ReadingVault, Vault
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement
from sayso.text import fold
from sayso.wire.base import Page

T = TypeVar("T")

# Counting stops one row past this.
MOST_COUNTED = 10_000
# A page ends after the item that takes its content past this.
_PAGE_BYTES = 8 * 2**20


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


@dataclass(frozen=True)
class Equals:
    """A filter that an index on the column, followed by the list's order, can serve."""

    column: str
    value: str


@dataclass(frozen=True)
class Among:
    """A filter on several values of an indexed column. What it finds is then sorted."""

    column: str
    values: str


@dataclass(frozen=True, kw_only=True)
class Found:
    records: list[Record]
    next_cursor: str | None

    async def read(self, db: Db, view: Callable[[Record, Vault], T]) -> Page[T]:
        """Open the records' content, until the page is full."""
        items = []
        opened_bytes = 0

        def measured(record: Record, vault: ReadingVault) -> tuple[T, int]:
            return view(record, vault), vault.opened_bytes

        for record in self.records:
            item, size = await opened(db, partial(measured, record))
            items.append(item)
            opened_bytes += size
            if opened_bytes > _PAGE_BYTES and record is not self.records[-1]:
                return Page(items, str(record["cursor"]))
        return Page(items, self.next_cursor)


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
    filters: Mapping[str, str | Equals | Among] = field(default_factory=dict)
    # The stored size of a row's content, if that can be large.
    size: str | None = None

    async def page(self, db: Db, window: Window, /, **values: Any) -> Found:
        """A filter whose value is None stays out, so each combination has a plan of its own."""
        values["after"] = window.after
        shape = (self, _given(values), window.newest_first)
        limit = window.limit
        if self.size and limit > 1:
            sizes = await db.values(_size_statement(*shape), limit=limit, **values)
            limit = min(limit, 1 + sum(total <= _PAGE_BYTES for total in accumulate(sizes)))
        records = await db.records(_page_statement(*shape), limit=limit + 1, **values)
        if len(records) <= limit:
            return Found(records=records, next_cursor=None)
        return Found(records=records[:-1], next_cursor=str(records[-2]["cursor"]))

    async def count(self, db: Db, /, **values: Any) -> int:
        statement = _count_statement(self, _given(values))
        count: int = await db.value(statement, limit=MOST_COUNTED + 1, **values)
        return count


def by_tenant(column: str) -> dict[str, Equals | Among]:
    """The filters that `tenants_wanted` gives values for."""
    return {"tenant": Equals(column, ":tenant"), "tenants": Among(column, ":tenants::text[]")}


def tenants_wanted(db: Db, named: str | None) -> dict[str, Any]:
    """A limited caller's list starts from their own tenants, so no other's rows slow it."""
    tenants = db.caller.tenants if named is None else [fold(named)]
    return {"tenant": tenants[0]} if tenants and len(tenants) == 1 else {"tenants": tenants}


def _given(values: dict[str, Any]) -> frozenset[str]:
    return frozenset(name for name, value in values.items() if value is not None)


@cache
def _page_statement(listing: Listing, used: frozenset[str], newest_first: bool) -> Statement:
    rows = _rows(listing, used, newest_first)
    return Statement(listing.name, f"SELECT {listing.order} AS cursor, {listing.columns} {rows}")


@cache
def _size_statement(listing: Listing, used: frozenset[str], newest_first: bool) -> Statement:
    rows = _rows(listing, used, newest_first)
    return Statement(f"sizes: {listing.name}", f"SELECT coalesce({listing.size}, 0) {rows}")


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
    filters = [each for name, each in {**listing.filters, "after": after}.items() if name in used]
    must_sort = any(isinstance(each, Among) for each in filters)
    if must_sort:  # or PostgreSQL may walk through all rows in order, to find a few
        order[-1] += " + 0"
    conditions = []
    for condition in filters:
        if isinstance(condition, str):
            conditions.append(condition)
        elif isinstance(condition, Among):
            conditions.append(f"{condition.column} = ANY ({condition.values})")
        elif len(order) > 1 or must_sort:
            conditions.append(f"{condition.column} = {condition.value}")
        else:
            # The first equality leads the order too, which only its own index can give. Otherwise
            # PostgreSQL may walk through a million ended runs to reach the open ones. With a plain
            # `=` it would drop that sort key.
            conditions.append(f"{condition.column} = ANY (ARRAY[{condition.value}])")
            order.insert(0, condition.column)
    direction = "DESC" if newest_first else "ASC"
    return f"""FROM {listing.source} WHERE {" AND ".join([listing.condition, *conditions])}
               ORDER BY {", ".join(f"{column} {direction}" for column in order)} LIMIT :limit"""


def without_cursor(record: Record) -> dict[str, Any]:
    return {name: value for name, value in record.items() if name != "cursor"}
