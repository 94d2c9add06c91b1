"""SQL with a name and named arguments."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

_ARGUMENT = re.compile(r"(?<![:\w']):([a-z_]\w*)")


class Statement:
    """Arguments are written `:name`. The statement's own name shows in `pg_stat_activity`."""

    def __init__(self, name: str, sql: str) -> None:
        self._names = list(dict.fromkeys(_ARGUMENT.findall(sql)))
        numbered = _ARGUMENT.sub(lambda match: f"${self._names.index(match[1]) + 1}", sql)
        self.sql = f"/* {name} */ {numbered}"

    def in_order(self, arguments: Mapping[str, Any]) -> list[Any]:
        return [arguments[name] for name in self._names]


def columns(row_type: type[Struct], table: str, **expressions: str) -> str:
    """The columns that are a row type's fields, in order. `expressions` stand in for some."""
    return ", ".join(
        expressions.get(name, f"{table}.{name}") for name in row_type.__struct_fields__
    )


def distinct(table: str, column: str) -> str:
    """SQL for up to 1,000 values of an indexed column. It jumps from each value to the next."""
    return f"""
        WITH RECURSIVE found (value) AS (
            SELECT min({column}) FROM {table} UNION ALL
            SELECT (SELECT min({column}) FROM {table} WHERE {column} > value)
            FROM found WHERE value IS NOT NULL)
        SELECT value FROM found WHERE value IS NOT NULL LIMIT 1000"""
