"""Reading one value as a person typed it. Each function raises ValueError with what to type."""

import json
import re
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from sayso.wire.base import parse

# By a schema's `format`: how it is written, what reads it, and an example.
MOMENTS: dict[str, tuple[str, type[date] | type[time], str]] = {
    "date": (r"\d{4}-\d\d-\d\d", date, "a date that exists, such as 2027-01-31"),
    "time": (r"\d\d:\d\d.*", time, "a time, such as 09:30"),
    "date-time": (
        r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d.*",
        datetime,
        "a date and time that exist, such as 2027-01-31T09:30",
    ),
}


def moment(format: str, typed: str) -> str:
    pattern, kind, example = MOMENTS[format]
    try:
        if re.fullmatch(pattern, typed := typed.upper(), re.ASCII):
            return kind.fromisoformat(typed).isoformat()
    except ValueError:
        pass
    raise ValueError(f"Enter {example}")


class _UnsafeNumber(ValueError):
    """The tool could get another number than the one that was meant."""


def integer(typed: str) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,100}", typed):
        raise ValueError("Enter a whole number with no point, comma or space, such as 1000")
    return int(typed)


def _is_exact_as_float(text: str) -> bool:
    return Decimal(repr(float(text))) == Decimal(text)


def _exact_float(text: str) -> float:
    if not _is_exact_as_float(text):
        raise _UnsafeNumber("This would be rounded. Enter a number of at most 15 digits")
    return float(text)


def _require_one_reading(text: str) -> None:
    if text.endswith(".000"):  # a thousand in much of the world, and a valid integer to a schema
        raise _UnsafeNumber(f"{text} can be read in two ways. Enter a whole number with no point")


def _float_in_json(text: str) -> float:
    _require_one_reading(text)
    return _exact_float(text)


def _require_plain_number(typed: str) -> None:
    if not re.fullmatch(r"-?[0-9]{1,100}(\.[0-9]{1,100})?([eE][+-]?[0-9]{1,3})?", typed):
        raise ValueError("Enter a plain number, such as 50 or 19.99")
    _require_one_reading(typed)


def number(typed: str) -> float:
    _require_plain_number(typed)
    return int(typed) if typed.lstrip("-").isdigit() else _exact_float(typed)


def decimal(typed: str, *, as_text: bool) -> float | str:
    """A JSON number reaches the tool through a float, so text carries what that would round."""
    _require_plain_number(typed)
    return typed if as_text or not _is_exact_as_float(typed) else number(typed)


def any_json(typed: str) -> Any:
    try:
        value = parse(typed, json.JSONDecoder(parse_float=_float_in_json))
        json.dumps(value, allow_nan=False)
    except _UnsafeNumber:
        raise
    except ValueError:
        raise ValueError('Enter JSON, such as "text", 50, null or ["a"]') from None
    return value
