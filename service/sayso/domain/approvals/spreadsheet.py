"""Calls as CSV that a spreadsheet opens rightly, and in which it finds no formula."""

import csv
import io
import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from sayso.text import visible
from sayso.wire.approvals import Approval

_LONGEST_CELL = 32_000  # Excel's limit is 32,767 UTF-16 units
# Where Excel separates by semicolons, a cell also begins after each of those.
_BEFORE_A_FORMULA = re.compile(r"""(^|;)(?=[ "]*[-=+@\uff0d\uff1d\uff0b\uff20])""")


def _notes(approval: Approval) -> str:
    votes = approval.votes
    return " | ".join(
        f"{v.voter}: {note}" for v in votes for note in (v.message, v.comment) if note
    )


_COLUMNS: dict[str, Callable[[Approval], object]] = {
    "id": lambda a: a.id,
    "asked_at_utc": lambda a: a.created_at,
    "tenant": lambda a: a.tenant,
    "requested_by": lambda a: a.requested_by,
    "agent": lambda a: a.agent,
    "tool": lambda a: a.tool,
    "arguments": lambda a: a.arguments_raw,
    "original_arguments": lambda a: a.original_arguments_raw,
    "status": lambda a: a.status if a.answer is None else "answered",
    "decided_by": lambda a: ", ".join(a.decided_by),
    "decided_at_utc": lambda a: a.settled_at,
    "rule": lambda a: a.rule,
    "comments": _notes,
    "execution": lambda a: a.execution,
    "replaced_by": lambda a: a.replaced_by,
    "run_id": lambda a: a.run_id,
}


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%d %H:%M:%S}"
    units = _BEFORE_A_FORMULA.sub(r"\1'", visible(str(value or ""))).encode("utf-16-le")
    text = units[: 2 * _LONGEST_CELL].decode("utf-16-le", errors="ignore")
    return text + (" (cut short)" if len(units) > 2 * _LONGEST_CELL else "")


def _lines(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def heading() -> bytes:
    """Without the byte order mark, Excel would not read it as UTF-8."""
    return _lines([_COLUMNS]).encode("utf-8-sig")


def rows(approvals: Iterable[Approval]) -> bytes:
    return _lines([_cell(read(each)) for read in _COLUMNS.values()] for each in approvals).encode()
