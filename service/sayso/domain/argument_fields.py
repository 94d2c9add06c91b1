"""A call's arguments as fields that a person fills in, on a page or a command line."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from sayso.text import visible
from sayso.wire.base import Object, member, objects, parse

_ABSENT: Any = object()


@dataclass(frozen=True, kw_only=True)
class Field:
    """`text` is how its value is shown. `choices` are, by their text, all that it may be."""

    name: str
    kind: Literal["text", "number", "choice", "json"]
    text: str
    description: str
    choices: Object

    def read(self, typed: str) -> Any:
        """Raises ValueError, with what to type instead."""
        typed = typed.replace("\r\n", "\n")
        if self.kind == "text":
            return typed.strip()
        if self.kind == "choice":
            return self._choice(typed.strip())
        try:
            value = parse(typed)
            json.dumps(value, allow_nan=False)
            if self.kind == "json" or type(value) in (int, float):
                return value
        except ValueError:
            pass
        if self.kind == "number":
            raise ValueError("Enter a plain number, such as 50 or 19.99")
        raise ValueError('Enter JSON, such as "text", 50, null or ["a"]')

    def _choice(self, typed: str) -> Any:
        alike = [text for text in self.choices if text.casefold() == typed.casefold()]
        if typed not in alike and len(alike) != 1:
            raise ValueError(f"Choose one of: {', '.join(self.choices)}")
        return self.choices[typed if typed in alike else alike[0]]


def _resolved(schema: Any, root: Object) -> Object:
    """The schema behind a local `$ref`."""
    ref = member(schema, "$ref")
    if isinstance(ref, str) and isinstance(target := member(root, *ref.split("/")[1:]), dict):
        return {**target, **schema}
    return schema if isinstance(schema, dict) else {}


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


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
        kind = "number"
    elif schema.get("type") == "string" and is_plain:
        kind = "text"
    elif value is not _ABSENT:
        text = json.dumps(value, indent=2, ensure_ascii=False)
        if visible(text, keep="\n") != text or not is_plain:
            text = json.dumps(value, indent=2)
    return Field(name=name, kind=kind, text=text, description=description, choices=choices)


def editable_fields(
    editable: list[str], parameters: Object | None, arguments: Object
) -> list[Field]:
    properties = member(parameters, "properties")
    names = {**(properties if isinstance(properties, dict) else {}), **arguments}
    return [
        field(name, parameters, arguments) for name in names if name in editable or "*" in editable
    ]
