"""A call's arguments as fields that a person fills in, on a page or a command line."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal

from sayso.domain.approvals import typed_values
from sayso.domain.approvals.calls import Call
from sayso.text import visible
from sayso.wire.base import Object, member, objects

# For a value that is left out, and for one that has not been touched.
ABSENT: Any = object()
# Hidden characters that ordinary text has. Text with any other is edited as JSON, where they show.
_ORDINARY = "\n\r\t\xa0\u202f\u200c\u200d"
_ZONE = re.compile(r"(Z|[+-]\d\d:\d\d)$")
# Past these, a value is edited as JSON.
_DEEPEST = 4
_MOST_PARTS = 50
_BLANK_ENTRIES = 2
_MOST_DEFAULTS = 1000

Kind = Literal[
    "text",
    "integer",
    "number",
    "decimal",
    "choice",
    "date",
    "time",
    "date-time",
    "object",
    "list",
    "json",
]


def place_of(*steps: str | int) -> str:
    """Names a value within the arguments, as a JSON pointer does but for its first slash."""
    return "/".join(str(step).replace("~", "~0").replace("/", "~1") for step in steps)


@dataclass(frozen=True, kw_only=True)
class Field:
    path: tuple[str | int, ...]
    value: Any
    description: str
    may_be_null: bool
    kind: Kind = "json"
    # How its value is shown.
    text: str = ""
    # By their text, all that it may be.
    choices: Mapping[str, Any] | None = None
    # Of a time. It stays as it is, unless another is typed.
    zone: str = ""
    # Of an object or a list. A list ends with blank entries.
    parts: tuple["Field", ...] = ()

    @property
    def name(self) -> str:
        last = self.path[-1]
        return last if isinstance(last, str) else f"Entry {last + 1}"

    @property
    def place(self) -> str:
        return place_of(*self.path)

    @property
    def is_blank(self) -> bool:
        return self.value is ABSENT or self.value is None

    def is_changed_by(self, typed: str) -> bool:
        return self._tidied(typed) != self._tidied(self.text)

    def _tidied(self, typed: str) -> str:
        """Without stray space at the ends, unless this is text in which that space has meaning."""
        typed = re.sub(r"\r\n?", "\n", typed)
        is_spaced = self.text != self.text.strip() or "\n" in self.text
        return typed if self.kind == "text" and is_spaced else typed.strip()

    def read(self, typed: str) -> Any:
        """Raises ValueError, with what to type instead."""
        typed = self._tidied(typed)
        if self.may_be_null and not typed:
            return None
        if not typed and isinstance(self.path[-1], int):
            raise ValueError(f"Fill this in, or tick “Remove {self.name.lower()}”")
        match self.kind:
            case "text":
                return typed.replace("\n", "\r\n") if "\r\n" in self.text else typed
            case "choice":
                return self._choice(typed)
            case "integer":
                return typed_values.integer(typed)
            case "number":
                return typed_values.number(typed)
            case "decimal":
                return typed_values.decimal(typed, as_text=isinstance(self.value, str))
            case "date" | "time" | "date-time":
                zone = "" if _ZONE.search(typed.upper()) else self.zone
                return typed_values.moment(self.kind, typed + zone)
            case "object" | "list" | "json":
                return typed_values.any_json(typed)

    def _choice(self, typed: str) -> Any:
        choices = self.choices or {}
        alike = [text for text in choices if text.strip().casefold() == typed.casefold()]
        if typed not in alike and len(alike) != 1:
            raise ValueError(f"Choose one of: {', '.join(choices)}")
        return choices[typed if typed in alike else alike[0]]

    def filled_in(self, form: Mapping[str, str], errors: dict[str, str]) -> Any:
        """Its new value, or ABSENT if it was not touched. What is wrong goes into `errors`."""
        if not self.parts:
            typed = form.get(f"argument:{self.place}", self.text)
            try:
                return self.read(typed) if self.is_changed_by(typed) else ABSENT
            except ValueError as error:
                errors[self.place] = str(error)
                return ABSENT
        if self.may_be_null and f"clear:{self.place}" in form:
            return None
        kept = [each for each in self.parts if f"remove:{each.place}" not in form]
        new = {each.path[-1]: each.filled_in(form, errors) for each in kept}
        if len(kept) == len(self.parts) and all(each is ABSENT for each in new.values()):
            return ABSENT
        for each in kept:
            if new[each.path[-1]] is ABSENT:
                is_new_and_null = self.kind == "object" and self.is_blank and each.may_be_null
                new[each.path[-1]] = None if is_new_and_null else each.value
        values = {name: value for name, value in new.items() if value is not ABSENT}
        return values if self.kind == "object" else list(values.values())


def _resolved(schema: Any, root: Object) -> Object:
    """The schema behind a local `$ref`."""
    ref = member(schema, "$ref")
    if isinstance(ref, str) and isinstance(target := member(root, *ref.split("/")[1:]), dict):
        return {**target, **schema}
    return schema if isinstance(schema, dict) else {}


def _alternatives(schema: Object, root: Object) -> list[Object]:
    if isinstance(types := schema.get("type"), list):
        return [{**schema, "type": each} for each in types]
    return [_resolved(each, root) for each in objects(schema.get("anyOf"))] or [schema]


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _as_json(blank: Field) -> Field:
    if blank.value is ABSENT or (blank.value is None and blank.may_be_null):
        return blank
    text = json.dumps(blank.value, indent=2, ensure_ascii=False)
    return replace(
        blank, text=text if visible(text, keep="\n") == text else json.dumps(blank.value, indent=2)
    )


def _as_moment(shown: Field, format: Kind) -> Field | None:
    """None for a value that a browser's own input would drop."""
    zone = "".join(_ZONE.findall(shown.text)) if format != "date" else ""
    local = shown.text.removesuffix(zone)
    try:
        written = local and typed_values.moment(format, local)
    except ValueError:
        return None
    if "." in written or not (local or shown.is_blank):
        return None
    return replace(shown, kind=format, text=re.sub(r"(\d\d:\d\d):00$", r"\1", written), zone=zone)


