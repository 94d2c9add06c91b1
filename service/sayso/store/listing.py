"""Filtered, paged lists."""

import re
from dataclasses import dataclass
from typing import Any

from sayso.errors import ApiError
from sayso.store.db import Row, Tx


@dataclass(frozen=True)
class Window:
    cursor: str | None = None
    limit: int = 50

    @property
    def after(self) -> int | None:
        if not self.cursor:
            return None
        if not re.fullmatch("[0-9]{1,18}", self.cursor):
            raise ApiError("invalid_request", "`cursor` must be the `next_cursor` of an earlier page.")
        return int(self.cursor)


async def page(
    tx: Tx, select: str, filters: dict[str, Any], window: Window, *, by: str = "number", newest_first: bool = False
) -> tuple[list[Row], str | None]:
    """Rows and the next cursor. `filters` maps a condition, with `?` for its value, to that value or None.

    Give the most selective first. Unused ones stay out of the statement, so each combination gets its own plan.
    """
    filters = {**filters, f"{by} {'<' if newest_first else '>'} ?": window.after}
    used = {condition: value for condition, value in filters.items() if value is not None}
    conditions, order = list(used), [by]
    # The first equality leads the order too, which only its own index can give. Otherwise PostgreSQL may walk the
    # index of `by` through a million ended runs to reach the open ones. With plain `=` it would drop that sort key.
    for at, condition in enumerate(conditions):
        if column := re.fullmatch(r"([\w.]+) = \?", condition):
            conditions[at], order = f"{column[1]} = ANY (ARRAY[?])", [column[1], by]
            break
    where = " AND ".join(condition.replace("?", f"${n}") for n, condition in enumerate(conditions, 1)) or "true"
    sort = ", ".join(f"{each} DESC" if newest_first else each for each in order)
    rows = await tx.db.fetch(f"{select} WHERE {where} ORDER BY {sort} LIMIT {int(window.limit) + 1}", *used.values())
    if len(rows) <= window.limit:
        return rows, None
    return rows[:-1], str(rows[-2][by.rpartition(".")[2]])
