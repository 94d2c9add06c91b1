"""Random pydantic models and values, through the correction form and into a real tool."""

import asyncio
import json
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from decimal import Decimal
from html.parser import HTMLParser
from typing import Any, Literal

import pytest
from agents import function_tool
from agents.tool_context import ToolContext
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, TypeAdapter, create_model

from sayso.domain.approvals import schemas
from sayso.domain.approvals.argument_fields import changes_in, editable_fields, place_of
from sayso.server import pages

TEXTS = st.text("ab <&\"'é\xa0\n", min_size=1, max_size=8).map(lambda text: f"a{text}z")
MOMENTS = st.datetimes(datetime(1990, 1, 1), datetime(2090, 1, 1)).map(  # noqa: DTZ001
    lambda moment: moment.replace(microsecond=0)
)
# By type: values as a model writes them. A person types the same, without quotes.
SINGLE_VALUES = {
    int: st.integers(-(10**20), 10**20),
    float: st.integers(-(10**9), 10**9).map(lambda cents: cents / 100),
    Decimal: st.decimals(-(10**20), 10**20, places=2).map(str),
    bool: st.booleans(),
    str: TEXTS,
    Literal["post", "courier"]: st.sampled_from(["post", "courier"]),
    date: MOMENTS.map(lambda moment: moment.date().isoformat()),
    time: MOMENTS.map(lambda moment: moment.time().isoformat()),
    datetime: MOMENTS.map(lambda moment: moment.replace(tzinfo=UTC).isoformat()),
}


@dataclass
class Case:
    """A value of one type, what a person does to its fields, and what it should then be."""

    annotation: Any
    before: Any
    after: Any
    typed: dict[str, str] = field(default_factory=dict)


def as_typed(value):
    return value if isinstance(value, str) else json.dumps(value)


def single_value(draw, path, annotation):
    before, after = draw(SINGLE_VALUES[annotation]), draw(SINGLE_VALUES[annotation])
    if draw(st.booleans()):
        return Case(annotation, before, before)
    return Case(annotation, before, after, {f"argument:{place_of(*path)}": as_typed(after)})


def optional_value(draw, path, annotation):
    case = single_value(draw, path, annotation)
    name = f"argument:{place_of(*path)}"
    return draw(
        st.sampled_from(
            [
                Case(annotation | None, case.before, case.after, case.typed),
                Case(annotation | None, None, None),
                Case(annotation | None, None, case.after, {name: as_typed(case.after)}),
                Case(annotation | None, case.before, None, {name: ""}),
            ]
        )
    )


def list_of_values(draw, path, annotation):
    case = Case(list[annotation], [], [])
    for position in range(draw(st.integers(0, 3))):
        entry = single_value(draw, (*path, position), annotation)
        case.before.append(entry.before)
        case.typed |= entry.typed
        if draw(st.booleans()):
            case.typed[f"remove:{place_of(*path, position)}"] = "on"
        else:
            case.after.append(entry.after)
    if draw(st.booleans()):
        case.after.append(draw(SINGLE_VALUES[annotation]))
        case.typed[f"argument:{place_of(*path, len(case.before))}"] = as_typed(case.after[-1])
    return case


@st.composite
def objects(draw, path=("order",)):
    parts = {}
    for name in "abc"[: draw(st.integers(1, 3))]:
        if len(path) < 2 and draw(st.booleans()):
            parts[name] = draw(objects((*path, name)))
        else:
            make = draw(st.sampled_from([single_value, optional_value, list_of_values]))
            parts[name] = make(draw, (*path, name), draw(st.sampled_from(list(SINGLE_VALUES))))
    annotations = {name: each.annotation for name, each in parts.items()}
    return Case(
        create_model("_".join(path), **annotations),
        {name: each.before for name, each in parts.items()},
        {name: each.after for name, each in parts.items()},
        {name: text for each in parts.values() for name, text in each.typed.items()},
    )


class Form(HTMLParser):
    """What a browser sends for a form that nobody has touched."""

    def __init__(self, fields):
        super().__init__()
        self.values, self.ticks, self._open = {}, set(), None
        macros = pages._environment.get_template("correcting.html").module
        self.feed("".join(macros.input(each, {}, {}) for each in fields))

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if given.get("type") == "checkbox":
            self.ticks.add(given["name"])
        elif tag == "input":
            self.values[given["name"]] = given["value"]
        elif tag in ("textarea", "select"):
            self._open = (tag, given["name"])
        elif tag == "option" and ("selected" in given or self._open[1] not in self.values):
            self.values[self._open[1]] = given["value"]

    def handle_data(self, text):
        if self._open and self._open[0] == "textarea":
            self.values[self._open[1]] = text.removeprefix("\n").replace("\n", "\r\n")
            self._open = None


def tool_for(annotation, received):
    def place(order):
        received.append(order)

    place.__annotations__ = {"order": annotation}
    return function_tool(place, failure_error_function=None)


@settings(max_examples=150)
@given(objects())
def test_what_is_typed_reaches_the_tool_and_the_rest_is_as_the_model_wrote_it(case):
    received = []
    tool = tool_for(case.annotation, received)
    fields = editable_fields(["*"], tool.params_json_schema, {"order": case.before})
    form = Form(fields)
    assert changes_in(fields, form.values) == ({}, {})
    assert case.typed.keys() <= form.values.keys() | form.ticks

    changes, errors = changes_in(fields, form.values | case.typed)
    arguments = {"order": case.before} | changes
    text = json.dumps(arguments)
    assert errors == {}
    assert not schemas.faults(tool.params_json_schema, arguments, size=len(text), with_formats=True)
    context = ToolContext(None, tool_name="place", tool_call_id="c", tool_arguments=text)
    asyncio.run(tool.on_invoke_tool(context, text))
    assert received == [TypeAdapter(case.annotation).validate_python(case.after)]


class Address(BaseModel):
    floor: int | None
    due: date
    amount: Decimal


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("floor", "3", "Enter a whole number, such as 3"),
        ("due", "31/01/2027", "Enter a date that exists, such as 2027-01-31"),
        ("due", "2027-02-30", "Enter a date that exists, such as 2027-01-31"),
        ("amount", True, "Enter a number, such as 19.99"),
    ],
)
def test_a_fault_names_the_inner_field_and_what_to_enter(name, value, message):
    schema = tool_for(Address, []).params_json_schema
    order = {"floor": None, "due": "2027-01-31", "amount": "1.50", name: value}
    (fault,) = schemas.faults(schema, {"order": order}, size=100, with_formats=True)
    assert (fault.path, fault.message) == (("order", name), message)