def _as_single_value(blank: Field, alternatives: list[Object]) -> Field | None:
    text = "" if blank.is_blank else _shown(blank.value)
    if visible(text, keep=_ORDINARY) != text or isinstance(blank.value, dict | list):
        return None
    shown = replace(blank, text=text)
    # Pydantic describes a `Decimal` as a number or text.
    if sorted(str(each.get("type")) for each in alternatives) == ["number", "string"]:
        return replace(shown, kind="decimal") if re.fullmatch(r"[-+0-9.eE]*", text) else None
    if len(alternatives) != 1:
        return None
    (schema,) = alternatives
    allowed = [True, False] if schema.get("type") == "boolean" else schema.get("enum")
    if isinstance(allowed, list):
        choices = {_shown(each): each for each in allowed if each is not None}
        return replace(shown, kind="choice", choices=choices)
    if schema.get("type") in ("integer", "number"):
        return replace(shown, kind=schema["type"])
    if schema.get("type") != "string":
        return None
    is_moment = str(schema.get("format")) in typed_values.MOMENTS
    return (is_moment and _as_moment(shown, schema["format"])) or replace(shown, kind="text")


def _as_parts(blank: Field, schema: Object, root: Object) -> Field | None:
    value = blank.value
    properties = schema.get("properties")
    inner: dict[Any, tuple[Any, Any]]
    if properties and isinstance(properties, dict) and (blank.is_blank or isinstance(value, dict)):
        given = {} if blank.is_blank else value
        inner = {
            name: (properties.get(name), given.get(name, ABSENT)) for name in properties | given
        }
    elif isinstance(schema.get("items"), dict) and (blank.is_blank or isinstance(value, list)):
        entries = [*([] if blank.is_blank else value), *[ABSENT] * _BLANK_ENTRIES]
        inner = {at: (schema["items"], entry) for at, entry in enumerate(entries)}
    else:
        return None
    # A schema that refers to itself would otherwise unfold into thousands of blank fields.
    most_steps = _DEEPEST - 1 if blank.is_blank and len(inner) > 10 else _DEEPEST
    if len(inner) > _MOST_PARTS or len(blank.path) >= most_steps:
        return None
    parts = tuple(_field((*blank.path, step), *each, root=root) for step, each in inner.items())
    return replace(blank, kind="object" if properties else "list", parts=parts)


def _field(path: tuple[str | int, ...], schema: Any, value: Any, *, root: Object) -> Field:
    schema = _resolved(schema, root)
    alternatives = _alternatives(schema, root)
    others = [each for each in alternatives if each.get("type") != "null"]
    blank = Field(
        path=path,
        value=value,
        description=str(schema.get("description", "")),
        may_be_null=len(others) < len(alternatives),
    )
    as_parts = _as_parts(blank, others[0], root) if len(others) == 1 else None
    return as_parts or _as_single_value(blank, others) or _as_json(blank)


def field(name: str, parameters: Object | None, arguments: Object) -> Field:
    root = parameters or {}
    return _field((name,), member(root, "properties", name), arguments.get(name, ABSENT), root=root)


def editable_fields(
    editable: list[str], parameters: Object | None, arguments: Object
) -> list[Field]:
    properties = member(parameters, "properties")
    names = {**(properties if isinstance(properties, dict) else {}), **arguments}
    return [
        field(name, parameters, arguments) for name in names if name in editable or "*" in editable
    ]


def changes_in(fields: list[Field], form: Mapping[str, str]) -> tuple[Object, dict[str, str]]:
    """The arguments that were touched, and what is wrong by the place of its field."""
    errors: dict[str, str] = {}
    new = {each.name: each.filled_in(form, errors) for each in fields}
    return {name: value for name, value in new.items() if value is not ABSENT}, errors


def _schema_for(value: Object | list[Any], schema: Object, root: Object) -> Object:
    """The schema itself if it describes the parts, or else its one alternative of that type."""
    if schema.keys() & {"properties", "items"}:
        return schema
    wanted = "object" if isinstance(value, dict) else "array"
    fitting = [each for each in _alternatives(schema, root) if each.get("type", wanted) == wanted]
    return fitting[0] if len(fitting) == 1 else {}


def _defaults_within(
    value: Any, schema: Any, path: tuple[str | int, ...], root: Object
) -> Iterator[tuple[str, Any]]:
    if not (schema and isinstance(value, dict | list)):
        return
    schema = _schema_for(value, _resolved(schema, root), root)
    if isinstance(value, list):
        for at, entry in enumerate(value):
            yield from _defaults_within(entry, schema.get("items"), (*path, at), root)
        return
    properties = schema["properties"] if isinstance(schema.get("properties"), dict) else {}
    for name, inner in properties.items():
        if name not in value and isinstance(inner, dict) and "default" in inner:
            yield "/".join(map(str, (*path, name))), inner["default"]
    for name, part in value.items():
        inner = properties.get(name, schema.get("additionalProperties"))
        yield from _defaults_within(part, inner, (*path, name), root)


def defaults_of(call: Call) -> Object:
    """What the call leaves out, at any depth, with the values that those will have."""
    root = call.parameters or {}
    return dict(islice(_defaults_within(call.arguments()[0], root, (), root), _MOST_DEFAULTS))
