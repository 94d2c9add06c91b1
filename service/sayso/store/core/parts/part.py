"""One entry in the WITH clause of the statement that saves a change."""

from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from sayso.store.db.statement import Statement

CHANNEL = "sayso"


class Part(Struct):
    """Its fields are the named arguments of its SQL. A name has one value in a statement."""

    SQL: ClassVar[str]
    # What the statement selects for this part. That runs before anything else is written.
    SELECTED: ClassVar[str] = ""
    # Lower goes first, so that a session is locked before its run.
    LOCK_ORDER: ClassVar[int] = 2

    def arguments(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)


def as_json(rows: object) -> str:
    """Lists of rows travel as JSON, with their sealed values in base64."""
    return msgspec.json.encode(rows).decode()


def unless_changed(entry: str) -> str:
    """SQL that fails the whole statement if this entry found no row as it was loaded."""
    return f"CASE WHEN NOT EXISTS (SELECT FROM {entry}) THEN sayso_changed_meanwhile() END"


@cache
def _statement_of(kinds: tuple[type[Part], ...]) -> Statement:
    entries = ",".join(kind.SQL for kind in kinds)
    in_order = sorted(kinds, key=lambda kind: kind.LOCK_ORDER)
    selected = ", ".join(kind.SELECTED for kind in in_order if kind.SELECTED)
    return Statement("save", f"WITH {entries} SELECT {selected}")


def combined(parts: Sequence[Part]) -> tuple[Statement, dict[str, Any]]:
    arguments = {name: value for part in parts for name, value in part.arguments().items()}
    return _statement_of(tuple(map(type, parts))), arguments
