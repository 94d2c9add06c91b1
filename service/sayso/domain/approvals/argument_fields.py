"""A call's arguments as fields that a person fills in, on a page or a command line."""

import json
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

from sayso.text import visible
from sayso.wire.base import Object, member, objects, parse

_ABSENT: Any = object()


@dataclass(frozen=True, kw_only=True)
class Field:
    """`text` is how its value is shown. `choices` are, by their text, all that it may be."""

    name: str
    kind: Literal["text", "integer", "number", "decimal", "choice", "json"]
    text: str
    description: str
    choices: Object
    # Whether the value was a JSON string.
    was_text: bool

    def is_changed_by(self, typed: str) -> bool:
        return self._tidied(typed) != self._tidied(self.text)

    def _tidied(self, typed: str) -> str:
        """Without stray space at the ends, unless this is text in which that space has meaning."""
        typed = typed.replace("\r\n", "\n")
        is_spaced = self.text != self.text.strip() or "\n" in self.text
        return typed if self.kind == "text" and is_spaced else typed.strip()

    def read(self, typed: str) -> Any:
        """Raises ValueError, with what to type instead."""
        typed = self._tidied(typed)
        match self.kind:
            case "text":
                return typed
            case "choice":
                return self._choice(typed)
            case "integer":
                return _integer(typed)
            case "number":
                return _number(typed)
            case "decimal":
                return _decimal(typed, as_text=self.was_text)
            case "json":
                return _json(typed)

    def _choice(self, typed: str) -> Any:
        alike = [text for text in self.choices if text.casefold() == typed.casefold()]
        if typed not in alike and len(alike) != 1:
            raise ValueError(f"Choose one of: {', '.join(self.choices)}")
        return self.choices[typed if typed in alike else alike[0]]


class _UnsafeNumber(ValueError):
    """The tool could get another number than the one that was meant."""


def _integer(typed: str) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,100}", typed):
        raise ValueError("Enter a whole number with no point, comma or space, such as 1000")
    return int(typed)


def _is_exact_as_float(text: str) -> bool:
    return Decimal(repr(float(text))) == Decimal(text)


def _exact_float(text: str) -> float:
    if not _is_exact_as_float(text):
        raise _UnsafeNumber("This would be rounded. Enter a number of at most 15 digits")
    return float(text)


def _float_in_json(text: str) -> float:
    if text.endswith(".000"):  # a thousand in much of the world, and a valid integer to a schema
        raise _UnsafeNumber(f"{text} can be read in two ways. Enter a whole number with no point")
    return _exact_float(text)


def _require_plain_number(typed: str) -> None:
    if not re.fullmatch(r"-?[0-9]{1,100}(\.[0-9]{1,100})?([eE][+-]?[0-9]{1,3})?", typed):
        raise ValueError("Enter a plain number, such as 50 or 19.99")


def _number(typed: str) -> float:
    _require_plain_number(typed)
    return int(typed) if typed.lstrip("-").isdigit() else _exact_float(typed)


def _decimal(typed: str, *, as_text: bool) -> float | str:
    """A JSON number reaches the tool through a float, so text carries what that would round."""
    _require_plain_number(typed)
    return typed if as_text or not _is_exact_as_float(typed) else _number(typed)


def _json(typed: str) -> Any:
    try:
        value = parse(typed, parse_float=_float_in_json)
        json.dumps(value, allow_nan=False)
    except _UnsafeNumber:
        raise
    except ValueError:
        raise ValueError('Enter JSON, such as "text", 50, null or ["a"]') from None
    return value


def _resolved(schema: Any, root: Object) -> Object:
    """The schema behind a local `$ref`."""
    ref = member(schema, "$ref")
    if isinstance(ref, str) and isinstance(target := member(root, *ref.split("/")[1:]), dict):
        return {**target, **schema}
    return schema if isinstance(schema, dict) else {}


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _is_decimal(alternatives: list[Object], value: Any) -> bool:
    """Pydantic describes a `Decimal` as a number or text."""
    if sorted(str(each.get("type")) for each in alternatives) != ["number", "string"]:
        return False
    return value is _ABSENT or re.fullmatch(r"-?[0-9.]+", _shown(value)) is not None


def field(name: str, parameters: Object | None, arguments: Object) -> Field:
    root = parameters or {}
    schema = _resolved(member(root, "properties", name), root)
    description = str(schema.get("description", ""))
    value = arguments.get(name, _ABSENT)
    # An optional value that is set is edited as what it is.
    others = [each for each in objects(schema.get("anyOf")) if each.get("type") != "null"]
    if len(others) == 1 and value is not None:
        schema = _resolved(others[0], root)
    allowed = [True, False] if schema.get("type") == "boolean" else schema.get("enum")
    choices = {_shown(each): each for each in allowed} if isinstance(allowed, list) else {}
    text = "" if value is _ABSENT else _shown(value)
    is_plain = visible(text, keep="\n\t") == text
    kind: Any = "json"
    if choices:
        kind = "choice"
    elif schema.get("type") in ("integer", "number"):
        kind = schema["type"]
    elif _is_decimal(others, value):
        kind = "decimal"
    elif schema.get("type") == "string" and is_plain:
        kind = "text"
    elif value is not _ABSENT:
        text = json.dumps(value, indent=2, ensure_ascii=False)
        if visible(text, keep="\n") != text or not is_plain:
            text = json.dumps(value, indent=2)
    return Field(
        name=name,
        kind=kind,
        text=text,
        description=description,
        choices=choices,
        was_text=isinstance(value, str),
    )


def editable_fields(
    editable: list[str], parameters: Object | None, arguments: Object
) -> list[Field]:
    properties = member(parameters, "properties")
    names = {**(properties if isinstance(properties, dict) else {}), **arguments}
    return [
        field(name, parameters, arguments) for name in names if name in editable or "*" in editable
    ]
